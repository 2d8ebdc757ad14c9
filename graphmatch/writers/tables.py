"""Rows as aligned text, without borders so that grep and awk can parse it."""

from collections.abc import Iterable, Sequence

lazy from rich.cells import cell_len

from graphmatch.formats.cells import format_cell, format_times
from graphmatch.writers.text import escape_unprintable, truncate_text

_MAX_CELL_LENGTH = 300
_MAX_COLUMN_WIDTH = 60  # a wider cell shifts the later cells of its row only


def format_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Return a header line and one line per row. Numeric columns are right-aligned."""
    values = [format_times(columns, row) for row in rows]
    texts = [[_format_value(value) for value in row] for row in (columns, *values)]
    aligned = []
    for index in range(len(columns)):
        cells = [row[index] for row in texts]
        widths = [_measure_width(cell) for cell in cells]
        column_width = min(max(widths), _MAX_COLUMN_WIDTH)
        value_types = {type(row[index]) for row in values} - {type(None)}
        is_numeric = bool(value_types) and value_types <= {int, float}
        paddings = (" " * (column_width - width) for width in widths)
        aligned.append(
            [g + c if is_numeric else c + g for c, g in zip(cells, paddings, strict=True)]
        )
    return ["  ".join(row).rstrip() for row in zip(*aligned, strict=True)]


def _format_value(value: object) -> str:
    return escape_unprintable(truncate_text(format_cell(value), _MAX_CELL_LENGTH)) or "-"


def _measure_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return cell_len(text)
