"""Constraints from the state of the cluster: statuses, other jobs' holds, and a parent job."""

from math import inf, nextafter

from graphmatch.model.resources import is_within_path
from tests.reference.formulas import make_not, make_real, make_sum
from tests.reference.job_constraints import iter_timed_holds


def _find_affected_paths(graph, pick):
    return graph.find_debited_pools(pick.path) if pick.amount else {pick.path}


def build_status_constraints(encoding):
    """Return terms that exclude the picks on resources that are not up."""
    graph = encoding.graph
    down_paths = [path for path, item in graph.resources_by_path.items() if item.status != "up"]
    return [
        make_not(pick.selected)
        for pick in encoding.picks
        if any(
            is_within_path(path, down_path)
            for path in _find_affected_paths(graph, pick)
            for down_path in down_paths
        )
    ]


def build_availability_constraints(encoding, parent, jobs, now):
    """Return terms that exclude conflicts with the holds of `jobs`, and overdrawn pools.

    If `parent` is not None, they also exclude all that this job does not hold.
    """
    graph, timed_holds = encoding.graph, []
    for job in jobs:
        overruns = job.state == "allocated" and job.end is not None and job.end <= now
        for hold, start, end in iter_timed_holds(job):
            end = nextafter(now, inf) if overruns and end == job.end else end
            timed_holds.append((hold, start, end))
    terms = [
        make_not(pick.selected)
        for pick in encoding.picks
        if (parent and not _is_granted(parent, pick))
        or any(
            _conflicts_with_hold(graph, pick, hold)
            for hold, start, end in timed_holds
            if any(start < pick_end and pick_start < end for pick_start, pick_end in pick.intervals)
        )
    ]
    debits = [pick for pick in encoding.picks if pick.amount]
    timestamps = {interval[0] for pick in debits for interval in pick.intervals} | {
        start for _, start, _ in timed_holds
    }
    for pool in sorted({path for pick in debits for path in _find_affected_paths(graph, pick)}):
        capacity = graph.resources_by_path[pool].size
        if parent and not _is_owned_by(parent, pool):
            capacity = sum(hold.amount for hold in parent.holds if hold.path == pool)
        for timestamp in timestamps:
            if own_debits := encoding.list_debits(pool, timestamp):
                other_debits = (
                    hold.amount
                    for hold, start, end in timed_holds
                    if hold.path == pool and start <= timestamp < end
                )
                total_debit = make_sum([*own_debits, *map(make_real, other_debits)])
                terms.append(f"(<= {total_debit} {make_real(capacity)})")
    return terms


def _conflicts_with_hold(graph, pick, hold):
    return (pick.is_owned and is_within_path(hold.path, pick.path)) or (
        hold.exclusive
        and any(is_within_path(path, hold.path) for path in _find_affected_paths(graph, pick))
    )


def _is_owned_by(job, path):
    return any(hold.exclusive and is_within_path(path, hold.path) for hold in job.holds)


def _is_granted(parent, pick):
    """Return whether `parent` owns the resource of `pick`, or both of them share it."""
    return _is_owned_by(parent, pick.path) or (
        not pick.is_owned and any(is_within_path(hold.path, pick.path) for hold in parent.holds)
    )
