"""Rejects Cypher that would do more than read the graph.

A read transaction rejects writes, but runs LOAD CSV, SHOW, TERMINATE and procedures. The query plan
shows these, but it shows a subquery inside an expression only as text, and omits USE. Therefore
both the tokens and the plan are checked.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError, Position

PROCEDURES = (
    "db.labels",
    "db.propertyKeys",
    "db.relationshipTypes",
    "db.schema.nodeTypeProperties",
    "db.schema.relTypeProperties",
    "db.schema.visualization",
)
# A plugin's function always has a namespace. These are the built-in ones that have one too.
_BUILT_IN_FUNCTIONS = re.compile(
    r"(date|time|datetime|localtime|localdatetime)\.(realtime|statement|transaction|truncate)"
    r"|datetime\.fromepoch(millis)?|duration\.(between|indays|inmonths|inseconds)"
    r"|point\.(distance|withinbbox)|vector\.similarity\.(cosine|euclidean)",
    re.IGNORECASE,
)
_FORBIDDEN_OPERATORS = ("LoadCSV", "Show", "Terminate", "Administration", "Transaction")
_TOKEN = re.compile(
    r"""//[^\n\r]*+|/\*.*?(?:\*/|\Z)|("(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?"""
    r"|`(?:[^`]|``)*+`?|\$?\w++|[!-~])",
    re.DOTALL,
)
# Neo4j replaces these before tokenizing, so one could encode a quote or a letter.
_ASCII_ESCAPE = re.compile(r"\\u+00[0-7]", re.IGNORECASE)
_MAX_BRACKET_DEPTH = 64
_READ_ONLY_MESSAGE = "A query only reads the graph"
_BACKTICK_HINT = "If it is a name of your own, put it in backticks."


def check_tokens(text: str) -> None:
    """Raise `InputError`, with a position, if the query `text` has a forbidden construct."""
    if escape := _ASCII_ESCAPE.search(text):
        message = r"write the character itself in place of this \u escape, or pass a parameter."
        raise InputError(message, get_query_position(text, escape.start()))
    tokens = [token for token in _TOKEN.finditer(text) if token[1]]
    if not tokens:
        raise InputError("the query is empty.")
    for index, message in _iter_errors([token[1] for token in tokens], is_source=True):
        raise InputError(message, get_query_position(text, tokens[index].start()))


def check_plan(query_type: str | None, plan: Mapping[str, Any] | None) -> None:
    """Raise `InputError` unless `query_type` and every operator of `plan` are read-only."""
    if query_type != "r" or not plan:
        raise InputError(
            f"{_READ_ONLY_MESSAGE}, and this one would change or administer the database."
        )
    pending = [plan]
    while pending:
        step = pending.pop()
        pending += step.get("children", ())
        operator = step["operatorType"].partition("@")[0]
        details = step.get("args", {}).get("Details") or ""
        is_forbidden_call = (
            operator == "ProcedureCall" and details.partition("(")[0] not in PROCEDURES
        )
        if is_forbidden_call or operator.startswith(_FORBIDDEN_OPERATORS):
            raise InputError(f"{_READ_ONLY_MESSAGE}, and this one needs {operator}.")
        for _, message in _iter_errors([w for w in _TOKEN.findall(details) if w], is_source=False):
            raise InputError(message)


def get_query_position(text: str, offset: int) -> Position:
    """Return the line and column of the character `offset` in the query `text`."""
    offset = max(0, min(offset, len(text.rstrip())))
    start = text.rfind("\n", 0, offset) + 1
    line = text[start:].partition("\n")[0]
    return Position("query", text.count("\n", 0, offset) + 1, offset - start + 1, line)


def _iter_errors(tokens: list[str], is_source: bool) -> Iterator[tuple[int, str]]:
    """Yield the token index and error message of each forbidden construct in `tokens`.

    `is_source` is false for the text of a plan, which lacks the backticks that distinguish a name
    from a keyword, so fewer checks apply.
    """
    words = [*(token.upper() for token in tokens), "", "", "", ""]
    first_index = 2 if words[:2] == ["CYPHER", "5"] and words[3] != "=" else 0
    if is_source and words[first_index] in ("CYPHER", "EXPLAIN", "PROFILE"):
        yield (
            first_index,
            f"a query runs as plain Cypher 5. For {words[first_index]}, use cypher-shell.",
        )
    if is_source and words[first_index] in ("SHOW", "TERMINATE"):
        yield first_index, f"{_READ_ONLY_MESSAGE}: {words[first_index]} is administration."
    depth = 0
    for index, word in enumerate(words):
        depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
        if (
            is_source and depth > _MAX_BRACKET_DEPTH
        ):  # Neo4j's parser can stall, and cannot be stopped
            yield index, f"the brackets are nested more than {_MAX_BRACKET_DEPTH} deep."
        if not _is_name(word) or words[index - 1] == ".":
            if is_source and word == "\\":
                yield index, "a backslash belongs inside a string."
            continue
        name, end = _read_dotted_name(tokens, index)
        next_word = words[index + 1]
        if (word, next_word) == ("LOAD", "CSV"):
            yield index, f"{_READ_ONLY_MESSAGE}: LOAD CSV would read a file or the network."
        elif is_source and word == "USE" and (_is_name(next_word) or next_word == "("):
            yield (
                index,
                f"{_READ_ONLY_MESSAGE}: USE would choose another database. {_BACKTICK_HINT}",
            )
        elif is_source and word == "CALL" and _is_name(next_word):
            if (procedure := _read_dotted_name(tokens, index + 1)[0]) not in PROCEDURES:
                allowed = f"These are: {', '.join(PROCEDURES)}."
                yield (
                    index + 1,
                    f"the procedure {describe_value(procedure)} is not allowed. {allowed}",
                )
        elif "." in name and words[end] == "(" and not _is_built_in(name):
            yield (
                index,
                f"{_READ_ONLY_MESSAGE}: {describe_value(name)} is not one of Cypher's functions.",
            )


def _is_built_in(name: str) -> bool:
    return name in PROCEDURES or _BUILT_IN_FUNCTIONS.fullmatch(name) is not None


def _is_name(token: str) -> bool:
    return token[:1].isalpha() or token[:1] in ("_", "`")


def _read_dotted_name(tokens: list[str], start: int) -> tuple[str, int]:
    """Return the dotted name at `tokens[start]`, and the index of the token after it."""
    end = start + 1
    while end + 1 < len(tokens) and tokens[end] == ".":
        end += 2
    return "".join(token.strip("`") for token in tokens[start:end]), end
