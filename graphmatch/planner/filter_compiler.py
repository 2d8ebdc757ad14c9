"""Compiles filters to Cypher predicates that are equivalent to `model.filters.matches_filter`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphmatch.model.filters import And, Comparison, Filter, Not, Or, compile_regex

_MAX_PREFILTER_TERMS = 8  # for each `And` or `Or`; it bounds Neo4j's planning time


class PropertyExpression(NamedTuple):
    """The Cypher expression for a filter's key."""

    text: str
    is_scalar: bool = False  # never a list, so a direct comparison works and can use an index


type PropertyResolver = Callable[[str], PropertyExpression]


class FilterCompiler:
    """Compiles the filters of one statement, and collects their values in `parameters`."""

    def __init__(self, list_strings: Callable[[str], Sequence[str]] | None = None) -> None:
        """`list_strings`, which only `=~` requires, returns an expression's distinct strings."""
        self.parameters: dict[str, Any] = {}
        self._list_strings = list_strings

    def add_parameter(self, value: Any) -> str:
        """Add `value` to `parameters`, and return its placeholder, such as `$p1`."""
        name = f"p{len(self.parameters) + 1}"
        self.parameters[name] = _convert_to_neo4j(value)
        return f"${name}"

    def compile_filter(self, condition: Filter, resolve_property: PropertyResolver) -> str:
        """Return the predicate for `condition`."""
        if isinstance(condition, Comparison):
            return self._compile_comparison(condition, resolve_property(condition.key))
        if isinstance(condition, Not):
            # A missing property or one of another kind compares as null, which must count as false.
            return f"NOT coalesce({self.compile_filter(condition.term, resolve_property)}, false)"
        terms = [self.compile_filter(term, resolve_property) for term in condition.terms]
        separator, identity = (" AND ", "true") if isinstance(condition, And) else (" OR ", "false")
        return f"({separator.join(terms) or identity})"

    def _compile_comparison(self, comparison: Comparison, expression: PropertyExpression) -> str:
        if comparison.operator == "has":
            predicate = "<> false"
        elif comparison.operator == "=~":
            # Java's regular expressions differ from RE2's, and can take exponential time in the
            # server, so the strings are matched here and passed as a list.
            assert self._list_strings
            fullmatch = compile_regex(str(comparison.value))
            matches = sorted(filter(fullmatch, self._list_strings(expression.text)))
            predicate = f"IN {self.add_parameter(matches)}"
        else:
            predicate = f"{comparison.operator.upper()} {self.add_parameter(comparison.value)}"
        if expression.is_scalar:
            return f"{expression.text} {predicate}"
        return f"any(_v IN [] + {expression.text} WHERE _v {predicate})"


def relax_filter(condition: Filter | None) -> Filter | None:
    """Return a prefilter that accepts everything that `condition` accepts, or None for any value.

    The result has a bounded width, no negation, no `=~` and no integer beyond 64 bits.
    """
    if isinstance(condition, Comparison):
        if condition.operator == "=~":
            return Comparison(condition.key, "has")
        values = condition.value if isinstance(condition.value, frozenset) else [condition.value]
        return None if any(map(_exceeds_int64, values)) else condition
    if not isinstance(condition, And | Or):
        return None
    terms = tuple(filter(None, map(relax_filter, condition.terms[:_MAX_PREFILTER_TERMS])))
    if not terms or (isinstance(condition, Or) and len(terms) < len(condition.terms)):
        return None
    return type(condition)(terms)


def _exceeds_int64(value: object) -> bool:
    return isinstance(value, int) and abs(value) >= 2**63


def _convert_to_neo4j(value: Any) -> Any:
    """Convert a frozenset to a sorted list, and an integer beyond 64 bits to a float."""
    if isinstance(value, frozenset):
        return [_convert_to_neo4j(item) for item in sorted(value, key=str)]
    return float(max(-(10**308), min(value, 10**308))) if _exceeds_int64(value) else value
