"""Checks the ledger's counters, the event ids, and the records of live and released jobs."""

from collections.abc import Iterator

from graphmatch.model.pending import PendingJob
from graphmatch.model.violations import Violation, ViolationKind
from graphmatch.store.database import Transaction
from graphmatch.store.ledger import Ledger

_FAULTS: dict[str, tuple[ViolationKind, str]] = {
    "incomplete": ("job", "lacks its id, its state, its start or its details"),
    "number": ("ledger", "has a sequence number outside the ledger's range"),
    "id": ("ledger", "has an id that the ledger would generate again"),
    "release": ("job", "has a state that disagrees with the time of its release"),
    "holding": ("hold", "is released, but still has HOLDS edges"),
    "astray": ("hold", "holds something that is not a resource"),
    "early": ("history", "is live, but has the HELD edges of a release"),
    "history": ("history", "has a HELD edge that is incomplete, or leads to no resource"),
}


def check_ledger(transaction: Transaction, ledger: Ledger) -> Iterator[Violation]:
    (
        last_pruned_id,
        event_count,
        distinct_id_count,
        first_id,
        last_id,
        duplicate_count,
        invalid_subscribers,
        orphan_paths,
    ) = transaction.fetch_rows("audit_ledger")[0]
    retained_count = ledger.last_event_id - last_pruned_id
    if not (
        event_count == distinct_id_count == retained_count
        and (
            not retained_count or (first_id, last_id) == (last_pruned_id + 1, ledger.last_event_id)
        )
    ):
        yield Violation(
            "ledger",
            f"the events should run from {last_pruned_id + 1} to {ledger.last_event_id} "
            "without a gap, "
            f"but there are {event_count}, with {distinct_id_count} ids from {first_id} to "
            f"{last_id}.",
        )
    if duplicate_count:
        yield Violation(
            "ledger", f"{duplicate_count} jobs duplicate another job's sequence number."
        )
    for name in invalid_subscribers:
        yield Violation(
            "ledger", f"the subscriber {name} has acknowledged events that do not exist yet."
        )
    for job_id in transaction.fetch_value("audit_pending_jobs", keys=list(PendingJob._fields)):
        yield Violation("job", f"the pending job {job_id} is malformed, or stored twice.")
    for path in orphan_paths:
        yield Violation("hold", f"something that is not a job holds {path}.", (path,))


def check_job_records(
    transaction: Transaction, ledger: Ledger, job_ids: list[str] | None = None
) -> Iterator[Violation]:
    """Yield the faults in the records of the jobs `job_ids`, or of all jobs."""
    for job, fault in transaction.fetch_value(
        "all_jobs" if job_ids is None else "jobs_by_id",
        "audit_jobs",
        ids=job_ids,
        jobs=ledger.job_counter,
        events=ledger.last_event_id,
    ):
        kind, text = _FAULTS[fault]
        yield Violation(kind, f"job {job} {text}.", jobs=(str(job),))
