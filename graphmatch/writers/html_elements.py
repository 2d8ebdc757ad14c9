"""HTML elements for notebooks. Every value is escaped, and the output size is bounded."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from typing import Any

from graphmatch.formats.cells import format_cell

MAX_ROWS = 50
_MAX_COLUMNS = 30
_MAX_CELL_LENGTH = 200


def render_text(value: Any, max_length: int = _MAX_CELL_LENGTH) -> str:
    """Return `value` as escaped text, truncated to `max_length` characters."""
    full_text = format_cell(value)
    truncated = "".join(c if c.isprintable() else " " for c in full_text[:max_length])
    return escape(truncated) + ("…" if len(full_text) > max_length else "")


def render_container(*parts: str) -> str:
    """Wrap the HTML `parts` in a div whose classes stop MathJax from parsing dollar signs."""
    return f'<div class="graphmatch tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def render_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], row_count: int) -> str:
    """Render the first `MAX_ROWS` of `rows`. `row_count` is the total before truncation."""
    head = "".join(_render_cell("th", column) for column in columns[:_MAX_COLUMNS])
    body = "".join(
        f"<tr>{''.join(_render_cell('td', value) for value in row[:_MAX_COLUMNS])}</tr>"
        for row in islice(rows, MAX_ROWS)
    )
    notes = [f"The first {MAX_ROWS} of {row_count:,} rows."] if row_count > MAX_ROWS else []
    notes += ["No rows."] if not row_count else []
    if len(columns) > _MAX_COLUMNS:
        notes.append(f"The first {_MAX_COLUMNS} of {len(columns):,} columns.")
    note = f"<p>{' '.join(notes)}</p>" if notes else ""
    return render_container(
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>", note
    )


def _render_cell(tag: str, value: Any) -> str:
    alignment = "right" if type(value) in (int, float) else "left"
    return f'<{tag} style="text-align:{alignment}">{render_text(value)}</{tag}>'
