"""The options and the result of a scheduling pass."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from graphmatch.model.errors import InputError, format_suggestion
from graphmatch.model.jobs import Job
from graphmatch.model.refusals import Reason

type Backfill = str | int
PendingReason = Literal[Reason, "invalid", "deferred"]

_RESERVATION_LIMITS = frozendict(fcfs=1, easy=1, conservative=math.inf, bounded=math.inf)


class Decision(NamedTuple):
    """The outcome of a pass for one pending job: the started `job`, or else a `reason`."""

    id: str | None
    job: Job | None = None
    reason: PendingReason | None = None
    estimated_start: float | None = None
    message: str | None = None  # the details of the reasons `quota` and `invalid`

    def to_dict(self) -> dict[str, Any]:
        """Return the decision's document, which has no other null than a missing `id`."""
        job_id, job, reason, estimated_start, message = self
        if job:
            return {"id": job_id, "job": job.to_dict()}
        document: dict[str, Any] = {"id": job_id, "reason": reason}
        if estimated_start is not None:
            document["estimated_start"] = estimated_start
        return document | {"message": message} if message else document

    @staticmethod
    def from_dict(document: Mapping[str, Any]) -> Decision:
        job = document.get("job")
        return Decision(
            document.get("id"),
            Job.from_dict(job) if job else None,
            document.get("reason"),
            document.get("estimated_start"),
            document.get("message"),
        )


def require_distinct_ids(job_ids: Iterable[str | None]) -> None:
    """Raise InputError if two of `job_ids`, the ids of a queue, are equal and not None."""
    indexes: dict[str, int] = {}
    for index, job_id in enumerate(job_ids):
        if job_id and indexes.setdefault(job_id, index) != index:
            raise InputError(
                f'pending[{indexes[job_id]}] and pending[{index}] have the same id "{job_id}".'
            )


def get_reservation_limit(backfill: Backfill) -> float:
    """Return the number of waiting jobs that `backfill` reserves for, or raise InputError."""
    if isinstance(backfill, str) and backfill in _RESERVATION_LIMITS:
        return _RESERVATION_LIMITS[backfill]
    if isinstance(backfill, int) and not isinstance(backfill, bool) and backfill >= 0:
        return backfill
    raise InputError(
        f"backfill must be fcfs, easy, conservative, bounded or a number of reservations: "
        f"got {backfill!r:.60}.{format_suggestion(str(backfill), _RESERVATION_LIMITS)}"
    )
