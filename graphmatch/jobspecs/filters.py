"""Build filters from text, from RFC 31 constraints, and from mappings of properties."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, cast

from graphmatch.formats import hostlists
from graphmatch.formats.documents import Field, attach_position, describe_value, normalize_newlines
from graphmatch.jobspecs import limits
from graphmatch.jobspecs.syntax import SourceText, Tree
from graphmatch.model.errors import InputError, Position
from graphmatch.model.filters import (
    And,
    Comparison,
    Filter,
    Not,
    Operator,
    Or,
    Reference,
    compile_regex,
    find_reference,
    map_comparisons,
)
from graphmatch.model.resources import RESERVED_PROPERTIES, to_stored_property

ALWAYS_TRUE = And(())

_OPERATOR_ALIASES = {"==": "="}
_NEGATED_OPERATORS = {"!=": "=", "<>": "=", "!~": "=~", "not in": "in"}
_DOTTED_WORD = re.compile(r"([\w@+-]+)\.([^\W\d][\w.@+-]*)")
_CONSTRAINT_OPERATORS = ("properties", "hostlist", "ranks", "and", "or", "not")


def parse_filter(text: str, origin: Position | None = None) -> Filter:
    """Parse a filter expression. `origin` is the position of `text` in its document."""
    source = SourceText(normalize_newlines(text), origin or Position("filter"))
    with limits.track_usage():
        return build_filter(source.parse("filter"), source)


def read_filter(field: Field) -> Filter | None:
    """Read filter text, an RFC 31 constraint, or a mapping of properties to values.

    Return None if the filter is always true.
    """
    if isinstance(field.value, Mapping) and not set(field.value) & set(_CONSTRAINT_OPERATORS):
        return join_conjuncts(
            *(make_equality_filter(key, value) for key, value in field.read_mapping().items())
        )
    return read_constraint(field)


def read_constraint(field: Field) -> Filter | None:
    """Read filter text or an RFC 31 constraint. Return None if it is always true."""
    if isinstance(field.value, str):
        return join_conjuncts(parse_filter(field.value, field.get_position()))
    return join_conjuncts(_read_rfc31_constraint(field, 1))


def make_equality_filter(key: str, field: Field) -> Filter:
    """Return the filter `key = value`, or `key in value` if `field` holds a list."""
    with attach_position(field):
        term = _make_comparison(key, "in" if isinstance(field.value, list) else "=", field.value)
    # A mapping does not show whether its value had quotes, so only `{KEY: LABEL.KEY}` refers.
    if isinstance(field.value, str) and _DOTTED_WORD.fullmatch(field.value):
        referring_term = replace(term, reference=_read_reference(field.value, field.get_position()))
        return referring_term if find_reference(referring_term, ()) else term
    return term


def make_membership_filter(key: str, text: str) -> Comparison:
    """Return the filter `key in text`. `text` is an idset for "rank", otherwise a hostlist."""
    members = hostlists.expand_ids(text) if key == "rank" else hostlists.expand_hostlist(text)
    limits.add_usage("listed names and numbers", len(members))
    return Comparison(key, "in", frozenset(members))


def join_conjuncts(*terms: Filter | None) -> Filter | None:
    """Return the conjunction of the `terms` that are not None, or None if it is empty."""
    joined = join_filters(And, (term for term in terms if term is not None))
    return None if joined == ALWAYS_TRUE else joined


def join_filters(connective: type[And | Or], terms: Iterable[Filter]) -> Filter:
    """Join `terms` with `connective`, flattened so that redundant parentheses have no effect."""
    flattened: list[Filter] = []
    for term in terms:
        flattened += term.terms if isinstance(term, connective) else [term]
    return flattened[0] if len(flattened) == 1 else connective(tuple(flattened))


def negate_filter(term: Filter) -> Filter:
    return term.term if isinstance(term, Not) else Not(term)


def rename_filter_keys(condition: Filter, map_key: Callable[[str], str]) -> Filter:
    """Return `condition` with `map_key` applied to the key of every comparison."""
    return map_comparisons(condition, lambda term: replace(term, key=map_key(term.key)))


def build_filter(tree: Tree, source: SourceText) -> Filter:
    """Convert the parse `tree` of a filter expression in `source` to a Filter."""
    if tree.data == "comparison":
        return _build_comparison(tree, source)
    if tree.data in ("negation", "group"):
        *negations, inner = tree.children
        term = build_filter(inner, source)
        return negate_filter(term) if tree.data == "negation" and len(negations) % 2 else term
    terms = (build_filter(child, source) for child in tree.children)
    return join_filters(Or if tree.data == "filter" else And, terms)


def _build_comparison(tree: Tree, source: SourceText) -> Filter:
    name, operator_token, operand = tree.children
    key = source.read_word(name)
    if operator_token is None:
        constants: dict[str, Filter] = {"true": ALWAYS_TRUE, "false": Not(ALWAYS_TRUE)}
        return constants.get(name.lower(), Comparison(key, "has"))
    operator = " ".join(operator_token.lower().split())
    value = source.read_value(operand)
    is_bare_text = isinstance(value, str) and operand.type == "BARE"
    if operator in ("<", "<=", ">", ">=") and is_bare_text and re.match(r"[-+.]?\d", value):
        advice = "Write a plain number, or put it in quotes to compare text."
        raise source.make_error(f"{describe_value(value)} is not a number. {advice}", operand)
    try:
        term = _make_comparison(
            key, (_OPERATOR_ALIASES | _NEGATED_OPERATORS).get(operator, operator), value
        )
    except InputError as error:
        raise source.make_error(error.message, operator_token) from None
    tokens: list[Tree] = [operand] if isinstance(operand, str) else operand.children
    for token in tokens:
        if token.type == "BARE" and _DOTTED_WORD.fullmatch(token):
            term = replace(term, reference=_read_reference(token, source.get_position(token)))
            break
    return Not(term) if operator in _NEGATED_OPERATORS else term


def _read_reference(word: str, position: Position) -> Reference:
    label, _, key = word.partition(".")
    return Reference(label, key.lower() if key.lower() in RESERVED_PROPERTIES else key, position)


def _make_comparison(key: str, operator: str, value: Any) -> Comparison:
    """Return a validated comparison. For "in", a scalar `value` is a hostlist or an idset."""
    variable, dot, property_name = key.rpartition(".")
    if property_name.lower() in RESERVED_PROPERTIES:
        property_name = property_name.lower()
        key = variable + dot + property_name
    if operator == "in" and type(value) in (str, int):
        return Comparison(key, "in", make_membership_filter(property_name, str(value)).value)
    values = value if operator == "in" and isinstance(value, list) else [value]
    for item in values:
        if not isinstance(item, str | int | float):
            raise InputError(
                f"{describe_value(key)} cannot be compared with {describe_value(item)}."
            )
    if operator == "=~":
        value = str(value)
        compile_regex(value)
    return Comparison(
        key, cast(Operator, operator), frozenset(values) if operator == "in" else value
    )


def _read_rfc31_constraint(field: Field, depth: int) -> Filter:
    with attach_position(field):
        limits.check_limit(depth, limits.MAX_DEPTH, "levels of constraints")
    terms: list[Filter] = []
    for operator, operands in sorted(field.read_mapping(_CONSTRAINT_OPERATORS).items()):
        items = operands.read_list(or_one=True)
        if operator == "properties":
            terms += map(_read_property, items)
        elif operator in ("hostlist", "ranks"):
            with attach_position(operands):
                texts = [item.read_string() for item in items]
                if operator == "ranks":
                    texts = [text.strip("[] ") for text in texts]
                terms.append(
                    make_membership_filter(
                        "rank" if operator == "ranks" else "name", ",".join(texts)
                    )
                )
        else:
            inner = [_read_rfc31_constraint(item, depth + 1) for item in items]
            # RFC 31 specifies that an empty "or" matches everything.
            joined = join_filters(Or if operator == "or" and inner else And, inner)
            terms.append(negate_filter(joined) if operator == "not" else joined)
    return join_filters(And, terms)


def _read_property(field: Field) -> Filter:
    word = field.read_string()
    if not word.removeprefix("^").strip():
        raise field.make_type_error("the name of a property")
    term = Comparison(to_stored_property(word.removeprefix("^")), "has")
    return Not(term) if word.startswith("^") else term
