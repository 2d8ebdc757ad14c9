"""The named queries in cypher/cookbook. Each file's opening comment describes it:

// What it answers.
// $name: type = default. What the parameter means.

A default of `null` makes a parameter optional. `$now` needs no line: it is always given.
"""

import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from graphmatch.config import DATA_DIRECTORY
from graphmatch.formats import times
from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError, format_suggestion

_PARAMETER = re.compile(r"// \$(\w+): (\w+)(?: = (\S+))?\. (.+)")


class QueryParameter(NamedTuple):
    name: str
    type: str  # string, integer, number, time, duration, job, type or resources
    description: str
    default: str | None  # in its command-line form
    required: bool

    def convert_value(self, value: Any, now: float) -> Any:
        """Return `value` in the declared type. A string, as from a command line, is parsed."""
        if self.type == "time":
            return times.parse_timestamp(value, now)
        if self.type == "duration":
            return times.parse_offset(value)
        if self.type in ("integer", "number"):
            return self._parse_number(value)
        if self.type == "resources" and isinstance(value, list | tuple):
            return value
        if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
            raise InputError(f"expected a name, not {describe_value(value)}.")
        return str(value)

    def _parse_number(self, value: Any) -> float:
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except TypeError, ValueError, OverflowError:
            number = math.nan
        if not 0 <= number < 2**53 or (self.type == "integer" and number % 1):
            expected = "a whole number" if self.type == "integer" else "a number"
            raise InputError(f"expected {expected} of 0 or more, not {describe_value(value)}.")
        return number if number % 1 else int(number)


class NamedQuery(NamedTuple):
    name: str
    summary: str
    parameters: Mapping[str, QueryParameter]
    text: str

    def bind_arguments(self, arguments: Mapping[str, Any], now: float) -> dict[str, Any]:
        """Return each parameter's value from `arguments` or its default, in its declared type."""
        for name in arguments:
            if name not in self.parameters:
                parameter_list = f" It takes {', '.join(self.parameters) or 'none'}."
                suggestion = format_suggestion(name, self.parameters) or parameter_list
                raise InputError(
                    f"{self.name} has no parameter {describe_value(name)}.{suggestion}"
                )
        values = {}
        for name, parameter in self.parameters.items():
            value = parameter.default if arguments.get(name) is None else arguments[name]
            if value is None and parameter.required:
                raise InputError(
                    f'{self.name} needs the parameter "{name}": {parameter.description}'
                )
            try:
                values[name] = None if value is None else parameter.convert_value(value, now)
            except InputError as error:
                raise InputError(f"{self.name}: {name}: {error.message}") from None
        return values

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"parameters": [p._asdict() for p in self.parameters.values()]}


@cache
def load_named_queries() -> Mapping[str, NamedQuery]:
    """Return the cookbook's queries by name, in alphabetical order."""
    files = sorted((DATA_DIRECTORY / "cypher" / "cookbook").glob("*.cypher"))
    queries = (
        _parse_named_query(file.stem.replace("_", "-"), file.read_text(encoding="utf-8"))
        for file in files
    )
    return frozendict({named_query.name: named_query for named_query in queries})


def find_named_query(text: str) -> NamedQuery | None:
    """Return the query named `text`, or None if `text` is not a single word and so is Cypher."""
    word = text.strip()
    if not re.fullmatch(r"[\w.-]+", word):
        return None
    name = word.lower().removesuffix(".cypher").replace("_", "-").replace("license", "licence")
    if name not in load_named_queries():
        suggestion = (
            format_suggestion(name, load_named_queries())
            or f" It has {', '.join(load_named_queries())}."
        )
        raise InputError(f"the cookbook has no query {describe_value(word)}.{suggestion}")
    return load_named_queries()[name]


def _parse_named_query(name: str, text: str) -> NamedQuery:
    parameters = {
        key: QueryParameter(
            key,
            parameter_type,
            description,
            None if default in ("", "null") else default,
            not default,
        )
        for key, parameter_type, default, description in _PARAMETER.findall(text)
    }
    return NamedQuery(name, text.partition("\n")[0].removeprefix("// "), parameters, text)
