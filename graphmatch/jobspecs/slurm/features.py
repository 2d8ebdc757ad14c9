"""Translate Slurm feature expressions (`--constraint`, `--prefer`) into filter text."""

import re
from collections.abc import Collection
from typing import NamedTuple

from graphmatch.formats import slurm_values
from graphmatch.formats.documents import describe_value, format_unknown_word
from graphmatch.model.errors import InputError
from graphmatch.model.resources import RESERVED_PROPERTIES

_MAX_LENGTH = 2000
_TOKEN = re.compile(r"[&|,()\[\]]|[^&|,()\[\]\s]+")
_OPERATORS = {"&": "and", ",": "and", "|": "or"}


def quote_string(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


class FeatureChoice(NamedTuple):
    """A filter for all nodes ("" for none), and (node count, filter) pairs for some of them."""

    condition: str = ""
    counted_conditions: tuple[tuple[int, str], ...] = ()


def translate_features(known_features: Collection[str], text: str) -> list[FeatureChoice]:
    """Return each choice in the square brackets of `text`, or one if it has none.

    All nodes of a job must satisfy the same choice. An empty `known_features` allows any feature.
    """
    if len(text) > _MAX_LENGTH or text.count("(") > 30:
        raise InputError(f"it may have at most {_MAX_LENGTH:,} characters and 30 brackets.")
    match = re.fullmatch(r"([^\[\]]*)\[([^\[\]]*)\]([^\[\]]*)", text)
    if "*" in text:
        return [_translate_counts("".join(match.groups()) if match else text, text, known_features)]
    if not text.strip():
        return []
    expressions = [text]
    if match:
        before, inside, after = match.groups()
        expressions = [f"{before}({choice}){after}" for choice in _split_operands(inside, "|")]
    return [
        FeatureChoice(_translate_expression(expression, text, known_features))
        for expression in expressions
    ]


def _split_operands(text: str, operators: str) -> list[str]:
    """Split `text` at each of `operators` that is outside parentheses."""
    operands, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character in operators and not depth:
            operands.append("")
        else:
            operands[-1] += character
    return operands


def _translate_counts(
    text: str, original_text: str, known_features: Collection[str]
) -> FeatureChoice:
    """Translate a conjunction such as `a*2&(b|c)*1&d`. An operand without a count is for all."""
    if _split_operands(text, "|")[1:]:
        raise InputError('features with counts can be joined only by "&".')
    conditions, counted_conditions = [], []
    for operand in _split_operands(text, "&,"):
        expression, star, count = operand.partition("*")
        condition = _translate_expression(expression, original_text, known_features)
        if star:
            counted_conditions.append((slurm_values.parse_count(count), condition))
        else:
            conditions.append(condition)
    return FeatureChoice(" and ".join(conditions), tuple(counted_conditions))


def _translate_expression(text: str, original_text: str, known_features: Collection[str]) -> str:
    """Return `text`, which has no square brackets, as a filter. Errors quote `original_text`."""
    syntax_error = InputError(
        f'{describe_value(original_text)} is not features joined by "&" and "|".'
    )
    tokens = _TOKEN.findall(text)[::-1]

    def parse_term() -> str:
        token = tokens.pop() if tokens else ")"
        if token == "(":
            inner = parse_chain()
            if not tokens or tokens.pop() != ")":
                raise syntax_error
            return inner
        if token in "&|,)[]":
            raise syntax_error
        name = token.removeprefix("!")
        if not name or name.lower() in RESERVED_PROPERTIES:
            raise InputError(f"{describe_value(name)} cannot be a feature: that name is taken.")
        if known_features and name not in known_features:
            raise InputError(format_unknown_word("feature", name, known_features))
        return "not " * (name != token) + quote_string(name)

    def parse_chain() -> str:
        """Parse operators from left to right, as Slurm does: `a|b&c` is `(a|b)&c`."""
        expression, previous_operator = parse_term(), ""
        while tokens and tokens[-1] in _OPERATORS:
            operator = _OPERATORS[tokens.pop()]
            expression = (
                f"({expression})" if (previous_operator, operator) == ("or", "and") else expression
            )
            expression, previous_operator = f"{expression} {operator} {parse_term()}", operator
        return f"({expression})" if previous_operator else expression

    result = parse_chain()
    if tokens:
        raise syntax_error
    return result
