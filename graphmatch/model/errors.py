"""The public exceptions, each with a stable `code`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

_MAX_EXCERPT_LENGTH = 100


@dataclass(frozen=True, slots=True)
class Position:
    """A position in user input. `line` and `column` count from 1, and are 0 if unknown."""

    source: str = "request"
    line: int = 0
    column: int = 0
    text: str = ""  # the content of the line
    key: str = ""  # such as `resources[0].count`, for input that has no lines

    def __str__(self) -> str:
        numbers = "".join(f":{number}" for number in (self.line, self.column) if number)
        return f"{self.source}{numbers}" + (f": {self.key}" if self.key and not self.line else "")

    def format_excerpt(self) -> str:
        """Return the part of `text` around `column` with a caret below it, or an empty string."""
        if not self.text:
            return ""
        offset = max(0, self.column - _MAX_EXCERPT_LENGTH + 20)
        visible_text = "".join(
            c if c.isprintable() else " " for c in self.text[offset:][:_MAX_EXCERPT_LENGTH]
        )
        caret = f"\n    {' ' * (self.column - 1 - offset)}^" if self.column else ""
        return f"\n    {visible_text.rstrip()}{caret}"


class GraphmatchError(Exception):
    code = "error"


class InputError(GraphmatchError):
    """A malformed request, cluster, query or argument. Nothing was changed."""

    code = "bad-input"

    def __init__(self, message: str, position: Position | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.position = position

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.message, self.position)

    def __str__(self) -> str:
        if self.position is None:
            return self.message
        return f"{self.position}: {self.message}{self.position.format_excerpt()}"


class UnknownJob(InputError):
    code = "unknown-job"


class NoCluster(InputError):
    code = "no-cluster"


class Conflict(InputError):
    """A well-formed call that the current state does not allow. Nothing was changed."""

    code = "conflict"


class Unavailable(GraphmatchError):
    """The database cannot be reached, started or used."""

    code = "unavailable"


def format_suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `known` to `word`, or an empty string."""
    spellings = {name.lower(): name for name in known}
    close_matches = get_close_matches(word[:_MAX_EXCERPT_LENGTH].lower(), spellings, n=1)
    return f' Did you mean "{spellings[close_matches[0]]}"?' if close_matches else ""


def format_name_list(names: Sequence[str], max_count: int = 20) -> str:
    """Join the first `max_count` of `names`, and append the count of the omitted ones."""
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix
