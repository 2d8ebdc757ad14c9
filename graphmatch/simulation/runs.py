"""The settings and the raw result of one run of a replay."""

import math
from array import array
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from graphmatch.model.decisions import Backfill
from graphmatch.simulation.quota_rules import NO_QUOTA, QuotaRule
from graphmatch.simulation.series import Series

QUEUE_LENGTH = "queue length"  # a level of `RunResult.series`


@dataclass(frozen=True)
class RunSettings:
    name: str = "easy"
    cluster_name: str = "loaded"
    backfill: Backfill = "easy"
    policy: str | None = None  # None keeps each request's own
    quota_name: str = NO_QUOTA
    quota_rules: tuple[QuotaRule, ...] = ()
    feedback: bool = False
    backup_path: Path | None = None


class JobColumns(NamedTuple):
    """A value for each job of the trace. The start of a skipped job is NaN."""

    submit_times: array[float]
    start_times: array[float]
    predicted_starts: array[float]  # at submission; NaN if the job started or had no estimate
    node_counts: array[int]
    switch_counts: array[int]

    @staticmethod
    def create(job_count: int) -> JobColumns:
        unknown, zeros = array("d", [math.nan]) * job_count, array("i", [0]) * job_count
        return JobColumns(unknown[:], unknown[:], unknown, zeros[:], zeros)


class RunResult(NamedTuple):
    settings: RunSettings
    jobs: JobColumns
    skipped: Counter[str]  # by the cause
    capacities: dict[str, float]  # by resource type
    series: Series  # of `UsageMeter.levels` and the queue's length
    warnings: list[str]
