"""Validates, under the lock, a placement that was found on a fork."""

import math
from dataclasses import replace

from graphmatch.model.jobs import Job
from graphmatch.model.units import round_amount
from graphmatch.operations.admission import build_job_view
from graphmatch.operations.unit_of_work import LocatedHolds, UnitOfWork
from graphmatch.search.conflicts import find_conflicts
from graphmatch.store.ledger import Ledger


def revalidate_job(
    uow: UnitOfWork, job: Job, fork_ledger: Ledger
) -> tuple[Job, LocatedHolds] | None:
    """Return the top-level `job` with its holds if they are still free, or else None.

    An allocation is shifted so that it starts at `uow.now`.
    """
    if (uow.ledger.stamp, uow.ledger.status_stamp) != (fork_ledger.stamp, fork_ledger.status_stamp):
        return None
    is_allocated = job.state == "allocated"
    if is_allocated:
        job = _shift_job(job, uow.now)
    elif job.start < uow.now:
        return None
    holds = uow.locate_holds(job.holds)
    # The statuses are those that the fork saw. A whole node may be held with a part that is down.
    window = (job.start, math.inf if job.end is None else job.end)
    view = replace(build_job_view(uow, job), windows=(window,), starting=is_allocated, status=False)
    return None if find_conflicts(uow.working_set, holds, view) else (job, holds)


def _shift_job(job: Job, start: float) -> Job:
    def shift_time(time: float) -> float:
        return round_amount(start + round_amount(time - job.start))

    def shift_optional_time(time: float | None) -> float | None:
        return None if time is None else shift_time(time)

    holds = [
        hold._replace(during=(shift_time(hold.during[0]), shift_optional_time(hold.during[1])))
        if hold.during
        else hold
        for hold in job.holds
    ]
    end, expires = shift_optional_time(job.end), shift_optional_time(job.expires)
    return replace(job, start=start, end=end, expires=expires, holds=holds)
