"""Finds the longest duration for which a request fits, for a job with a minimum duration."""

import math

from graphmatch.model.units import round_amount
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.solver import Solver
from graphmatch.search.views import AvailabilityView


def find_longest_fit(
    solver: Solver,
    view: AvailabilityView,
    search: BacktrackingSearch,
    max_duration: float,
    deadline: float,
) -> tuple[AvailabilityView, BacktrackingSearch]:
    """Return the longest extension of `view` in which the request fits, and its search.

    `search` is a match in `view`. The result lasts at most `max_duration`, and ends by `deadline`.
    """
    start, min_end = view.windows[0]
    max_end = deadline if max_duration == math.inf else round_amount(start + max_duration)
    longest_view = view.with_window(start, min(max_end, deadline))
    if longest_search := solver.solve_maximal(longest_view, {}):
        return longest_view, longest_search
    # A job stops fitting only where a hold starts, so only those times are tested, by bisection.
    working_set = solver.working_set
    working_set.complete(solver.plan.catalog)
    hold_starts = {
        hold.start
        for job_id in working_set.reserving_jobs
        for holds in working_set.holds_by_job[job_id].values()
        for hold in holds
    }
    ends = sorted(end for end in hold_starts if min_end < end < longest_view.windows[0][1])
    while ends:
        middle = len(ends) // 2
        longer_view = view.with_window(start, ends[middle])
        if longer_search := solver.solve_maximal(longer_view, {}):
            view, search, ends = longer_view, longer_search, ends[middle + 1 :]
        else:
            ends = ends[:middle]
    return view, search
