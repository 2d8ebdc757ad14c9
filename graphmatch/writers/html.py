"""Jobs and refusals as rows, and as HTML for notebooks."""

from collections.abc import Iterable
from dataclasses import replace

from graphmatch.formats import hostlists
from graphmatch.formats.cells import format_times
from graphmatch.formats.rows import Rows
from graphmatch.model.jobs import Hold, Job
from graphmatch.model.refusals import NoMatch
from graphmatch.model.resources import get_base_name, get_parent_path
from graphmatch.model.sorting import get_natural_sort_key
from graphmatch.model.units import round_amount
from graphmatch.writers.html_elements import MAX_ROWS, render_container, render_table, render_text
from graphmatch.writers.summaries import format_time_span

_JOB_COLUMNS = ("id", "state", "kind", "owner", "parent", "start", "end", "released")
_HOLD_COLUMNS = ("job", "path", "type", "amount", "exclusive", "start", "end")
_MAX_LINE_LENGTH = 1000


def job_rows(jobs: Iterable[Job]) -> Rows:
    """Return one row for each job in `jobs`."""
    rows = ({name: getattr(job, name) for name in _JOB_COLUMNS} for job in jobs)
    return Rows(rows, _JOB_COLUMNS)


def tabulate_holds(job: Job) -> Rows:
    """Return one row for each hold of `job`."""
    cells = ((job.id, *hold[:4], *(hold.during or (job.start, job.end))) for hold in job.holds)
    return Rows((dict(zip(_HOLD_COLUMNS, row, strict=True)) for row in cells), _HOLD_COLUMNS)


def render_html(value: Job | NoMatch | Rows) -> str:
    if isinstance(value, Rows):
        cells = (format_times(value.columns, map(row.get, value.columns)) for row in value)
        return render_table(value.columns, cells, len(value))
    return _render_job(value) if isinstance(value, Job) else _render_refusal(value)


def _render_job(job: Job) -> str:
    """Render `job` as a table of its holds, grouped by parent path, type, mode and phase."""
    groups: dict[tuple[str, str, str, str], list[Hold]] = {}
    for hold in job.holds:
        mode = "owned" if hold.exclusive else "shared"
        phase = format_time_span(*hold.during) if hold.during else ""
        key = (get_parent_path(hold.path) or "/", hold.type, mode, phase)
        groups.setdefault(key, []).append(hold)
    columns = ["in", "type", "names", "amount", "mode", *["phase"] * any(key[3] for key in groups)]
    lines = (
        [key[0], key[1], _format_names(groups[key]), _sum_amounts(groups[key]), *key[2:]][
            : len(columns)
        ]
        for key in sorted(groups, key=lambda key: get_natural_sort_key(key[0]))
    )
    task_count = sum(len(slot.tasks) for slot in job.slots)
    details = [job.state, format_time_span(job.start, job.end)]
    details += [f"{task_count:,} task{'s' * (task_count > 1)}"] * bool(task_count)
    details += [f"owner {job.owner}"] * bool(job.owner)
    details += [f"within {job.parent}"] * bool(job.parent)
    title = render_text(f"{job.kind.capitalize()} {job.id}")
    heading = f"<p><b>{title}</b>: {render_text(', '.join(details), _MAX_LINE_LENGTH)}</p>"
    return render_container(heading, render_table(columns, lines, len(groups)))


def _render_refusal(refusal: NoMatch) -> str:
    """Render the reason of `refusal`, and a bar for the count remaining after each condition."""
    shortfall = refusal.shortfall
    summary, *detail_lines = str(replace(shortfall, funnel=())).split("\n")[:MAX_ROWS]
    steps = shortfall.funnel[:MAX_ROWS]
    max_remaining = max((remaining for _, remaining in steps), default=0) or 1
    bars = "".join(
        f"<tr><td>{remaining:.15g}</td>"
        f'<td><meter value="{remaining / max_remaining:.3f}"></meter></td>'
        f'<td style="text-align:left">{render_text(condition)}</td></tr>'
        for condition, remaining in steps
    )
    return render_container(
        f"<p><b>Refused: {render_text(refusal.reason)}.</b> ",
        f"{render_text(summary, _MAX_LINE_LENGTH)}</p>",
        f"<table>{bars}</table>" if bars else "",
        *(f"<p>{render_text(line.strip(), _MAX_LINE_LENGTH)}</p>" for line in detail_lines),
    )


def _format_names(holds: list[Hold]) -> str:
    return hostlists.compress_hostlist(
        sorted({get_base_name(hold.path) for hold in holds}, key=get_natural_sort_key)
    )


def _sum_amounts(holds: list[Hold]) -> float:
    return round_amount(sum(hold.amount for hold in holds))
