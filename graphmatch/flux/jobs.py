"""The worker's records of Flux's pending and running jobs."""

import pwd
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any

from graphmatch.flux.messages import Alloc
from graphmatch.flux.nodes import PartMasks
from graphmatch.model.jobs import Job

type Annotations = tuple[str | None, float | None]  # reason_pending and t_estimate


@dataclass(slots=True, eq=False)
class PendingAlloc:
    alloc: Alloc
    sort_key: tuple[int, int]
    order: Any = None  # None until it has been prepared for the loaded cluster
    attempt: int = 1
    queue: str = ""
    rank_mask: int = -1  # the ranks that its required properties allow
    annotations: Annotations = (None, None)


@dataclass(slots=True, eq=False)
class Allocation:
    """A job for which Flux has resources."""

    name: str
    owner: str
    document: dict[str, Any]  # its R
    parts: PartMasks  # those that have not been freed
    end: float | None
    job: Job | None = None  # as last stored; None if it has yet to be found or adopted

    def get_ranks(self) -> set[int]:
        return {rank for rank, _ in self.parts}


class Allocations:
    """The running jobs by Flux's id, and the cores and GPUs that they use together."""

    def __init__(self) -> None:
        self.by_id: dict[int, Allocation] = {}
        self._used: PartMasks = defaultdict(int)

    def overlaps(self, parts: PartMasks) -> bool:
        return any(self._used[key] & mask for key, mask in parts.items())

    def add(self, flux_id: int, allocation: Allocation) -> None:
        self.by_id[flux_id] = allocation
        for key, mask in allocation.parts.items():
            self._used[key] |= mask

    def free(self, flux_id: int, ranks: set[int] | None) -> None:
        """Free the job's `ranks`, or with None the whole job."""
        parts = (self.by_id.pop(flux_id) if ranks is None else self.by_id[flux_id]).parts
        for key in [key for key in parts if ranks is None or key[0] in ranks]:
            self._used[key] &= ~parts.pop(key)


def partition_queues(jobs: Iterable[PendingAlloc]) -> list[list[PendingAlloc]]:
    """Return `jobs` by priority, in one list for each set of queues that compete for nodes."""
    ordered_jobs = sorted(jobs, key=attrgetter("sort_key"))
    masks: dict[str, int] = defaultdict(int)
    for queue, mask in set(map(attrgetter("queue", "rank_mask"), ordered_jobs)):
        masks[queue] |= mask
    groups: list[tuple[set[str], int]] = []
    for queue, mask in masks.items():
        queues = {queue}
        for group in [group for group in groups if group[1] & mask]:
            groups.remove(group)
            queues, mask = queues | group[0], mask | group[1]
        groups.append((queues, mask))
    partitions = [[job for job in ordered_jobs if job.queue in queues] for queues, _ in groups]
    return sorted(partitions, key=lambda partition: partition[0].sort_key)


def format_job_id(instance: str, name: str, attempt: int) -> str:
    """Return the stored id of Flux's job `name`. An id cannot be used again after a release."""
    return f"flux-{instance}-{name}" + (f".{attempt}" if attempt > 1 else "")


def parse_job_name(instance: str, job_id: str) -> str | None:
    """Return Flux's name for the stored job `job_id`, or None if it is not one of `instance`."""
    prefix = f"flux-{instance}-"
    return job_id[len(prefix) :].partition(".")[0] if job_id.startswith(prefix) else None


@lru_cache(maxsize=65536)
def get_user_name(userid: int) -> str:
    try:
        return pwd.getpwuid(userid).pw_name
    except KeyError:
        return str(userid)
