"""Checks that a nested job stays within its parent's resources and time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from graphmatch.model.resources import list_ancestor_paths
from graphmatch.model.violations import Violation
from graphmatch.store.audit.holds import find_first_excess, group_debits_by_pool
from graphmatch.store.audit.live_jobs import LiveHold, LiveJob


def check_nested_jobs(jobs: Mapping[str, LiveJob], now: float) -> Iterator[Violation]:
    children_by_parent: dict[str, list[LiveJob]] = defaultdict(list)
    for job in jobs.values():
        if job.parent:
            children_by_parent[job.parent].append(job)
    for parent_id, children in children_by_parent.items():
        parent = jobs.get(parent_id)
        for child in children:
            if parent is None or parent.state != "allocated":
                message = f"job {child.id} is within {parent_id}, which is not running."
                yield Violation("nesting", message, jobs=(child.id, parent_id))
            elif child.end > parent.end:
                message = f"job {child.id} ends after its parent, {parent_id}."
                yield Violation("nesting", message, jobs=(child.id, parent_id))
        if parent:
            yield from _check_parent_holds(
                parent, [hold for child in children for hold in child.holds], now
            )


def _check_parent_holds(
    parent: LiveJob, holds: Sequence[LiveHold], now: float
) -> Iterator[Violation]:
    """Yield a violation wherever the nested jobs' `holds` exceed those of `parent`."""
    owned: dict[str, list[LiveHold]] = defaultdict(list)
    used: dict[str, list[LiveHold]] = defaultdict(list)
    for hold in parent.holds:
        since = -math.inf if hold.since <= now else hold.since
        grant = hold._replace(since=since, until=math.inf if hold.is_continuous else hold.until)
        if grant.exclusive:
            owned[grant.path].append(grant)
        for path in (grant.path, *list_ancestor_paths(grant.path)):
            used[path].append(grant)

    def is_granted(hold: LiveHold) -> bool:
        grants = [
            g for path in (hold.path, *list_ancestor_paths(hold.path)) for g in owned.get(path, ())
        ]
        if not hold.exclusive and hold.size is None:
            grants += used.get(hold.path, ())
        return any(g.since <= hold.since and hold.until <= g.until for g in grants)

    uncovered_holds = [hold for hold in holds if hold.since < hold.until and not is_granted(hold)]
    for hold in uncovered_holds:
        if hold.size is None:
            message = f"job {hold.job} holds {hold.path}, which its parent, {parent.id}, lacks."
            yield Violation("nesting", message, (hold.path,), (hold.job, parent.id))
    for (_, path), debits in group_debits_by_pool(uncovered_holds).items():
        credits = [g._replace(amount=-g.amount) for g in used.get(path, ()) if g.path == path]
        if excess_and_jobs := find_first_excess([*debits, *credits], 0):
            excess, jobs = excess_and_jobs
            message = f"the jobs within {parent.id} hold {excess:.15g} more of {path} than it does."
            yield Violation("nesting", message, (path,), (*jobs, parent.id))
