"""Renders a replay as one HTML page that needs no other file and no network."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from plotly.io import to_html
from plotly.offline import get_plotlyjs

from graphmatch.simulation.plots import Plot, PlotBuilder
from graphmatch.simulation.runs import RunResult
from graphmatch.simulation.tables import Metrics, build_comparison_table, list_used_types
from graphmatch.simulation.trace import Trace

_AXIS_STYLE = frozendict(gridcolor="#e8eaed", zerolinecolor="#c4c8cf", automargin=True)
# The default buttons include one that uploads the figure to Plotly's service.
_CONFIG = frozendict(
    displaylogo=False, responsive=True, modeBarButtons=[["toImage", "resetScale2d"]]
)
_LAYOUT = frozendict(
    font={"family": "system-ui, sans-serif", "size": 12, "color": "#30343b"},
    margin={"l": 60, "r": 16, "t": 44, "b": 40},
    legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    showlegend=True,
    hovermode="x unified",
    template={
        "data": {"scatter": [{"mode": "lines"}]},
        "layout": {"xaxis": dict(_AXIS_STYLE), "yaxis": dict(_AXIS_STYLE)},
    },
)


def render_report(
    title: str,
    trace: Trace,
    results: Sequence[RunResult],
    runs: Sequence[Metrics],
    notes: Sequence[str],
) -> str:
    builder = PlotBuilder(trace, results)
    plots = builder.iter_plots(list_used_types(runs))
    page = Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    return page.substitute(
        title=escape(title),
        library=get_plotlyjs(),
        runs="".join(map(_render_run, results, builder.colors, strict=True)),
        table=_render_table(build_comparison_table(runs)),
        notes="".join(f"<li>{escape(note)}</li>" for note in notes),
        plots="".join(_render_plot(plot, f"plot{index}") for index, plot in enumerate(plots)),
    )


def _render_run(result: RunResult, color: str) -> str:
    settings = result.settings
    sizes = ", ".join(
        f"{result.capacities[name]:,.0f} {noun}"
        for name, noun in (("node", "nodes"), ("core", "cores"), ("gpu", "GPUs"))
        if name in result.capacities
    )
    details = [f"cluster {settings.cluster_name} ({sizes})", f"backfill {settings.backfill}"]
    details += [f"policy {settings.policy}"] * bool(settings.policy)
    details += [f"quota {settings.quota_name}"] * bool(settings.quota_rules)
    details += ["with feedback"] * settings.feedback
    return (
        f'<li style="border-color:{color}"><b>{escape(settings.name)}</b>'
        f"{escape('; '.join(details))}</li>"
    )


def _render_table(table: Sequence[Sequence[str]]) -> str:
    header, *rows = [list(map(escape, row)) for row in table]
    head = "".join(f'<th scope="col">{cell}</th>' for cell in header)
    body = "".join(
        f'<tr><th scope="row">{label}</th>{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'
        for label, *cells in rows
    )
    return f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"


def _render_plot(plot: Plot, element_id: str) -> str:
    figure: dict[str, Any] = {"data": plot.data, "layout": {**_LAYOUT, **plot.layout}}
    content = to_html(
        figure,
        config=dict(_CONFIG),
        include_plotlyjs=False,
        full_html=False,
        validate=False,
        default_height="250px" if plot.is_wide else "320px",
        div_id=element_id,
    )
    caption = f"<figcaption><h2>{escape(plot.title)}</h2>{escape(plot.caption)}</figcaption>"
    return f'<figure class="{"wide" if plot.is_wide else ""}">{caption}{content}</figure>'
