"""Run the Lark parser, and convert its exceptions to InputErrors and its literals to values."""

import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

lazy from lark import Lark, UnexpectedInput

from graphmatch.config import DATA_DIRECTORY
from graphmatch.formats.documents import describe_value, parse_scalar
from graphmatch.jobspecs import limits
from graphmatch.model.errors import InputError, Position

# A Lark tree or token. These are never returned from the jobspecs package.
type Tree = Any

_TERMINAL_DESCRIPTIONS = {
    "NAME": "a name",
    "KEY": "a name",
    "BARE": "a value",
    "COUNT": "a count",
    "OPERATOR": "a comparison such as = or <",
    "TAIL": "a link such as -[has-a]->",
    "HEAD": '"->" or "-"',
    "_AND": '"and"',
    "_OR": '"or"',
    "OPEN": '"("',
    "_CLOSE": '")"',
    "OPEN_BRACE": '"{"',
    "_CLOSE_BRACE": '"}"',
    "_OPEN_LIST": '"["',
    "_CLOSE_LIST": '"]"',
    "_COLON": '":"',
    "_COMMA": '","',
    "_EQUALS": '"="',
    "_SEMICOLON": '";"',
    "_SLASH": '"/"',
}
_SYNTAX_HINTS = {
    "pattern": "A pattern reads like (:Node)-[has-a]->(:Core {count: 2}).",
    "filter": "A filter reads like arch = x86_64 and clock_ghz >= 2.4.",
    "shape": "A shape reads like slot=4/node/core=2.",
}
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|[\\"'/nrt])""")
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t"}


@cache
def _load_parser() -> Lark:
    grammar = (DATA_DIRECTORY / "grammar" / "requests.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=list(_SYNTAX_HINTS))


@dataclass(frozen=True)
class SourceText:
    """Text to parse. `origin` is its file, or its position in the enclosing document."""

    text: str
    origin: Position

    def parse(self, start: str) -> Tree:
        """Return the parse tree for the grammar rule `start`, or raise InputError."""
        limits.add_usage("pattern characters", len(self.text), self.origin)
        parser: Any = _load_parser().parse_interactive(self.text, start)
        depth, token = 0, None
        try:
            for token in parser.iter_parse():
                depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
                if depth > 2 * limits.MAX_DEPTH:
                    raise self.make_error("the brackets are nested too deeply.", token)
            return parser.feed_eof(token)
        except UnexpectedInput as error:
            raise self._make_syntax_error(error, parser.accepts(), start) from None

    def get_position(self, part: Tree) -> Position:
        """Return the position of the first token of `part`, a tree or a token."""
        while not isinstance(part, str):
            part = next(child for child in part.children if child is not None)
        token: Tree = part
        return self._make_position(token.line, token.column)

    def make_error(self, message: str, part: Tree) -> InputError:
        return InputError(message, self.get_position(part))

    def read_word(self, token: Tree) -> str:
        """Return the name in `token`, unquoted if it is a string literal."""
        word = self._unquote_string(token) if token.type == "STRING" else str(token)
        if not word.strip() or len(word) > limits.MAX_WORD_LENGTH:
            raise self.make_error(f"a name has 1 to {limits.MAX_WORD_LENGTH:,} characters.", token)
        return word

    def read_value(self, part: Tree) -> Any:
        """Return the scalar, list or mapping that `part` denotes."""
        if isinstance(part, str):
            token: Tree = part
            return (
                self._unquote_string(token) if token.type == "STRING" else parse_scalar(str(token))
            )
        if part.data == "list":
            return [self.read_value(item) for item in part.children]
        return self.read_entries(part.children[1:])

    def read_entries(self, parts: list[Tree]) -> dict[str, Any]:
        """Read `key: value` and `key=value` entries. `key` and `+key` are true; `-key` is false."""
        entries = {}
        for part in parts:
            first, second = part.children
            is_flag = part.data == "flag"
            key = self.read_word(second if is_flag else first)
            if key in entries:
                raise self.make_error(f"{describe_value(key)} is given twice.", part)
            if is_flag and key[0].isdigit():
                raise self.make_error('a value with a comma needs quotes: count: "2,4".', part)
            entries[key] = first != "-" if is_flag else self.read_value(second)
        return entries

    def split_leading_word(self, braces: Tree | None) -> tuple[str | None, dict[str, Any]]:
        """Return the bare word at the start of `braces`, or None, and the remaining entries."""
        parts = braces.children[1:] if braces else []
        if parts and parts[0].data == "flag" and parts[0].children[0] is None:
            return self.read_word(parts[0].children[1]), self.read_entries(parts[1:])
        return None, self.read_entries(parts)

    def _unquote_string(self, token: Tree) -> str:
        """Decode `token`. Unknown escapes are kept, so a regex needs no doubled backslashes."""
        if token[0] == "`":
            return str(token[1:-1])
        text = _ESCAPE.sub(_decode_escape, token[1:-1])
        try:
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise self.make_error(
                "this string contains an unpaired UTF-16 surrogate.", token
            ) from None

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _offset_in_origin(self) -> int:
        return self.origin.text.find(self.text, max(0, self.origin.column - 1))

    def _make_position(self, line: int, column: int) -> Position:
        """Convert `line` and `column` of `text` to a position in the enclosing document."""
        origin = self.origin
        if not origin.line:
            return Position(str(origin), line, column, self._lines[line - 1])
        # Text that was folded or escaped in its document has no exact column, so use `origin`.
        start = self._offset_in_origin
        return replace(origin, column=start + column) if start >= 0 else origin

    def _make_syntax_error(
        self, error: UnexpectedInput, accepted: set[str], start: str
    ) -> InputError:
        expected = list(
            dict.fromkeys(name for key, name in _TERMINAL_DESCRIPTIONS.items() if key in accepted)
        )
        expected_text = (
            " or ".join(filter(None, (", ".join(expected[:-1]), *expected[-1:]))) or "the end"
        )
        if getattr(getattr(error, "token", None), "type", "") == "$END":
            lines = self.text.rstrip().split("\n")
            problem, position = (
                f"the {start} ends early",
                self._make_position(len(lines), len(lines[-1]) + 1),
            )
        else:
            rest = self.text[error.pos_in_stream :]
            match = re.match(r"\w+|.", rest, re.DOTALL)
            problem = f"unexpected {describe_value(match and match[0])}"
            position = self._make_position(error.line, error.column)
            if rest[0] in "\"'`" and rest[0] not in rest.partition("\n")[0][1:]:
                return InputError("this quote is never closed.", position)
        return InputError(f"{problem}: expected {expected_text}. {_SYNTAX_HINTS[start]}", position)


def _decode_escape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED_CHARACTERS.get(code, code)
