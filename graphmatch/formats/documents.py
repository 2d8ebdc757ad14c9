"""Parses YAML and JSON into plain data, with errors that give a position in the input.

YAML scalars are not converted implicitly: keys are always strings, and so are `no`, `010`,
`1:30:00` and dates.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from json import JSONDecodeError
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

lazy import yaml

from graphmatch.formats.files import make_file_error
from graphmatch.formats.json_codec import JSONDepthError, find_duplicate_key, parse_json
from graphmatch.model.errors import InputError, Position, format_suggestion

MAX_BYTES = 2**30
MAX_NESTING = 128
MAX_ALIASED_VALUES = 1_000_000
_MAX_YAML_REPARSE_LENGTH = (
    # Longer JSON is too slow to parse again as YAML, for positions or for lenient syntax.
    4_000_000
)

_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})")
_FLOAT = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]{0,99})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
)
_KEYWORD_VALUES = {"": None, "~": None, "null": None, "true": True, "false": False}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_COMMON_MISTAKES = {
    r" *(?=\t)": "YAML is indented with spaces, not tabs.",
    r" *(?=```)": "this is a Markdown fence. Remove it, and the one at the end.",
    r" *(?=//)": 'JSON has no comments, and those of YAML begin with "#".',
    r"[\w :-]*(?=\xa0)": "this is a no-break space; YAML needs a plain one.",
}

# Maps punctuation to private-use characters, so that YAML ignores it and columns do not shift.
_ESCAPE_TABLE = {ord(mark): 0xF0000 + ord(mark) for mark in "*:#,[]{}"}
_UNESCAPE_TABLE = {escaped: mark for mark, escaped in _ESCAPE_TABLE.items()}


def read_text(path: Path | str, limit: int = MAX_BYTES, errors: str = "strict") -> str:
    """Return the text of the UTF-8 file at `path`, which may have at most `limit` bytes."""
    return decode_text(read_bytes(path, limit), str(path), limit, errors)


def read_bytes(path: Path | str, limit: int = MAX_BYTES) -> bytes:
    """Return the content of the file at `path`, up to one byte beyond `limit`."""
    try:
        with Path(path).open("rb") as file:
            return file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise make_file_error("read", error, str(path)) from None


def decode_text(content: bytes, source: str, limit: int = MAX_BYTES, errors: str = "strict") -> str:
    """Decode at most `limit` bytes of UTF-8 text without NUL characters, or raise `InputError`."""
    if len(content) > limit:
        raise InputError(f"it is too large: the limit is {limit:,} bytes.", Position(source))
    try:
        text = content.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
    else:
        if "\0" not in text:
            return text
        line = text.count("\n", 0, text.index("\0")) + 1
    raise InputError(
        "it is not UTF-8 text, but UTF-16, another encoding or binary data. Save it as UTF-8.",
        Position(source, line),
    )


def strip_bom(text: str) -> str:
    """Return `text` without a leading byte order mark."""
    return text.removeprefix("\ufeff")


def normalize_newlines(text: str) -> str:
    """Return `text` without a byte order mark, and with CRLF and CR replaced by LF."""
    text = strip_bom(text)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def parse_document(
    text: str,
    source: str,
    verbatim: re.Pattern[str] | None = None,
    max_aliased: int = MAX_ALIASED_VALUES,
) -> Field:
    """Parse `text` as JSON or else as YAML. `source` names the input in errors.

    In YAML, matches of `verbatim` are plain text regardless of their punctuation, and aliases may
    expand to at most `max_aliased` values.
    """
    document = SourceDocument(source, normalize_newlines(text))
    try:
        return Field(_parse_json_document(document), document)
    except JSONDepthError as error:
        raise InputError(f"{error.msg}.", Position(source)) from None
    except JSONDecodeError as error:
        position = document.get_position(error.lineno, error.colno)
        json_error = InputError(f"this is not valid JSON: {error.msg}.", position)
    looks_like_json = _JSON_START.match(document.text)
    if looks_like_json and len(text) > _MAX_YAML_REPARSE_LENGTH:
        raise json_error
    try:
        root = _YamlReader(document, verbatim, max_aliased).read()
    except InputError as error:
        raise (json_error if looks_like_json else error) from None
    document.marks = root.marks
    return Field(root.value, document)


def wrap_value(value: object, source: str) -> Field:
    """Return a field for data without source text. Its errors give key paths, not lines."""
    return Field(value, SourceDocument(source))


def describe_value(value: object) -> str:
    """Return a short description of `value` for an error message."""
    if isinstance(value, str):
        visible_text = "".join(c if c.isprintable() else " " for c in value[:60])
        return f'"{visible_text}{"…" * (len(value) > 60)}"'
    if isinstance(value, bool | float) or (isinstance(value, int) and abs(value) < 10**30):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return "a list" if value else "an empty list"
    if isinstance(value, Mapping):
        return "a mapping"
    return "nothing" if value is None else f"a value of type {type(value).__name__}"


def format_unknown_word(noun: str, word: str, known: Collection[str]) -> str:
    """Return the message for a `word` that is not in `known`. `noun` says what it should be."""
    choices_hint = f" Use one of: {', '.join(known)}." if 0 < len(known) <= 30 else ""
    return f"unknown {noun} {describe_value(word)}.{format_suggestion(word, known) or choices_hint}"


class _MarkTree(NamedTuple):
    """The libyaml start marks of a value and its key, and the same for its children."""

    value: Any
    key: Any = None
    children: Mapping[str | int, _MarkTree] | None = None


@dataclass
class SourceDocument:
    """The name and text of a parsed input, for the positions of errors."""

    source: str
    text: str = ""
    marks: _MarkTree | None = None  # for JSON, loaded only when an error needs them

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def get_position(self, line: int, column: int, key: str = "") -> Position:
        return Position(self.source, line, column, "".join(self._lines[line - 1 : line]), key)

    def load_marks(self) -> None:
        """Parse JSON text again as YAML to get the marks, unless it is too long."""
        if self.marks is None and 0 < len(self.text) <= _MAX_YAML_REPARSE_LENGTH:
            try:
                self.marks = _YamlReader(self).read().marks
            except InputError:
                self.text = ""  # not all JSON is valid YAML; errors then give key paths


@dataclass(slots=True)
class Field:
    """A value with its key path in a document.

    Each `read_*` method returns the value as one type, or raises `InputError` with its position.
    """

    value: Any
    document: SourceDocument
    parent: Field | None = None
    key: str | int = ""

    def get_child(self, *keys: str | int) -> Field:
        """Return the field at the path `keys`. Its value is None if the path does not exist."""
        field = self
        for key in keys:
            try:
                value = field.value[key]
            except LookupError, TypeError:
                value = None
            field = Field(value, self.document, field, key)
        return field

    def read_mapping(
        self, known: Collection[str] | None = None, not_empty: Collection[str] = ()
    ) -> dict[str, Field]:
        """Return the entries whose value is not None, by key.

        Keys must be in `known` if it is given, ignoring letter case and `_` versus `-`. A key in
        `not_empty` must have a value.
        """
        if not isinstance(self.value, Mapping):
            raise self.make_type_error("a mapping of keys to values")
        fields = {}
        for key, value in self.value.items():
            field = Field(value, self.document, self, key)
            if not isinstance(key, str):
                raise self.make_error(f"a key must be text, not {describe_value(key)}.")
            name = key if known is None or key in known else find_spelling(key, known)
            if name is None:
                raise field.make_error(format_unknown_word("key", key, known or ()), at_key=True)
            if name in fields:
                raise field.make_error(f'"{name}" is given twice.', at_key=True)
            if value is not None:
                fields[name] = field
            elif name in not_empty:
                raise field.make_error(f'"{name}" has no value.', at_key=True)
        return fields

    def read_list(self, *, or_one: bool = False) -> list[Field]:
        """Return the items of a list. With `or_one`, any other value is a list of one item."""
        if isinstance(self.value, list | tuple):
            return [
                Field(item, self.document, self, index) for index, item in enumerate(self.value)
            ]
        if or_one:
            return [self]
        raise self.make_type_error("a list")

    def read_string(self) -> str:
        """Return a non-blank string. An integer is converted to its digits."""
        if type(self.value) is int and abs(self.value) < 10**30:
            return str(self.value)
        if not isinstance(self.value, str) or not self.value.strip():
            raise self.make_type_error("text")
        return self.value

    def read_integer(self, minimum: int = 0, maximum: int = 10**18) -> int:
        if (
            type(self.value) not in (int, float)
            or not minimum <= self.value <= maximum
            or self.value % 1
        ):
            is_large = type(self.value) in (int, float) and self.value > maximum
            bound = f"up to {maximum:,}" if is_large else f"from {minimum:,} up"
            raise self.make_type_error(f"a whole number {bound}")
        return int(self.value)

    def read_number(self) -> float:
        if (
            type(self.value) not in (int, float)
            or abs(self.value) > 1e30
            or not isfinite(self.value)
        ):
            raise self.make_type_error("a number")
        read_number: float = self.value
        return read_number

    def read_boolean(self) -> bool:
        value = _BOOLEANS.get(self.value.lower()) if isinstance(self.value, str) else self.value
        if not isinstance(value, bool):
            raise self.make_type_error("true or false")
        return value

    def read_choice[Word: str](self, known: Collection[Word], noun: str = "") -> Word:
        choice = find_spelling(self.read_string(), known)
        if choice is None:
            raise self.make_error(
                format_unknown_word(noun or str(self.key), self.read_string(), known)
            )
        return choice

    def make_type_error(self, expected: str) -> InputError:
        subject = (
            f"{describe_value(self.key)} must be"
            if self.key and type(self.key) is str
            else "expected"
        )
        return self.make_error(f"{subject} {expected}, not {describe_value(self.value)}.")

    def make_error(self, message: str, *, at_key: bool = False) -> InputError:
        """Return an error at the position of the value, or of its key if `at_key`."""
        self.document.load_marks()
        return InputError(message, self.get_position(at_key=at_key))

    def get_position(self, *, at_key: bool = False) -> Position:
        """Return the position without parsing again: JSON has a line only after `load_marks`."""
        keys = list(self._iter_keys())
        path = "".join(f"[{key}]" if type(key) is int else f".{key}" for key in keys).lstrip(".")
        marks = self.document.marks
        if marks is None:
            return Position(self.document.source, key=path)
        for key in keys:
            if key not in (marks.children or ()):
                break
            marks = (marks.children or {})[key]
        mark = (at_key and marks.key) or marks.value
        return self.document.get_position(mark.line + 1, mark.column + 1, path)

    def _iter_keys(self) -> Iterator[str | int]:
        if self.parent is not None:
            yield from self.parent._iter_keys()
            yield self.key


@contextmanager
def attach_position(field: Field) -> Iterator[None]:
    """Add the position of `field` to an `InputError` that the block raises without one."""
    try:
        yield
    except InputError as error:
        raise (error if error.position else field.make_error(error.message)) from None


def find_spelling[Word: str](word: str, known: Collection[Word]) -> Word | None:
    """Return the item of `known` that equals `word`, ignoring letter case and `_` versus `-`."""
    normalized = word.strip().lower().replace("_", "-")
    return next((name for name in known if name.lower().replace("_", "-") == normalized), None)


def _parse_json_document(document: SourceDocument) -> Any:
    """Return the value of `document`, or raise `InputError` if a mapping has a duplicate key."""
    value = parse_json(document.text)
    key = find_duplicate_key(document.text)
    if key is None:
        return value
    if len(document.text) <= _MAX_YAML_REPARSE_LENGTH:
        _YamlReader(document).read()  # raises the error with the line and column of the key
    raise InputError(f"{describe_value(key)} is given twice.", Position(document.source))


class _ParsedValue(NamedTuple):
    value: Any
    marks: _MarkTree
    size: int = 1  # `size` and `height` include expanded aliases
    height: int = 0


class _YamlReader:
    """Builds values from libyaml's events, so that limits apply before memory is allocated."""

    def __init__(
        self,
        document: SourceDocument,
        verbatim: re.Pattern[str] | None = None,
        max_aliased: int = 0,
    ) -> None:
        self.max_aliased = max_aliased
        self.document = document
        self.text = document.text
        if verbatim:
            self.text = verbatim.sub(lambda match: match[0].translate(_ESCAPE_TABLE), self.text)
        self.is_escaped = self.text != document.text
        self.anchors: dict[str, _ParsedValue] = {}
        self.aliased_count = 0

    def read(self) -> _ParsedValue:
        try:
            self.events = yaml.parse(self.text, yaml.CSafeLoader)
            start = next(self.events)
            if isinstance(next(self.events), yaml.StreamEndEvent):
                return _ParsedValue(None, _MarkTree(start.start_mark))
            root = self._read_value(next(self.events), 0)
            for event in self.events:
                if isinstance(event, yaml.NodeEvent) and getattr(event, "value", True):
                    raise self._make_error(
                        "a second YAML document begins; give one.", event.start_mark
                    )
            return root
        except yaml.MarkedYAMLError as error:
            raise self._make_syntax_error(error) from None
        except yaml.YAMLError, UnicodeError:
            invalid_character = next(
                (c for c in self.document.text if not c.isprintable() and c not in "\t\n"), ""
            )
            preceding_lines = self.document.text.partition(invalid_character or "\n")[0].split("\n")
            position = self.document.get_position(
                len(preceding_lines), len(preceding_lines[-1]) + 1
            )
            raise InputError(
                f"YAML does not allow the character {invalid_character!a}.", position
            ) from None

    def _read_value(self, event: Any, depth: int) -> _ParsedValue:
        event_type, mark = type(event).__name__, event.start_mark
        if event_type == "AliasEvent":
            return self._read_alias(event, depth)
        if depth > MAX_NESTING:
            raise self._make_error(f"it is nested more than {MAX_NESTING} deep.", mark)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._make_error("YAML tags are not read. Put the value in quotes.", mark)
        if event_type == "ScalarEvent":
            text = self._get_scalar_text(event)
            parsed = _ParsedValue(
                text if event.style or event.tag else parse_scalar(text), _MarkTree(mark)
            )
        else:
            children = (
                self._read_mapping(depth)
                if event_type == "MappingStartEvent"
                else self._read_sequence(depth)
            )
            values = {key: child.value for key, child in children.items()}
            parsed = _ParsedValue(
                values if event_type == "MappingStartEvent" else list(values.values()),
                _MarkTree(mark, None, {key: child.marks for key, child in children.items()}),
                1 + sum(child.size for child in children.values()),
                1 + max((child.height for child in children.values()), default=0),
            )
        if event.anchor:
            self.anchors[event.anchor] = parsed
        return parsed

    def _read_alias(self, event: Any, depth: int) -> _ParsedValue:
        parsed = self.anchors.get(event.anchor)
        if parsed is None:
            raise self._make_error(
                format_unknown_word("anchor", event.anchor, self.anchors), event.start_mark
            )
        self.aliased_count += parsed.size + (
            len(parsed.value) // 16 if isinstance(parsed.value, str) else 0
        )
        if self.aliased_count > self.max_aliased or depth + parsed.height > MAX_NESTING:
            limits = f"{self.max_aliased:,} values or {MAX_NESTING} levels"
            raise self._make_error(f"the aliases stand for more than {limits}.", event.start_mark)
        return parsed

    def _read_sequence(self, depth: int) -> dict[str | int, _ParsedValue]:
        children: dict[str | int, _ParsedValue] = {}
        while type(event := next(self.events)).__name__ != "SequenceEndEvent":
            children[len(children)] = self._read_value(event, depth + 1)
        return children

    def _read_mapping(self, depth: int) -> dict[str | int, _ParsedValue]:
        children: dict[str | int, _ParsedValue] = {}
        while (event_type := type(event := next(self.events)).__name__) != "MappingEndEvent":
            if event_type != "ScalarEvent":
                raise self._make_error("a key must be text.", event.start_mark)
            key = self._get_scalar_text(event)
            if key in children:
                raise self._make_error(f"{describe_value(key)} is given twice.", event.start_mark)
            value, marks, size, height = self._read_value(next(self.events), depth + 1)
            children[key] = _ParsedValue(
                value, _MarkTree(marks.value, event.start_mark, marks.children), size, height
            )
        return (
            self._expand_merge_key(children.pop("<<")) | children if "<<" in children else children
        )

    def _expand_merge_key(self, parsed: _ParsedValue) -> dict[str | int, _ParsedValue]:
        """Return the entries that the value of a `<<` key contributes. Earlier mappings win."""
        children: dict[str | int, _ParsedValue] = {}
        for mapping in reversed(parsed.value) if isinstance(parsed.value, list) else [parsed.value]:
            if not isinstance(mapping, dict):
                raise self._make_error('"<<" merges only mappings.', parsed.marks.value)
            entry_size = 1 + parsed.size // (len(mapping) or 1)
            children |= {
                key: _ParsedValue(mapping[key], parsed.marks, entry_size, parsed.height)
                for key in mapping
            }
        return children

    def _get_scalar_text(self, event: Any) -> str:
        text: str = event.value
        return text.translate(_UNESCAPE_TABLE) if self.is_escaped else text

    def _make_error(self, message: str, mark: Any) -> InputError:
        return InputError(message, self.document.get_position(mark.line + 1, mark.column + 1))

    def _make_syntax_error(self, error: Any) -> InputError:
        failure = self._make_error(f"this is not valid YAML: {error.problem}.", error.problem_mark)
        # The mistake may be up to two lines before the line that libyaml reports.
        error_line = error.problem_mark.line + 1
        for line in range(error_line, max(0, error_line - 3), -1):
            for pattern, cause in _COMMON_MISTAKES.items():
                if match := re.match(pattern, self.document.get_position(line, 1).text):
                    return InputError(cause, self.document.get_position(line, match.end() + 1))
        return failure


def parse_scalar(text: str) -> Any:
    """Convert unquoted `text` to a number, a boolean or None, or return it unchanged."""
    if text.lower() in _KEYWORD_VALUES:
        return _KEYWORD_VALUES[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text
