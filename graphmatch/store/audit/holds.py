"""Checks that no resource is double-booked and no pool is overdrawn, among sibling jobs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from graphmatch.model.resources import list_ancestor_paths
from graphmatch.model.violations import Violation
from graphmatch.store.audit.live_jobs import LiveHold

_TOLERANCE = 1e-6  # amounts are stored with nine decimal places


def check_exclusive_holds(holds: Sequence[LiveHold]) -> Iterator[Violation]:
    """Yield a violation for each exclusively held resource that another job also holds."""
    owned: dict[tuple[str | None, str], list[LiveHold]] = {
        (hold.parent, hold.path): [] for hold in holds if hold.exclusive
    }
    for hold in holds:
        for path in (hold.path, *list_ancestor_paths(hold.path)) if hold.since < hold.until else ():
            if (hold.parent, path) in owned:
                owned[hold.parent, path].append(hold)
    for (_, path), contained_holds in owned.items():
        if len(contained_holds) > 1 and (conflict := _find_first_conflict(path, contained_holds)):
            owner, other = conflict
            held_resource = "it" if other.path == path else other.path
            message = f"job {owner.job} owns {path} while job {other.job} holds {held_resource}."
            paths = tuple(dict.fromkeys((path, other.path)))
            yield Violation("double-booking", message, paths, (owner.job, other.job))


def _find_first_conflict(path: str, holds: Iterable[LiveHold]) -> tuple[LiveHold, LiveHold] | None:
    """Return an exclusive hold on `path` and another job's overlapping hold, or None."""
    owners: list[LiveHold] = []
    earlier: list[LiveHold] = []
    for hold in sorted(holds, key=attrgetter("since")):
        owners = [owner for owner in owners if hold.since < owner.until]
        if conflicting := [owner for owner in owners if owner.job != hold.job]:
            return conflicting[0], hold
        if hold.exclusive and hold.path == path:
            earlier = [other for other in earlier if hold.since < other.until]
            if conflicting := [other for other in earlier if other.job != hold.job]:
                return hold, conflicting[0]
            owners.append(hold)
        earlier.append(hold)
    return None


def check_pool_capacity(holds: Iterable[LiveHold]) -> Iterator[Violation]:
    """Yield a violation for each pool whose concurrent `holds` exceed its size."""
    for (_, path), debits in group_debits_by_pool(holds).items():
        size = debits[0].size or 0
        if excess := find_first_excess(debits, size):
            total, jobs = excess
            message = f"jobs hold {total:.15g} of {path} at one time, which has {size:.15g}."
            yield Violation("overdrawn", message, (path,), jobs)


def group_debits_by_pool(holds: Iterable[LiveHold]) -> dict[tuple[str | None, str], list[LiveHold]]:
    """Group the pool holds in `holds` by parent job id and pool path."""
    debits = defaultdict(list)
    for hold in holds:
        if hold.size is not None:
            debits[hold.parent, hold.path].append(hold)
    return debits


def find_first_excess(
    debits: Sequence[LiveHold], size: float
) -> tuple[float, tuple[str, ...]] | None:
    """Return the earliest total of `debits` above `size` and the ids of its jobs, or None.

    A negative amount adds capacity.
    """
    changes: dict[float, float] = defaultdict(int)
    for debit in debits:
        if debit.since < debit.until:
            changes[debit.since] += debit.amount
            changes[debit.until] -= debit.amount
    tolerance = _TOLERANCE + 1e-12 * max(abs(debit.amount) for debit in debits)
    load: float = 0
    for timestamp in sorted(changes):
        load += changes[timestamp]
        if load > size + tolerance:
            job_ids = (d.job for d in debits if d.since <= timestamp < d.until and d.amount > 0)
            return load, tuple(dict.fromkeys(job_ids))
    return None
