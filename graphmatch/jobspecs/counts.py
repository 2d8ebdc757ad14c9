"""Parser for counts and amounts: `4`, `2-8:2`, `4+`, `1,2,4`, `32GB`, or RFC 14's mapping."""

import re
from collections.abc import Mapping
from typing import Literal

from graphmatch.formats import hostlists
from graphmatch.formats.documents import Field, attach_position, describe_value
from graphmatch.jobspecs import limits
from graphmatch.model.counts import Count
from graphmatch.model.errors import InputError
from graphmatch.model.units import round_amount

_OPERATORS: tuple[Literal["+", "*", "^"], ...] = ("+", "*", "^")
_NUMBER = re.compile(r"[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]{1,2})?")
_COUNT_WITH_UNIT = re.compile(r"(.*?[0-9+*^\]]) ?((?![eE][-+]?[0-9])[^\W\d][\w/-]*)")
_RANGE = re.compile(r"([0-9]+)(?:-([0-9]+)|\+)(?::([0-9]+)(?::([+*^]))?)?")
_SET = re.compile(r"[0-9][0-9 -]*,[0-9, -]*")
_MAX_OPERAND = {"+": limits.MAX_AMOUNT, "*": limits.MAX_AMOUNT, "^": 64}


def read_count(field: Field) -> tuple[Count, str | None]:
    """Return the count in `field` and its unit suffix, which is None if absent."""
    value = field.value
    with attach_position(field):
        if isinstance(value, Mapping):
            return _read_range_mapping(field), None
        if isinstance(value, list) and value:
            return _make_count_set([item.read_integer(1) for item in field.read_list()]), None
        if isinstance(value, str) and len(value) <= limits.MAX_WORD_LENGTH:
            match = _COUNT_WITH_UNIT.fullmatch(value.strip())
            count = _parse_count(match[1] if match else value.strip())
            if count:
                return count, match[2] if match else None
        elif type(value) in (int, float):
            return _make_exact_count(value), None
    raise field.make_type_error("a number, a range such as 2-8 or 4+, or an amount such as 32GB")


def _parse_count(text: str) -> Count | None:
    """Parse a number, a range or an idset. Return None if `text` is none of these."""
    text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    if _NUMBER.fullmatch(text):
        return _make_exact_count(int(text) if text.isdigit() else float(text))
    if match := _RANGE.fullmatch(text):
        low, high, operand, operator = match.groups()
        return _make_range(
            int(low), int(high) if high else None, operator or "+", int(operand or 1)
        )
    return _make_count_set(hostlists.expand_ids(text)) if _SET.fullmatch(text) else None


def _read_range_mapping(field: Field) -> Count:
    keys = field.read_mapping(("min", "max", "operator", "operand"))
    operator = keys["operator"].read_choice(_OPERATORS) if "operator" in keys else "+"
    return _make_range(
        keys.get("min", field.get_child("min")).read_integer(1),
        keys["max"].read_integer(1) if "max" in keys else None,
        operator,
        keys["operand"].read_integer(1) if "operand" in keys else 1,
    )


def _make_exact_count(number: float) -> Count:
    if not 1e-9 <= number <= limits.MAX_AMOUNT:
        bounds = f"above 0 and at most {limits.MAX_AMOUNT:.0e}"
        raise InputError(f"a count must be {bounds}, not {describe_value(number)}.")
    return Count.exactly(round_amount(number))


def _make_range(low: int, high: int | None, operator_symbol: str, operand: int) -> Count:
    """Return the validated range from `low` to `high`, which is unbounded if `high` is None."""
    exact_count = _make_exact_count(low)
    if high is not None and _make_exact_count(high).min < low:
        raise InputError(f"the range {low}-{high} runs backwards. Write {high}-{low}.")
    if high == low:
        return exact_count
    operator = _OPERATORS[_OPERATORS.index(operator_symbol)]
    minimum_operand = 1 if operator == "+" else 2
    if not minimum_operand <= operand <= _MAX_OPERAND[operator]:
        bounds = f"from {minimum_operand} to {_MAX_OPERAND[operator]:,}"
        raise InputError(f'the operand of "{operator}" must be {bounds}.')
    if operator == "^" and low < 2:
        raise InputError('a range with "^" must start at 2 or more.')
    return Count(low, high, operator, operand)


def _make_count_set(numbers: list[int]) -> Count:
    """Return a count that allows exactly `numbers`: a plain range if they are contiguous."""
    limits.add_usage("listed names and numbers", len(numbers))
    values = sorted(set(numbers))
    full_range = _make_range(values[0], values[-1], "+", 1)
    has_gaps = len(values) <= values[-1] - values[0]
    return Count(values[0], values[-1], values=tuple(values)) if has_gaps else full_range
