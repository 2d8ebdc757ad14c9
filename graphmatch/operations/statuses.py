"""Sets resources up, down or drained, and moves the reservations that are affected."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from graphmatch.model.anchors import ActiveHold, Anchor, ResourceRef, group_by_anchor
from graphmatch.model.errors import InputError
from graphmatch.model.resources import STATUSES
from graphmatch.model.routes import DUPLEX_LINK
from graphmatch.model.sorting import get_shortlex_sort_key
from graphmatch.operations.timing import is_on_down_resource, move_reservation
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.conflicts import iter_overlapping_holds, sort_job_ids
lazy from graphmatch.search.network import get_network
lazy from graphmatch.search.records import make_subtree_predicate


class StatusChange(NamedTuple):
    resources: list[str]
    hit: list[str]  # the allocated jobs whose holds overlap `resources`
    moved: list[str]  # the reservations that were matched to other resources
    stuck: list[str]  # the reservations for which no other match exists


def parse_status(status: object) -> str:
    if not isinstance(status, str) or status.lower() not in STATUSES:
        raise InputError(f"a status is up, down or drained, not {status!r:.40}.")
    return status.lower()


def set_status(uow: UnitOfWork, resources: Mapping[str, ResourceRef], status: str) -> StatusChange:
    """Set `resources` to `status`, and move the reservations that are left on down resources."""
    masks = group_by_anchor(resources.values())
    for anchor, mask in masks.items():
        uow.working_set.set_down(
            anchor, anchor.down & ~mask if status == "up" else anchor.down | mask
        )
    uow.anchors.set_status(list(resources), status, masks)
    change = StatusChange(list(resources), [], [], [])
    uow.invalidate_idle_fits()

    def list_unexpired_holds(anchor: Anchor) -> list[ActiveHold]:
        return [hold for hold in anchor.holds if hold.held_until_release or hold.end > uow.now]

    overlapping = (
        hold
        for resource in (*resources.values(), *_list_attached_links(uow, resources))
        for hold in iter_overlapping_holds(uow.working_set, resource, list_unexpired_holds)
    )
    affected_holds = [] if status == "up" else list(overlapping)
    # Do not read jobs whose holds show that they are allocated: the cost grows with job size.
    allocated_ids = dict.fromkeys(hold.job for hold in affected_holds if hold.held_until_release)
    if other_ids := dict.fromkeys(
        hold.job for hold in affected_holds if hold.job not in allocated_ids
    ):
        uow.flush()
    jobs = uow.jobs.get_many(other_ids) if other_ids else []
    change.hit.extend(
        sort_job_ids([*allocated_ids, *(j.id for j in jobs if j.state == "allocated")])
    )
    uow.record_event("status", status=status, resources=change.resources, hit=change.hit)
    for job in sorted(jobs, key=lambda job: (job.start, get_shortlex_sort_key(job.id))):
        if job.state == "reserved" and job.kind == "job" and is_on_down_resource(uow, job):
            (change.moved if move_reservation(uow, job) else change.stuck).append(job.id)
    return change


def _list_attached_links(uow: UnitOfWork, paths: Collection[str]) -> list[ResourceRef]:
    """Return the network links that end at or inside one of `paths`."""
    if DUPLEX_LINK not in uow.ledger.catalog.types:
        return []
    uow.working_set.complete(uow.ledger.catalog)
    network, is_inside = get_network(uow.working_set), make_subtree_predicate(paths)
    sites = {site for site, path in enumerate(network.site_paths) if is_inside(path)}
    return [link.resource for link in network.links if {link.source, link.target} & sites]
