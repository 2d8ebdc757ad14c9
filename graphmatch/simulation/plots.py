"""The report's plots, as Plotly figures. Their size does not depend on the number of jobs."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from html import escape
from itertools import cycle
from typing import Any, NamedTuple

from graphmatch.simulation.metrics import get_percentile, list_started_indexes
from graphmatch.simulation.runs import QUEUE_LENGTH, RunResult
from graphmatch.simulation.trace import Trace
from graphmatch.simulation.usage import BUSY_NODE_WATTS, STRANDED_GPUS

# The palette of Okabe and Ito, which people with a color vision deficiency can tell apart.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_RECORDED_COLOR = "#8a8f98"
_DURATION_TICKS = frozendict(
    {1: "≤ 1 s", 10: "10 s", 60: "1 min", 600: "10 min", 3600: "1 h", 21600: "6 h"}
    | {86400: "1 d", 604800: "7 d", 2592000: "30 d"}
)
_DURATION_AXIS = frozendict(
    type="log", tickvals=list(_DURATION_TICKS), ticktext=list(_DURATION_TICKS.values())
)
_FIRST_TIMESTAMP = 10**8 * 3  # a trace that begins later has dates, not seconds from its start


class Plot(NamedTuple):
    title: str
    caption: str
    data: list[dict[str, Any]]
    layout: dict[str, Any]
    is_wide: bool = False


class PlotBuilder:
    def __init__(self, trace: Trace, results: Sequence[RunResult]) -> None:
        self._trace, self._results = trace, results
        self.colors = [color for color, _ in zip(cycle(_COLORS), results, strict=False)]
        # Each line is drawn over a wider one, so that runs with equal values all stay visible.
        self._widths = [1.3 + 1.2 * min(rank, 3) for rank in reversed(range(len(results)))]
        self._has_dates = trace.submit_times[0] > _FIRST_TIMESTAMP

    def iter_plots(self, resource_types: Sequence[str]) -> Iterator[Plot]:
        yield self._plot_wait_distribution()
        yield self._plot_waits_by_size()
        yield self._plot_level(QUEUE_LENGTH, "Waiting jobs", "jobs")
        for name in resource_types:
            yield self._plot_level(name, f"Utilisation of {name}", None)
        for name, title, unit, caption in (
            (
                STRANDED_GPUS,
                "Stranded GPUs",
                "GPUs",
                "Free, on a node with no free core or memory.",
            ),
            (BUSY_NODE_WATTS, "Power of busy nodes", "W", "The sum of their property watts."),
        ):
            if any(result.series.means.get(name) for result in self._results):
                yield self._plot_level(name, title, unit)._replace(caption=caption)

    def _iter_waits(self) -> Iterator[tuple[str, str, list[float], list[int]]]:
        """Yield the name, color, waits and node counts of the record and of each run."""
        waits, node_counts = self._trace.waits, self._results[0].jobs.node_counts
        indexes = [i for i in list_started_indexes(self._results[0]) if not math.isnan(waits[i])]
        if indexes:
            recorded = [waits[i] for i in indexes], [node_counts[i] for i in indexes]
            yield "recorded", _RECORDED_COLOR, *recorded
        for result, color in zip(self._results, self.colors, strict=True):
            jobs, indexes = result.jobs, list_started_indexes(result)
            yield (
                _escape_label(result.settings.name),
                color,
                [jobs.start_times[i] - jobs.submit_times[i] for i in indexes],
                [jobs.node_counts[i] for i in indexes],
            )

    def _plot_wait_distribution(self) -> Plot:
        percents, data = [step / 4 for step in range(401)], []
        widths = dict(zip(self.colors, self._widths, strict=True))
        for name, color, waits, _ in self._iter_waits():
            waits.sort()
            quantiles = [max(1, get_percentile(waits, percent) or 0) for percent in percents]
            line = {"color": color, "width": widths.get(color, 1.3), "shape": "hv"}
            data.append({"name": name, "x": quantiles * bool(waits), "y": percents, "line": line})
        layout = {
            "xaxis": {"title": {"text": "wait"}, **_DURATION_AXIS},
            "yaxis": {"ticksuffix": "%", "range": [0, 102]},
            "hovermode": "closest",
        }
        return Plot("Waits", "The share of jobs that waited at most this long.", data, layout)

    def _plot_waits_by_size(self) -> Plot:
        data, all_classes = [], set[int]()
        for name, color, waits, node_counts in self._iter_waits():
            totals: dict[int, tuple[float, int]] = {}
            for wait, node_count in zip(waits, node_counts, strict=True):
                size_class = max(0, node_count - 1).bit_length()
                total, count = totals.get(size_class, (0, 0))
                totals[size_class] = total + wait, count + 1
            all_classes.update(totals)
            bars = {
                "x": list(map(_format_size_class, totals)),
                "y": [total / count / 3600 for total, count in totals.values()],
                "customdata": [count for _, count in totals.values()],
                "hovertemplate": "%{y:.3~r} h, %{customdata:,} jobs",
            }
            data.append({"type": "bar", "name": name, "marker": {"color": color}, **bars})
        categories = list(map(_format_size_class, sorted(all_classes)))
        layout = {
            "xaxis": {"title": {"text": "nodes"}, "type": "category", "categoryarray": categories},
            "yaxis": {"title": {"text": "hours"}, "rangemode": "nonnegative"},
        }
        return Plot("Waits by size", "The mean wait of the jobs of each size.", data, layout)

    def _plot_level(self, name: str, title: str, unit: str | None) -> Plot:
        """Plot the level `name` over time: in `unit`, or else as a share of the capacity."""
        data = []
        for result, color, width in zip(self._results, self.colors, self._widths, strict=True):
            scale = 1 if unit else result.capacities.get(name)
            if scale and (means := result.series.interval_means.get(name)):
                trace = {
                    "name": _escape_label(result.settings.name),
                    "x": list(map(self._format_time, result.series.times)),
                    "y": [round(mean / scale, 4) for mean in (*means, means[-1])],
                    "line": {"color": color, "width": width, "shape": "hv"},
                }
                data.append(trace)
        y_axis = {"title": {"text": unit}, "rangemode": "tozero"}
        layout = {
            "xaxis": {"title": {"text": "UTC" if self._has_dates else "days"}},
            "yaxis": y_axis if unit else {"tickformat": ".0%", "range": [0, 1.03]},
        }
        return Plot(title, "", data, layout, is_wide=True)

    def _format_time(self, time: float) -> float | str:
        if self._has_dates:
            return datetime.fromtimestamp(min(time, 2.5e11), UTC).strftime("%Y-%m-%d %H:%M:%S")
        return round(time / 86400, 6)


def _format_size_class(size_class: int) -> str:
    """Return the node counts of a class: 1, 2, 3–4, 5–8 and so on."""
    return str(2**size_class) if size_class < 2 else f"{2 ** (size_class - 1) + 1}–{2**size_class}"


def _escape_label(text: str) -> str:
    """Return `text` such that Plotly, which reads some HTML in labels, shows it as it is."""
    return escape(text, quote=False)
