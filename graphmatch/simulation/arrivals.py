"""When the jobs of a trace are submitted: by the recorded clock, or with feedback."""

import math
from array import array
from dataclasses import dataclass, field
from heapq import heappop, heappush

from graphmatch.simulation.trace import Trace


class RecordedArrivals:
    """Submits each job at its recorded time."""

    def __init__(self, trace: Trace) -> None:
        self._submit_times, self._next_index = trace.submit_times, 0

    def get_next_time(self) -> float:
        """Return the time of the next submission that is known, or infinity."""
        index = self._next_index
        return self._submit_times[index] if index < len(self._submit_times) else math.inf

    def pop_job(self) -> int:
        """Return the index of the job that is submitted at `get_next_time`."""
        self._next_index += 1
        return self._next_index - 1

    def record_end(self, index: int, time: float) -> None:
        """Record that the job at `index` will end at `time`."""


@dataclass(slots=True)
class _UserState:
    """One user's jobs. The dependencies of the next one are a prefix of `by_recorded_end`."""

    by_submit_time: array[int] = field(default_factory=lambda: array("q"))
    by_recorded_end: array[int] = field(default_factory=lambda: array("q"))
    scheduled_count: int = 0  # of the jobs whose submit time is known
    dependency_count: int = 0
    last_recorded_end: float | None = None  # among the dependencies
    last_simulated_end: float = -math.inf
    last_submit_time: float = -math.inf


class FeedbackArrivals:
    """Submits a job the recorded think time after the simulated end of its dependencies.

    A job depends on those of its user that had ended, in the record, when it was submitted.
    Each user's jobs keep their recorded order. A job without a user keeps its recorded time.
    """

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._simulated_ends = array("d", [math.nan]) * len(trace)
        self._heap: list[tuple[float, int]] = []
        self._users: dict[str | None, _UserState] = {}
        for index, user in enumerate(trace.users):
            if user not in self._users:
                self._users[user] = _UserState()
            self._users[user].by_submit_time.append(index)
        for user, state in self._users.items():
            if user is not None:
                state.by_recorded_end.extend(
                    sorted(state.by_submit_time, key=trace.get_recorded_end)
                )
            self._schedule_jobs(state)

    def get_next_time(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def pop_job(self) -> int:
        return heappop(self._heap)[1]

    def record_end(self, index: int, time: float) -> None:
        self._simulated_ends[index] = time
        self._schedule_jobs(self._users[self._trace.users[index]])

    def _schedule_jobs(self, state: _UserState) -> None:
        """Give a submit time to each next job of a user whose dependencies have known ends."""
        trace = self._trace
        while state.scheduled_count < len(state.by_submit_time):
            index = state.by_submit_time[state.scheduled_count]
            submit_time = trace.submit_times[index]
            while state.dependency_count < len(state.by_recorded_end):
                dependency = state.by_recorded_end[state.dependency_count]
                recorded_end = trace.get_recorded_end(dependency)
                # A run time may be too short to change a large time, so the index decides ties.
                if recorded_end > submit_time or dependency >= index:
                    break
                if math.isnan(simulated_end := self._simulated_ends[dependency]):
                    return
                state.dependency_count += 1
                state.last_recorded_end = recorded_end
                state.last_simulated_end = max(state.last_simulated_end, simulated_end)
            if state.last_recorded_end is not None:
                think_time = submit_time - state.last_recorded_end
                submit_time = state.last_simulated_end + think_time
            state.last_submit_time = max(state.last_submit_time, submit_time)
            state.scheduled_count += 1
            heappush(self._heap, (state.last_submit_time, index))
