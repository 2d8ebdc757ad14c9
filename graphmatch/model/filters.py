"""Conditions on a resource's name and properties."""

import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

lazy import re2

from graphmatch.model.errors import InputError, Position, format_suggestion

Value = str | int | float | bool
Operator = Literal["=", "<", "<=", ">", ">=", "=~", "in", "has"]

_REFERENCE_RULE = (
    'Only a request compares wants: with = or !=, in the "where" of one of them, not under "or".'
)
_ORDERING_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Reference(NamedTuple):
    """An unquoted value of the form `label.key`. It is text unless `find_reference` returns it."""

    label: str
    key: str
    position: Position | None


@dataclass(frozen=True, slots=True)
class PropertyComparison:
    """Compares the property `key` of a want with `other_key` of the want that has `label`."""

    key: str
    is_equal: bool
    label: str
    other_key: str
    position: Position | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Comparison:
    """A predicate on the property `key`: false if that is missing or of another value kind.

    `a != b` is `Not(a = b)`. `in` takes a frozenset. `has` takes no value, and is true if the
    property exists and is not false. A list property matches if one of its items does.
    """

    key: str
    operator: Operator
    value: Value | frozenset[Value] = True
    reference: Reference | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class And:
    terms: tuple[Filter, ...]


@dataclass(frozen=True, slots=True)
class Or:
    terms: tuple[Filter, ...]


@dataclass(frozen=True, slots=True)
class Not:
    term: Filter


Filter = Comparison | And | Or | Not


def combine_filters(*filters: Filter | None) -> Filter | None:
    """Return the conjunction of the `filters` that are not None, or None if all are."""
    terms = tuple(term for term in filters if term is not None)
    return And(terms) if len(terms) > 1 else next(iter(terms), None)


def iter_comparisons(condition: Filter | None) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    elif isinstance(condition, Not):
        yield from iter_comparisons(condition.term)
    elif condition is not None:
        for term in condition.terms:
            yield from iter_comparisons(term)


def map_comparisons(condition: Filter, convert: Callable[[Comparison], Comparison]) -> Filter:
    """Return `condition` with `convert` applied to every comparison."""
    if isinstance(condition, Comparison):
        return convert(condition)
    if isinstance(condition, Not):
        return Not(map_comparisons(condition.term, convert))
    return type(condition)(tuple(map_comparisons(term, convert) for term in condition.terms))


def find_reference(comparison: Comparison, labels: Collection[str | None]) -> Reference | None:
    """Return the reference of `comparison` if it has one of `labels`, or the property of its key.

    The second case, as in `numa = x.numa`, is a reference with a mistaken label.
    """
    reference = comparison.reference
    is_reference = reference and (
        reference.label in labels or reference.key == comparison.key.rpartition(".")[2]
    )
    return reference if is_reference else None


def reject_references(condition: Filter | None, labels: Collection[str | None] = ()) -> None:
    """Raise `InputError` if `condition` has a reference, which would be compared as text."""
    for comparison in iter_comparisons(condition):
        if reference := find_reference(comparison, labels):
            label, key, position = reference
            rule = _REFERENCE_RULE
            if labels and label not in labels:
                hint = format_suggestion(label, list(filter(None, labels)))
                rule = f'No want has the label "{label}".{hint}'
            raise InputError(
                f'cannot compare with {label}.{key} here. {rule} For text, write "{label}.{key}".',
                position,
            )


def rename_references(condition: Filter | None, new_labels: Mapping[str, str]) -> Filter | None:
    """Return `condition` with the labels of its references replaced by `new_labels`."""

    def rename(comparison: Comparison) -> Comparison:
        if not (reference := comparison.reference):
            return comparison
        label, dot, key = comparison.key.partition(".")
        return replace(
            comparison,
            key=(new_labels.get(label, label) if dot else label) + dot + key,
            reference=reference._replace(label=new_labels.get(reference.label, reference.label)),
        )

    return map_comparisons(condition, rename) if condition and new_labels else condition


def matches_filter(condition: Filter, properties: Mapping[str, Any]) -> bool:
    """Return whether `properties` satisfy `condition`."""
    if isinstance(condition, Comparison):
        actual = properties.get(condition.key)
        if isinstance(actual, list | tuple):
            return any(_matches_comparison(item, condition) for item in actual)
        return actual is not None and _matches_comparison(actual, condition)
    if isinstance(condition, Not):
        return not matches_filter(condition.term, properties)
    combine = all if isinstance(condition, And) else any
    return combine(matches_filter(term, properties) for term in condition.terms)


def get_value_kind(value: object) -> str:
    if isinstance(value, bool):
        return "boolean"
    return "number" if isinstance(value, int | float) else "string"


@lru_cache(maxsize=256)
def compile_regex(text: str) -> Callable[[str], object]:
    """Return a function that matches whole strings against `text`, or raise `InputError`.

    RE2 runs in linear time, so no pattern can block the transaction that has the ledger lock.
    """
    options = re2.Options()
    options.log_errors = False
    try:
        fullmatch: Callable[[str], object] = re2.compile(text, options).fullmatch
    except re2.error as error:
        raise InputError(f"bad regular expression: {error.args[0].decode()}") from None
    return fullmatch


def _matches_comparison(actual: Value, condition: Comparison) -> bool:
    expected = condition.value
    if condition.operator == "has":
        return actual is not False
    if isinstance(expected, frozenset):
        # In Python True == 1 and False == 0, so these values also need their kinds compared.
        return actual in expected and (
            actual not in (0, 1)
            or any(
                item == actual and get_value_kind(item) == get_value_kind(actual)
                for item in expected
            )
        )
    if get_value_kind(actual) != get_value_kind(expected):
        return False
    if condition.operator == "=~":
        return compile_regex(str(expected))(str(actual)) is not None
    return bool(_ORDERING_OPERATORS.get(condition.operator, operator.eq)(actual, expected))


def list_conjuncts(condition: Filter | None) -> Sequence[Filter]:
    """Return the terms of `condition` if it is an `And`, or else `condition` itself, if any."""
    if condition is None:
        return ()
    return condition.terms if isinstance(condition, And) else [condition]
