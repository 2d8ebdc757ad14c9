"""A recorded workload, stored by column so that a million jobs take little memory."""

import math
from array import array
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from graphmatch.model.errors import InputError, Position

MAX_JOBS = 20_000_000


class ProcessorDemand(NamedTuple):
    """Cores on any nodes."""

    core_count: int


class SlurmDemand(NamedTuple):
    """What Slurm allocated to a job, as totals over its nodes. 0 means none, or unknown."""

    node_count: int
    cpu_count: int
    gpu_count: int
    memory_mib: int
    partition: str | None
    licenses: frozendict[str, int]


class StoredDemand(NamedTuple):
    """The text of a request, and the policy that it was matched with."""

    text: str
    policy: str | None


type Demand = ProcessorDemand | SlurmDemand | StoredDemand


@dataclass
class Trace:
    """The usable jobs of `source`. After `finish` they are in the order of submission.

    Times are in seconds. An unknown wait is NaN. A time limit is never less than the run time.
    """

    source: str
    ids: list[str] = field(default_factory=list)
    users: list[str | None] = field(default_factory=list)
    demands: list[Demand] = field(default_factory=list)
    submit_times: array[float] = field(default_factory=lambda: array("d"))
    waits: array[float] = field(default_factory=lambda: array("d"))
    run_times: array[float] = field(default_factory=lambda: array("d"))
    time_limits: array[float] = field(default_factory=lambda: array("d"))
    skipped: Counter[str] = field(default_factory=Counter)  # records, by the cause
    warnings: list[str] = field(default_factory=list)
    node_count: int | None = None  # of the machine, if a header describes it
    core_count: int | None = None
    _id_counts: dict[str, int] = field(default_factory=dict, repr=False)
    _shared_values: dict[Any, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    def list_users(self) -> list[str]:
        return sorted(filter(None, set(self.users)))

    def has_job(self, job_id: str) -> bool:
        return job_id in self._id_counts

    def add_job(
        self,
        job_id: str,
        user: str | None,
        demand: Demand,
        submit_time: float,
        wait: float | None,
        run_time: float,
        time_limit: float | None,
    ) -> None:
        """Append a job, or count it if it has no run time. A repeated id gets `~2`, `~3`, …"""
        if run_time <= 0:
            self.skipped["no run time"] += 1
            return
        if len(self.ids) >= MAX_JOBS:
            raise InputError(f"it has over {MAX_JOBS:,} jobs.", Position(self.source))
        id_count = self._id_counts[job_id] = self._id_counts.get(job_id, 0) + 1
        self.ids.append(job_id if id_count == 1 else f"{job_id}~{id_count}")
        self.users.append(self._shared_values.setdefault(user, user))
        self.demands.append(self._shared_values.setdefault(demand, demand))
        self.submit_times.append(submit_time)
        self.waits.append(math.nan if wait is None or wait < 0 else wait)
        self.run_times.append(run_time)
        self.time_limits.append(max(run_time, time_limit or 0))

    def finish(self) -> Trace:
        """Sort the jobs by submit time, stably. Raise InputError if there is none."""
        self._id_counts, self._shared_values = {}, {}
        if not self.ids:
            causes = f" Skipped: {format_skipped(self.skipped)}." if self.skipped else ""
            raise InputError(f"it has no job to replay.{causes}", Position(self.source))
        if any(earlier > later for earlier, later in pairwise(self.submit_times)):
            order = sorted(range(len(self)), key=self.submit_times.__getitem__)
            lists: list[list[Any]] = [self.ids, self.users, self.demands]
            for values in lists:
                values[:] = [values[index] for index in order]
            for times in (self.submit_times, self.waits, self.run_times, self.time_limits):
                times[:] = array("d", map(times.__getitem__, order))
        return self

    def get_recorded_end(self, index: int) -> float:
        """Return the recorded end of the job at `index`. An unknown wait counts as 0."""
        wait = self.waits[index]
        return self.submit_times[index] + (0 if math.isnan(wait) else wait) + self.run_times[index]


def format_skipped(skipped: Counter[str]) -> str:
    """Format the counts as "no run time 7, no size 2"."""
    return ", ".join(f"{cause} {count:,}" for cause, count in skipped.most_common())
