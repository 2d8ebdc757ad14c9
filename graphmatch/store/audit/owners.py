"""Checks that an owner-exclusive job shares no node with a job of another owner."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphmatch.model.resources import NODE_TYPES
from graphmatch.model.violations import Violation
from graphmatch.store.anchoring import Anchoring
from graphmatch.store.audit.live_jobs import LiveHold, LiveJobRow


def check_owner_exclusive_jobs(
    holds: Sequence[LiveHold], job_rows: Mapping[str, LiveJobRow], anchoring: Anchoring
) -> Iterator[Violation]:
    """Yield a violation for each such node. An adopted job is exempt: it records a fact."""
    booked_jobs: dict[str, Mapping[str, Any]] = {
        job_id: row.properties for job_id, row in job_rows.items() if "request" in row.properties
    }
    exclusive_ids = {job_id for job_id, job in booked_jobs.items() if job.get("owner_exclusive")}
    if not exclusive_ids:
        return
    # A job's holds on one node differ only by phase, so one for each interval is enough.
    holds_by_node: dict[tuple[str | None, str], dict[tuple[str, float, float], LiveHold]] = {}
    for hold in holds:
        if hold.job in booked_jobs and anchoring.entries[hold.anchor].resource.type in NODE_TYPES:
            node_holds = holds_by_node.setdefault((hold.parent, hold.anchor), {})
            node_holds[hold.job, hold.since, hold.until] = hold
    for (_, path), node_holds in holds_by_node.items():
        conflicts = (
            (hold.job, other.job)
            for hold in node_holds.values()
            if hold.job in exclusive_ids
            for other in node_holds.values()
            if max(hold.since, other.since) < min(hold.until, other.until)
            and booked_jobs[hold.job].get("owner") != booked_jobs[other.job].get("owner")
        )
        if job_ids := next(conflicts, None):
            message = (
                f"job {job_ids[0]} is owner-exclusive, "
                f"but shares {path} with job {job_ids[1]} of another owner."
            )
            yield Violation("double-booking", message, (path,), job_ids)
