"""Formats a value of a query result as a table cell."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphmatch.formats.json_codec import encode_json
from graphmatch.model.refusals import format_timestamp

_TIME_COLUMNS = frozenset({"start", "end", "released", "expires", "submitted"})
_FIRST_DATE = 365 * 86400  # an earlier time is simulated, and stays a number

# A spreadsheet evaluates formulas, and converts text that looks like a number, a date or
# a boolean. Text that begins with a letter or a slash can only be one of the last two.
_MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
_AUTO_CONVERTED_TEXT = re.compile(
    rf"true|false|({_MONTHS})[-/., ]*[0-9][-/.,:0-9 ]*", re.IGNORECASE
)


def is_resource(value: object) -> bool:
    return isinstance(value, Mapping) and value.keys() >= {"path", "name", "type"}


def is_job(value: object) -> bool:
    return isinstance(value, Mapping) and value.keys() >= {"id", "state", "start"}


def abbreviate_value(value: Any) -> Any:
    """Return `value` with each resource replaced by its path, and each job by its id."""
    if is_resource(value):
        return value["path"]
    if is_job(value):
        return value["id"]
    return [abbreviate_value(item) for item in value] if isinstance(value, list) else value


def format_cell(value: Any) -> str:
    """Return `value` as text. The caller must escape control characters and markup."""
    value = abbreviate_value(value)
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return encode_json(value).decode()


def format_times(columns: Sequence[str], row: Iterable[Any]) -> list[Any]:
    """Return `row` with dates in place of the timestamps in the columns that are named as times."""
    return [
        format_timestamp(value)
        if column.rpartition(".")[2] in _TIME_COLUMNS
        and type(value) in (int, float)
        and value > _FIRST_DATE
        else value
        for column, value in zip(columns, row, strict=True)
    ]


def format_spreadsheet_cell(value: Any) -> str:
    """Format `value`, with a leading apostrophe if a spreadsheet would evaluate or convert it."""
    text = format_cell(value)
    if not text or isinstance(value, int | float):
        return text
    is_safe = (text[0].isalpha() or text[0] in "/[{") and not _AUTO_CONVERTED_TEXT.fullmatch(
        text.strip()
    )
    return text if is_safe else f"'{text}"


def format_parameter_line(parameters: Mapping[str, Any]) -> str:
    """Return the `:param` command that sets `parameters` in cypher-shell or Neo4j Browser."""
    values = (f"{name}: {encode_json(value).decode()}" for name, value in parameters.items())
    return f":param {{{', '.join(values)}}};"
