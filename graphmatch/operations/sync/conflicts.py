"""Checks whether the jobs of a snapshot fit beside the holds that are stored."""

import math
from collections.abc import Sequence

from graphmatch.model.jobs import Hold, Job
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.conflicts import find_conflicts
from graphmatch.search.views import AvailabilityView

type JobChange = tuple[Job | None, Job]  # the stored job, if there is one, and its replacement


class ConflictChecker:
    """Checks each of `changes` against the working set of `uow`, except the jobs `ignored_ids`."""

    def __init__(
        self, uow: UnitOfWork, changes: Sequence[JobChange], ignored_ids: frozenset[str]
    ) -> None:
        self._working_set, self._now = uow.working_set, uow.now
        jobs = [job for change in changes for job in change if job]
        self._resources = uow.working_set.locate(hold.path for job in jobs for hold in job.holds)
        # A running job is recorded regardless of statuses and maintenance windows.
        self._ignored_ids = ignored_ids.union(uow.jobs.list_window_ids())
        self._sufficient_pools = self._find_sufficient_pools(changes)

    def get_skip_reason(self, old: Job | None, job: Job) -> str | None:
        """Return why `job` cannot be stored in place of `old`, or None if it can."""
        for hold in job.holds:
            if hold.path not in self._resources:
                return f"the cluster lacks {hold.path}"
        if job.kind != "job":
            return None
        until = max(job.end_or_infinity, math.nextafter(self._now, math.inf))
        view = self._build_view(until, [old.id] if old else [])
        located_holds = [
            (self._resources[hold.path], hold)
            for hold in job.holds
            if hold.path not in self._sufficient_pools
        ]
        for path, others in find_conflicts(self._working_set, located_holds, view).items():
            if others:
                return f"it conflicts with job {others[0]} on {path}"
            return f"it holds more of {path} than there is"
        return None

    def _build_view(self, until: float, ignored_ids: Sequence[str]) -> AvailabilityView:
        ignored = self._ignored_ids.union(ignored_ids) if ignored_ids else self._ignored_ids
        return AvailabilityView(((self._now, until),), self._now, True, ignored, status=False)

    def _find_sufficient_pools(self, changes: Sequence[JobChange]) -> set[str]:
        """Return the paths of the pools outside nodes that can serve all `changes` together.

        They need no check per job, which would be quadratic for a licence that every job holds.
        """
        totals: dict[str, Hold] = {}
        for old, job in changes:
            debits: dict[str, Hold] = {}
            for hold in (*(old.holds if old else ()), *job.holds) if job.kind == "job" else ():
                resource = None if hold.exclusive else self._resources.get(hold.path)
                if resource and not resource[0].blueprint.is_node:
                    debits[hold.path] = max(hold, debits.get(hold.path, hold))
            for path, hold in debits.items():
                earlier = totals[path].amount if path in totals else 0
                totals[path] = hold._replace(amount=earlier + hold.amount)
        located_holds = [(self._resources[path], hold) for path, hold in totals.items()]
        view = self._build_view(math.inf, [old.id for old, _ in changes if old])
        return totals.keys() - find_conflicts(self._working_set, located_holds, view)
