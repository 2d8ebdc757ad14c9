"""Summarizes a run, and the record of the same jobs."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from graphmatch.model.units import round_amount
from graphmatch.simulation.runs import RunResult
from graphmatch.simulation.trace import Trace
from graphmatch.simulation.usage import BUSY_NODE_WATTS, STRANDED_GPUS

SLOWDOWN_BOUND_SECONDS = 10


def summarize_run(trace: Trace, run: RunResult) -> dict[str, Any]:
    """Return the metrics of `run`. Times are in seconds, and what does not apply is None."""
    settings, jobs, means = run.settings, run.jobs, run.series.means
    indexes = list_started_indexes(run)
    waits = [jobs.start_times[i] - jobs.submit_times[i] for i in indexes]
    errors = [
        jobs.start_times[i] - jobs.predicted_starts[i]
        for i in indexes
        if not math.isnan(jobs.predicted_starts[i])
    ]
    spans = [jobs.switch_counts[i] for i in indexes if jobs.node_counts[i] > 1]
    lateness = [jobs.submit_times[i] - trace.submit_times[i] for i in indexes if settings.feedback]
    recorded = [i for i in indexes if not math.isnan(trace.waits[i])]
    return {
        "name": settings.name,
        "cluster": settings.cluster_name,
        "backfill": settings.backfill,
        "policy": settings.policy,
        "quota": settings.quota_name,
        "skipped": dict(run.skipped),
        **_summarize_waits(waits, [trace.run_times[i] for i in indexes]),
        "makespan": round_amount(run.series.times[-1] - run.series.times[0]),
        "utilization": {
            name: max(0, means[name] / capacity)
            for name, capacity in run.capacities.items()
            if capacity
        },
        "stranded_gpus": means.get(STRANDED_GPUS),
        "mean_watts": means.get(BUSY_NODE_WATTS),
        "mean_switches": _compute_mean([count for count in spans if count]),
        "predicted_jobs": len(errors),
        "mean_prediction_error": _compute_mean(errors),
        "mean_absolute_prediction_error": _compute_mean(list(map(abs, errors))),
        "mean_lateness": _compute_mean(lateness),
        "max_lateness": round_amount(max(lateness)) if lateness else None,
        "recorded": _summarize_waits(
            [trace.waits[i] for i in recorded], [trace.run_times[i] for i in recorded]
        ),
    }


def list_started_indexes(run: RunResult) -> list[int]:
    return [index for index, start in enumerate(run.jobs.start_times) if not math.isnan(start)]


def compute_bounded_slowdown(wait: float, run_time: float) -> float:
    return max(1, (wait + run_time) / max(run_time, SLOWDOWN_BOUND_SECONDS))


def get_percentile(sorted_values: Sequence[float], percent: float) -> float | None:
    """Return the nearest-rank percentile, or None if there are no values."""
    rank = max(1, math.ceil(len(sorted_values) * percent / 100))
    return round_amount(sorted_values[rank - 1]) if sorted_values else None


def _summarize_waits(waits: list[float], run_times: Sequence[float]) -> dict[str, Any]:
    """Return the statistics of `waits`, which it sorts."""
    slowdowns = map(compute_bounded_slowdown, waits, run_times, strict=True)
    mean_slowdown = fmean(slowdowns) if waits else None
    waits.sort()
    return {
        "jobs": len(waits),
        "mean_wait": _compute_mean(waits),
        "median_wait": get_percentile(waits, 50),
        "p95_wait": get_percentile(waits, 95),
        "max_wait": get_percentile(waits, 100),
        "mean_bounded_slowdown": mean_slowdown,
    }


def _compute_mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
