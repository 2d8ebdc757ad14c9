"""Keeps the stored cluster, statuses and running jobs equal to those of the Flux instance.

Flux is authoritative. A change is buffered until `flush` writes it. After any failure, `restore`
derives everything again, so no change is lost or applied twice.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from graphmatch.flux.jobs import (
    Allocation,
    Allocations,
    format_job_id,
    get_user_name,
    parse_job_name,
)
from graphmatch.flux.messages import Hello, Resources
from graphmatch.flux.nodes import NodeTable, PartMasks, read_part_masks
from graphmatch.flux.site_graph import build_inventory
from graphmatch.formats.hostlists import compress_ids, expand_ids
from graphmatch.model.errors import InputError, NoCluster, UnknownJob
from graphmatch.model.jobs import Job
from graphmatch.model.protocols import ClusterOperations
from graphmatch.model.refusals import NoMatch
from graphmatch.model.resources import Inventory
from graphmatch.readers import read_cluster

_LOG = logging.getLogger(__package__)
_STAMP_QUERY = "MATCH (l:Ledger {id: 'graphmatch'}) RETURN l.stamp AS stamp"


class Mirror:
    def __init__(self, hello: Hello, site_path: str | None) -> None:
        self.instance, self.document = hello.instance, hello.R
        self.nodes = NodeTable(Inventory([]))
        self.allocations = Allocations()
        self.expiration: float = hello.R["execution"].get("expiration", 0)
        self.releases: list[str] = []  # the stored jobs that the next pass releases
        self.excluded_ranks = ""  # the idset of the compute nodes that are not the instance's
        self._site_path = site_path
        self._inventory: Inventory | None = None
        self._stamp: object = None
        self._event_id = 0  # up to which the events are known not to have changed the stamp
        self._ranks = {rank for rank, _ in read_part_masks(hello.R)}
        self._down_ranks: set[int] = set()
        self._stored_down_ranks: set[int] = set()
        self._has_stale_statuses = False
        self._unrecorded: set[Allocation] = set()  # adoption failed, so their nodes are kept down
        self._shrunk: set[Allocation] = set()
        for job in hello.jobs:
            end = self.to_stored_end(job.R["execution"].get("expiration", 0))
            owner, parts = get_user_name(job.userid), read_part_masks(job.R)
            self.allocations.add(job.id, Allocation(job.name, owner, job.R, parts, end))

    def to_stored_end(self, expiration: float) -> float | None:
        """Return the end for a job's `expiration`. Flux moves one that equals the instance's."""
        return None if expiration in (0, self.expiration) else expiration

    def update_resources(self, message: Resources) -> None:
        self._ranks, self._down_ranks = (
            set(expand_ids(message.ranks)),
            set(expand_ids(message.down)),
        )
        self.expiration, self._has_stale_statuses = message.expiration, True
        self._update_excluded_ranks()

    def free(self, flux_id: int, ranks: str | None) -> None:
        """Buffer the release of the job's idset `ranks`, or with None of the whole job."""
        if (allocation := self.allocations.by_id.get(flux_id)) is None:
            return
        self.allocations.free(flux_id, None if ranks is None else set(expand_ids(ranks)))
        self._has_stale_statuses |= allocation in self._unrecorded
        if ranks is not None:
            self._shrunk.add(allocation)
            return
        self._shrunk.discard(allocation)
        self._unrecorded.discard(allocation)
        if allocation.job:
            self.releases.append(allocation.job.id)

    def is_up(self, parts: PartMasks) -> bool:
        return all(rank in self._ranks and rank not in self._down_ranks for rank, _ in parts)

    def record_own_events(self, event_count: int) -> None:
        self._event_id += event_count

    def is_cluster_current(self, cluster: ClusterOperations) -> bool:
        """Return whether no other client has loaded, imported or reset the cluster since `restore`.

        The check is quick if the only events since the last call are those of `record_own_events`.
        """
        expected_id, self._event_id = self._event_id, cluster.event_span()[1]
        return self._event_id == expected_id or _read_stamp(cluster) == self._stamp

    def flush(self, cluster: ClusterOperations) -> None:
        """Write the statuses and the partial releases that are buffered."""
        if self._has_stale_statuses:
            blocked = (allocation.get_ranks() for allocation in self._unrecorded)
            down_ranks = self._down_ranks.union(*blocked) & self._ranks
            up_ranks = (self._stored_down_ranks - down_ranks) & self._ranks
            for status, ranks in (("down", down_ranks - self._stored_down_ranks), ("up", up_ranks)):
                if paths := self.nodes.get_paths(ranks):
                    cluster.set_status(paths, status)
            self._stored_down_ranks, self._has_stale_statuses = down_ranks, False
        while self._shrunk:
            self._shrink_job(cluster, self._shrunk.pop())

    def restore(self, cluster: ClusterOperations) -> None:
        """Make the stored state that of the instance, whatever it is now."""
        try:
            stored: Inventory | None = cluster.inventory()
        except NoCluster:
            stored = None
        jobs_by_name = self._release_stale_jobs(cluster) if stored else {}
        self.releases.clear()
        self._load_cluster(cluster, stored)
        self._unrecorded.clear()
        for allocation in self.allocations.by_id.values():
            try:
                job = jobs_by_name.get(allocation.name) or self._adopt_job(cluster, allocation)
            except (NoMatch, InputError) as error:
                _LOG.error("The nodes of %s stay down until it ends: %s", allocation.name, error)
                allocation.job = None
                self._unrecorded.add(allocation)
                continue
            if job.end != allocation.end:
                with suppress(NoMatch, InputError):  # the holds last until the release in any case
                    job = cluster.set_end(job.id, allocation.end, force=True)
            allocation.job = job
            self._shrunk.add(allocation)
        self._has_stale_statuses = True
        self.flush(cluster)

    def _release_stale_jobs(self, cluster: ClusterOperations) -> dict[str, Job]:
        """Release this instance's jobs that no longer run, and return the others by name."""
        running_names = {allocation.name for allocation in self.allocations.by_id.values()}
        jobs_by_name, stale_ids = dict[str, Job](), []
        for job in reversed(cluster.jobs(["allocated", "reserved"])):
            if (name := parse_job_name(self.instance, job.id)) is not None:
                if name in running_names and name not in jobs_by_name:
                    jobs_by_name[name] = job
                else:
                    stale_ids.append(job.id)
        if stale_ids:
            cluster.release_many(stale_ids)
        return jobs_by_name

    def _load_cluster(self, cluster: ClusterOperations, stored: Inventory | None) -> None:
        """Load the cluster. After the first time, the stored one overrides the site's file."""
        inventory = None
        if self._inventory:
            try:
                inventory = build_inventory(self.document, stored or self._inventory, None)
            except InputError:
                if not self._site_path:
                    raise
        if inventory is None:
            site = read_cluster(Path(self._site_path)) if self._site_path else None
            inventory = build_inventory(self.document, stored, site)
        cluster.load(inventory)
        self._event_id, self._stamp = cluster.event_span()[1], _read_stamp(cluster)
        self._inventory = cluster.inventory()  # a reload keeps the stored statuses
        self.nodes = NodeTable(self._inventory)
        nodes = self.nodes.by_rank.items()
        self._stored_down_ranks = {rank for rank, node in nodes if node.status == "down"}
        self._update_excluded_ranks()

    def _update_excluded_ranks(self) -> None:
        ranks = self.nodes.list_compute_ranks()
        self.excluded_ranks = compress_ids(sorted(set(ranks) - self._ranks))

    def _adopt_job(self, cluster: ClusterOperations, allocation: Allocation) -> Job:
        """Store `allocation` with the holds that it last had, or else with those of its R."""
        execution = allocation.document["execution"]
        holds: Any = {"version": 1, "execution": {**execution, "starttime": 0, "expiration": 0}}
        if allocation.job:
            holds = [hold for hold in allocation.job.holds if not hold.during]
        job_ids = (format_job_id(self.instance, allocation.name, n) for n in count(1))
        job_id = next(job_id for job_id in job_ids if not has_job(cluster, job_id))
        start = execution.get("starttime") or None
        return cluster.adopt(job_id, holds, start, allocation.end, owner=allocation.owner)

    def _shrink_job(self, cluster: ClusterOperations, allocation: Allocation) -> None:
        """Release the stored job's holds on the ranks that `allocation` no longer has."""
        if allocation.job is None:
            return
        stored_ranks = _list_ranks(self.nodes.build_r(allocation.job, cluster.inventory))
        if paths := self.nodes.get_paths(set(stored_ranks) - allocation.get_ranks()):
            with suppress(InputError):  # as for a rack that the job owns: the last release frees it
                allocation.job = cluster.shrink(allocation.job.id, paths, final=True)


def has_job(cluster: ClusterOperations, job_id: str) -> bool:
    try:
        cluster.job(job_id)
    except UnknownJob:
        return False
    return True


def _list_ranks(document: dict[str, Any]) -> Iterable[int]:
    return (rank for rank, _ in read_part_masks(document))


def _read_stamp(cluster: ClusterOperations) -> object:
    rows: Any = cluster.query(_STAMP_QUERY)
    return [row["stamp"] for row in rows]
