"""Turns the released jobs that a cluster has stored into a trace."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any

from graphmatch.formats.json_codec import encode_json
from graphmatch.model.jobs import SUBMIT_TIME, Hold, Job
from graphmatch.model.pagination import iter_pages
from graphmatch.model.protocols import ClusterOperations
from graphmatch.model.resources import NODE_TYPES, Resource, list_ancestor_paths
from graphmatch.simulation.trace import StoredDemand, Trace


def read_history(cluster: ClusterOperations) -> Trace:
    """Return the top-level jobs of `cluster` that have run and been released."""
    trace, request_builder = Trace("history"), _RequestBuilder(cluster)
    reservation_times: dict[str | None, float] = {}
    started_ids: set[str | None] = set()
    for event in chain.from_iterable(iter_pages(cluster.events, 0, None)):
        if event.kind == "reserved":
            reservation_times[event.job] = event.time
        elif event.kind == "started":
            started_ids.add(event.job)
    for job in chain.from_iterable(iter_pages(partial(_fetch_jobs, cluster), None, None)):
        submit_time = reservation_times.get(job.id, _get_submit_time(job))
        if job.kind != "job":
            trace.skipped["maintenance"] += 1
        elif job.parent:
            trace.skipped["nested"] += 1
        elif job.state == "reserved" or (job.id in reservation_times and job.id not in started_ids):
            trace.skipped["not started"] += 1
        elif job.released is None:
            trace.skipped["still running"] += 1
        elif not (job.request or job.holds):
            trace.skipped["no size"] += 1
        else:
            # The request of a moldable or grown job does not give the size that it ran with.
            text = None if job.ranges or job.grown else job.request
            trace.add_job(
                job.id,
                job.owner,
                StoredDemand(text or request_builder.build_request(job.holds), job.policy),
                job.start if submit_time is None else submit_time,
                None if submit_time is None else job.start - submit_time,
                job.released - job.start,
                None if job.end is None else job.end - job.start,
            )
    return trace.finish()


def _get_submit_time(job: Job) -> float | None:
    """Return the time in the attribute `SUBMIT_TIME`, if it is one at or before the start."""
    time = job.attributes.get(SUBMIT_TIME)
    return time if isinstance(time, int | float) and 0 <= time <= job.start else None


def _fetch_jobs(cluster: ClusterOperations, after: str | None, limit: int) -> list[Job]:
    return cluster.jobs(after=after, limit=limit)


class _RequestBuilder:
    """Writes requests for resources like those that a job held, on any nodes."""

    def __init__(self, cluster: ClusterOperations) -> None:
        self._cluster = cluster

    def build_request(self, holds: Iterable[Hold]) -> str:
        holds_by_node: dict[str | None, list[Hold]] = {}
        for hold in holds:
            holds_by_node.setdefault(self._find_node_path(hold.path), []).append(hold)
        resources = list(self._iter_resource_requests(holds_by_node.pop(None, [])))
        node_requests = [self._build_node_request(*item) for item in holds_by_node.items()]
        counts = Counter(map(encode_json, node_requests))
        for request in node_requests:
            if count := counts.pop(encode_json(request), 0):
                resources.append(request | {"count": count})
        return encode_json({"version": 1, "resources": resources}).decode()

    @cached_property
    def _resources(self) -> dict[str, Resource]:
        return {resource.path: resource for resource in self._cluster.inventory().resources}

    @cached_property
    def _processor_counts(self) -> Counter[tuple[str | None, str]]:
        """The number of cores and of GPUs, by the node's path and the type."""
        return Counter(
            (self._find_node_path(resource.path), resource.type)
            for resource in self._resources.values()
            if resource.type in ("core", "gpu")
        )

    def _find_node_path(self, path: str) -> str | None:
        containers = map(self._resources.get, (path, *list_ancestor_paths(path)))
        return next((each.path for each in containers if each and each.type in NODE_TYPES), None)

    def _build_node_request(self, node_path: str | None, holds: Sequence[Hold]) -> dict[str, Any]:
        is_whole = any(hold.path == node_path and hold.exclusive for hold in holds)
        if is_whole:
            counts = {name: self._processor_counts[node_path, name] for name in ("core", "gpu")}
            children = [{"type": name, "count": count} for name, count in counts.items() if count]
        else:
            children = list(self._iter_resource_requests(h for h in holds if h.path != node_path))
        request = {"type": self._resources[node_path or ""].type, "exclusive": is_whole}
        return request | {"distinct": True} | ({"with": children} if children else {})

    def _iter_resource_requests(self, holds: Iterable[Hold]) -> Iterator[dict[str, Any]]:
        totals: dict[frozendict[str, Any], float] = {}
        for hold in holds:
            resource = self._resources.get(hold.path)
            keys: dict[str, Any] = {"type": hold.type}
            if resource and resource.size is not None:
                keys |= {"unit": resource.unit} if resource.unit else {}
                keys |= {"name": resource.name} if hold.type == "license" else {}
                amount = resource.size if hold.exclusive else hold.amount
            else:
                keys["exclusive"], amount = hold.exclusive, hold.amount
            totals[frozendict(keys)] = totals.get(frozendict(keys), 0) + amount
        return ({**keys, "count": total} for keys, total in totals.items())
