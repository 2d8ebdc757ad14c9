"""The comparison table: a row for each metric, and a column for the record and for each run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

type Metrics = Mapping[str, Any]


def format_duration(seconds: float) -> str:
    """Format `seconds` in the largest unit of which it has at least two."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if abs(seconds) >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f}".removesuffix(".0") + " s"


_format_integer, _format_decimal = "{:,}".format, "{:,.2f}".format
# The key, the label and the formatter of each row. `utilization` stands for a row per type.
_ROWS: Sequence[tuple[str, str, Callable[[Any], str]]] = (
    ("jobs", "Jobs", _format_integer),
    ("mean_wait", "Mean wait", format_duration),
    ("median_wait", "Median wait", format_duration),
    ("p95_wait", "95th percentile of waits", format_duration),
    ("max_wait", "Longest wait", format_duration),
    ("mean_bounded_slowdown", "Mean bounded slowdown", _format_decimal),
    ("mean_lateness", "Mean lateness", format_duration),
    ("max_lateness", "Greatest lateness", format_duration),
    ("makespan", "Makespan", format_duration),
    ("utilization", "Utilisation of", "{:.1%}".format),
    ("stranded_gpus", "Stranded GPUs, mean", _format_decimal),
    ("mean_watts", "Power of busy nodes, mean", lambda watts: f"{watts / 1000:,.1f} kW"),
    ("mean_switches", "Switches per multi-node job", _format_decimal),
    ("predicted_jobs", "Jobs with a predicted start", _format_integer),
    ("mean_absolute_prediction_error", "Mean error of the prediction", format_duration),
)


def build_comparison_table(runs: Sequence[Metrics]) -> list[list[str]]:
    """Return the header and the rows as text. The record is that of the run with the most jobs."""
    recorded = max((run["recorded"] for run in runs), key=lambda metrics: metrics["jobs"])
    columns = [{"name": "recorded", **recorded}] * bool(recorded["jobs"]) + list(runs)
    table = [["", *(column["name"] for column in columns)]]
    for key, label, format_value in _ROWS:
        rows = {label: [column.get(key) for column in columns]}
        if key == "utilization":
            rows = {
                f"{label} {name}": [column.get(key, {}).get(name) for column in columns]
                for name in list_used_types(runs)
            }
        table += [
            [row_label, *("" if value is None else format_value(value) for value in values)]
            for row_label, values in rows.items()
            if any(value is not None for value in values)
        ]
    return table


def list_used_types(runs: Sequence[Metrics]) -> list[str]:
    """Return the resource types that a job used in any of `runs`."""
    shares = (item for run in runs for item in run["utilization"].items())
    return list({name: None for name, share in shares if share})
