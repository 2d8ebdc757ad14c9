"""Reads the live jobs for an audit, and checks the consistency of each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from graphmatch.model.resources import list_ancestor_paths
from graphmatch.model.violations import Violation
from graphmatch.store.database import Transaction
from graphmatch.store.ledger import Ledger
from graphmatch.store.paging import iter_job_rows


class AuditHoldRow(NamedTuple):
    """One `HOLDS` edge from audit_holds.cypher. In a corrupt graph a field may have any type."""

    path: str
    size: float | None
    amount: float
    exclusive: bool
    start: float
    end: float | None
    phase: bool | None
    anchor: str


class LiveJobRow(NamedTuple):
    properties: dict[str, Any]
    parent_ids: list[str]  # the targets of its `WITHIN` edges
    holds: list[AuditHoldRow]


class LiveHold(NamedTuple):
    """A hold that is in effect during the interval [since, until).

    `since` is no earlier than the current time, except that it is minus infinity for a continuous
    hold. Continuous holds thus always overlap each other, as they do until their release, while one
    that is past its end overlaps no future hold.
    """

    since: float
    until: float
    job: str
    parent: str | None
    path: str
    size: float | None  # the size of the pool, or None for another resource
    amount: float
    exclusive: bool
    is_continuous: bool  # the job is allocated, and the hold is not limited to a phase
    end: float  # the stored end, or infinity
    anchor: str


class LiveJob(NamedTuple):
    id: str
    state: str
    kind: str
    parent: str | None
    start: float
    end: float
    holds: list[LiveHold]

    @staticmethod
    def from_properties(
        job: Mapping[str, Any], rows: Sequence[AuditHoldRow], now: float
    ) -> LiveJob:
        job_id, state, parent = job["id"], job["state"], job.get("parent")
        holds = []
        for path, size, amount, exclusive, start, stored_end, phase, anchor in rows:
            is_continuous, end = state == "allocated" and not phase, _get_upper_bound(stored_end)
            span = -math.inf if is_continuous else max(start, now), max(end, now)
            # The unary plus raises TypeError for a property that is not a number.
            holds.append(
                LiveHold(
                    *span,
                    job_id,
                    parent,
                    path,
                    size,
                    +amount,
                    exclusive,
                    is_continuous,
                    end,
                    anchor,
                )
            )
        kind, times = job.get("kind", "job"), (+job["start"], _get_upper_bound(job.get("end")))
        return LiveJob(job_id, state, kind, parent, *times, holds)


def read_live_jobs(
    transaction: Transaction, job_ids: list[str] | None = None
) -> Iterator[LiveJobRow]:
    """Yield the live jobs among `job_ids`, or all of them."""
    if job_ids is None:
        job_ids = transaction.fetch_value("live_job_ids")
    for properties, parent_ids, rows in iter_job_rows(transaction, job_ids, "audit_holds"):
        if properties.get("state") != "released":
            yield LiveJobRow(properties, parent_ids, list(map(AuditHoldRow._make, rows)))


def check_live_job(
    job: LiveJob,
    properties: Mapping[str, Any],
    parent_ids: Sequence[str],
    rows: Sequence[AuditHoldRow],
    ledger: Ledger,
) -> Iterator[Violation]:
    """Yield the inconsistencies between `job`, its `properties`, its edges and `ledger`."""
    job_ids = (job.id,)
    if parent_ids != ([job.parent] if job.parent else []):
        message = f"job {job.id} has the parent {job.parent}, but is WITHIN {parent_ids}."
        yield Violation("nesting", message, jobs=job_ids)
    due = properties.get("end" if job.state == "reserved" else "expires")
    if properties.get("_due") != due:
        message = f"job {job.id} expires at {due}, but has _due = {properties.get('_due')}."
        yield Violation("job", message, jobs=job_ids)
    elif due is not None and due < _get_upper_bound(ledger.next_expiry):
        message = (
            f"job {job.id} expires at {due}, before the ledger's next expiry, {ledger.next_expiry}."
        )
        yield Violation("ledger", message, jobs=job_ids)

    phase_ends = set()
    for path, size, amount, exclusive, start, end, phase, _ in rows:
        is_valid_amount = amount == 1 if size is None else amount >= 0
        if not (is_valid_amount and isinstance(exclusive, bool)):
            message = f"job {job.id} holds {amount} of {path}, with exclusive = {exclusive}."
            yield Violation("hold", message, (path,), job_ids)
        if phase:
            phase_ends.add(end)
        is_valid_end = (
            _get_upper_bound(end) <= job.end if phase else _get_upper_bound(end) == job.end
        )
        is_valid_start = start == job.start if job.state == "reserved" and not phase else True
        if not (is_valid_end and is_valid_start):
            message = f"job {job.id} holds {path} from {start} to {end}, not the job's interval."
            yield Violation("hold", message, (path,), job_ids)
    if phase_ends - {None} != set(properties.get("_phase_ends", ())):
        message = f"job {job.id} has _phase_ends that differ from the ends of its phase holds."
        yield Violation("job", message, jobs=job_ids)

    if unheld := _find_unheld_paths(job, msgspec.json.decode(properties["_details"])["slots"]):
        message = f"job {job.id} has {unheld[0]} in a slot, but does not hold it."
        yield Violation("hold", message, tuple(unheld), job_ids)


def _find_unheld_paths(job: LiveJob, slots: Sequence[Any]) -> list[str]:
    """Return the paths in `slots` that `job` holds neither directly nor through the hierarchy."""
    held = {hold.path for hold in job.holds}
    indirect_paths = [path for _, _, paths in slots for path in paths if path not in held]
    if not indirect_paths:
        return []
    owned = {hold.path for hold in job.holds if hold.exclusive}
    shared = {container for path in held for container in list_ancestor_paths(path)}
    return [
        p for p in indirect_paths if p not in shared and owned.isdisjoint(list_ancestor_paths(p))
    ]


def _get_upper_bound(end: float | None) -> float:
    return math.inf if end is None else +end
