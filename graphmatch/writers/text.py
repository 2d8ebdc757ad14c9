"""Formatting of names, numbers and lists for display."""

from collections.abc import Sequence


def escape_unprintable(text: str) -> str:
    """Return `text` with non-printable characters escaped, so it cannot control a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def format_number(value: float) -> str:
    return f"{value:,.15g}"


def format_count(count: float, noun: str) -> str:
    """Return `count` and `noun`, pluralized unless `count` is 1."""
    if count != 1:
        if noun.endswith(("s", "x", "ch", "sh")):
            noun += "" if noun.endswith("is") else "es"
        else:
            noun = f"{noun[:-1]}ies" if noun.endswith(("ry", "ty")) else f"{noun}s"
    return f"{format_number(count)} {noun}"


def truncate_lines(lines: Sequence[str], max_lines: int) -> list[str]:
    """Return `max_lines` of `lines` and the omitted count, or all if just one would be omitted."""
    if len(lines) <= max_lines + 1:
        return list(lines)
    return [*lines[:max_lines], f"… and {len(lines) - max_lines:,} more lines"]


def truncate_text(text: str, max_length: int) -> str:
    """Truncate `text` to `max_length` characters, including a trailing ellipsis."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
