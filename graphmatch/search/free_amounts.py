"""The cluster's free amount of each resource type, now and as the allocated jobs end.

These are upper bounds: they ignore statuses, reservations and where the resources are.
"""

import math
from bisect import bisect_left, insort
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import Plan
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.amounts import AmountCounter, Amounts, compute_minimum_consumption
from graphmatch.search.timeline import JobHolds

_TOLERANCE = 1e-6  # relative, for the rounding errors of the running totals


class FreeAmounts:
    """Derives its totals on demand from `holds_by_job`, which a complete working set maintains."""

    def __init__(
        self,
        anchors: Sequence[Anchor],
        holds_by_job: Mapping[str, JobHolds],
        counter: AmountCounter,
    ) -> None:
        self._anchors, self._holds_by_job, self._counter = anchors, holds_by_job, counter
        self._stale_jobs = set(holds_by_job)
        self._job_amounts: dict[str, tuple[float, Amounts]] = {}  # with the job's end
        self._job_ends: list[tuple[float, str]] = []  # sorted
        self._other_jobs: set[str] = set()  # those that hold more than whole nodes from now on

    def invalidate_job(self, job_id: str) -> None:
        if job_id in self._holds_by_job or job_id in self._job_amounts:
            self._stale_jobs.add(job_id)
        else:
            self._stale_jobs.discard(job_id)
            self._other_jobs.discard(job_id)

    def compute_demand(self, plan: Plan) -> dict[str, float]:
        """Return amounts such that `plan` does not fit if less of one type is free."""
        demand = compute_minimum_consumption(plan)
        for node_type in NODE_TYPES.intersection(demand):
            node_count = demand[node_type]
            for name, amount in self._smallest_nodes.get(node_type, {}).items():
                demand[name] = max(demand.get(name, 0), node_count * amount)
        return {name: amount * (1 - _TOLERANCE) for name, amount in demand.items()}

    def get_current(self) -> Amounts:
        """Return what no allocated job consumes."""
        while self._stale_jobs:
            self._update_job(self._stale_jobs.pop())
        return self._free

    def is_node_count_exact(self) -> bool:
        """Return whether each node that these amounts count as free is idle, and stays so."""
        self.get_current()
        return not self._other_jobs

    def compute_free_at(self, time: float) -> dict[str, float]:
        """Return what is free once the jobs that end up to `time` have ended."""
        free = dict(self.get_current())
        for end, job_id in self._job_ends:
            if end > time:
                break
            for name, amount in self._job_amounts[job_id][1].items():
                free[name] += amount
        return free

    def find_start_bound(self, demand: Amounts, now: float) -> float:
        """Return the first time from `now` at which `demand` is free, or infinity."""
        free, ends, time = self.get_current(), iter(self._job_ends), now
        missing = {name: amount - free.get(name, 0) for name, amount in demand.items()}
        while max(missing.values(), default=0) > 0:
            time, job_id = next(ends, (math.inf, ""))
            if time == math.inf:
                break
            amounts = self._job_amounts[job_id][1]
            missing = {name: amount - amounts.get(name, 0) for name, amount in missing.items()}
        return max(now, time)

    @cached_property
    def _free(self) -> dict[str, float]:
        return self._counter.sum_parts(
            [(a.blueprint, a.blueprint.all_parts) for a in self._anchors]
        )

    @cached_property
    def _smallest_nodes(self) -> Mapping[str, Amounts]:
        """By node type: the amounts that every node of that type contains."""
        smallest: dict[str, Amounts] = {}
        for blueprint in {anchor.blueprint for anchor in self._anchors if anchor.blueprint.is_node}:
            amounts = self._counter.get_part_amounts(blueprint, blueprint.all_parts)
            others = smallest.get(blueprint.type, amounts)
            smallest[blueprint.type] = {
                name: min(amount, others[name])
                for name, amount in amounts.items()
                if name in others
            }
        return smallest

    def _update_job(self, job_id: str) -> None:
        free = self._free
        if job_id in self._job_amounts:
            end, amounts = self._job_amounts.pop(job_id)
            del self._job_ends[bisect_left(self._job_ends, (end, job_id))]
            for name, amount in amounts.items():
                free[name] += amount
        job_holds = self._holds_by_job.get(job_id, {})
        whole_nodes = [
            (anchor.blueprint, anchor.blueprint.all_parts)
            for anchor, holds in job_holds.items()
            if anchor.blueprint.is_node and holds and (hold := holds[0]).exclusive
            if hold.held_continuously and not (hold.part or hold.parent)
        ]
        if len(whole_nodes) == len(job_holds):
            self._other_jobs.discard(job_id)
            holds = list(islice(job_holds.items(), 1))
            amounts = self._counter.sum_parts(whole_nodes)
        else:
            self._other_jobs.add(job_id)
            holds = [
                (anchor, continuous)
                for anchor, holds in job_holds.items()
                if (continuous := [h for h in holds if h.held_continuously and not h.parent])
            ]
            amounts = self._counter.sum_holds(holds)
        if holds:
            end = holds[0][1][0].end
            self._job_amounts[job_id] = end, amounts
            insort(self._job_ends, (end, job_id))
            for name, amount in amounts.items():
                free[name] -= amount


def exceeds_amounts(demand: Amounts, available: Amounts) -> bool:
    for name, amount in demand.items():  # noqa: SIM110 - `any` is three times as slow
        if amount > available.get(name, 0):
            return True
    return False
