"""Decides when the next scheduling pass runs, so that a burst of messages shares few passes."""

import math
from typing import Literal

POLL_SECONDS = 5.0  # between passes without a change: quotas, windows and other holds change too
SHORT_QUEUE_LENGTH = 8  # up to which a full pass costs little more than a quick one

_BATCH_SECONDS_PER_RUNNING_JOB = 0.001
_MAX_BATCH_SECONDS = 0.1
_SECONDS_PER_RESERVATION = 0.003  # roughly what a full pass spends on each
_MIN_IDLE_SECONDS = 0.25
_MAX_IDLE_SECONDS = 1.0
_FULL_PASS_SHARE = 0.1  # of the time, while changes continue
_MAX_FULL_PASS_INTERVAL_SECONDS = 30.0

type PassKind = Literal["quick", "full"]


class PassTimer:
    """A change is followed by a quick pass, and that by a full one once the changes stop.

    A quick pass omits the work that the next change would invalidate. While changes continue, a
    full pass runs every 5 to 30 s, by its cost. All times are on one monotonic clock.
    """

    def __init__(self) -> None:
        self._has_changes = False
        self._batch_end = -math.inf  # until which changes are only collected
        self._idle_time = -math.inf  # of the next full pass, if nothing changes
        self._deadline = math.inf  # of the next full pass, if a quick one has run since the last

    def record_change(self) -> None:
        self._has_changes = True

    def get_next_time(self) -> float:
        return self._batch_end if self._has_changes else self._idle_time

    def start_pass(self, now: float, pending_count: int) -> PassKind | None:
        """Return the kind of pass that is due at `now`, or None. Call `end_pass` after it."""
        if now < self.get_next_time():
            return None
        has_changes, self._has_changes = self._has_changes, False
        is_quick = has_changes and pending_count > SHORT_QUEUE_LENGTH and now < self._deadline
        return "quick" if is_quick else "full"

    def end_pass(
        self, kind: PassKind, now: float, reservation_count: int, running_count: int
    ) -> None:
        # With few running jobs, few messages can follow, so a delay would save no transaction.
        batch_seconds = min(_MAX_BATCH_SECONDS, _BATCH_SECONDS_PER_RUNNING_JOB * running_count)
        self._batch_end = now + batch_seconds
        if kind == "full":
            self._idle_time, self._deadline = now + POLL_SECONDS, math.inf
        else:
            cost = _SECONDS_PER_RESERVATION * reservation_count
            interval = min(_MAX_FULL_PASS_INTERVAL_SECONDS, cost / _FULL_PASS_SHARE)
            self._deadline = min(self._deadline, now + max(POLL_SECONDS, interval))
            idle_seconds = min(_MAX_IDLE_SECONDS, max(_MIN_IDLE_SECONDS, cost))
            self._idle_time = self._batch_end + idle_seconds
