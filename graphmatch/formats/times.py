"""Parsers for durations and timestamps. All results are in seconds."""

import re
from datetime import datetime, timedelta
from math import inf

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError
from graphmatch.model.units import is_number, round_amount

MAX_SECONDS = 250_000_000_000  # as a timestamp, still within a four-digit year

_UNITS = {
    name: size
    for names, size in (
        ("ms msec millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 604800),
    )
    for name in names.split()
}
UNLIMITED_WORDS = {"inf", ".inf", "infinity", "infinite", "unlimited"}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PLAIN_NUMBER = re.compile(rf"{_NUMBER}(?:e[-+]?[0-9]+)?")
_TERM = re.compile(rf"({_PLAIN_NUMBER.pattern}) *([a-z]+) *")
_CLOCK = re.compile(r"(?:([0-9]+)-)?([0-9]+)(?::([0-5]?[0-9]))?(?::([0-5]?[0-9](?:\.[0-9]+)?))?")
_ISO = re.compile(
    "p(?=.)(?:(N)w)?(?:(N)d)?(?:t(?=.)(?:(N)h)?(?:(N)m)?(?:(N)s)?)?".replace("N", _NUMBER)
)


def parse_duration(value: object) -> float | None:
    """Return `value` in seconds, or None if it is unlimited (None, 0 or `inf`)."""
    if isinstance(value, (int, float)) and 1 < value < MAX_SECONDS and not value % 1:
        return int(value)  # fast path for the common case
    if value is None:
        return None
    length = _parse_seconds(value)
    if not length >= 0:
        raise InputError(f"a duration must be 0 or more, not {describe_value(value)}.")
    if length in (0, inf):
        return None
    return _check_and_round(length, value) or length


def parse_offset(value: object) -> float:
    """Return the seconds of a duration that may be 0 or negative, such as `-30m`."""
    if isinstance(value, str) and value.strip().startswith(("+", "-")):
        sign, rest = value.strip()[0], value.strip()[1:]
        return _check_and_round(_parse_seconds(rest) * (-1 if sign == "-" else 1), value)
    return _check_and_round(_parse_seconds(value), value)


def parse_timestamp(value: object, now: float) -> float:
    """Return `value` in seconds since 1970. An offset such as `+2h` is relative to `now`.

    A date without a time zone is in the local zone.
    """
    if isinstance(value, str):
        text = value.strip().lower()
        if text == "now":
            return now
        if _is_offset(text):
            return _check_and_round(now + parse_offset(text.removeprefix("now")), value)
        if len(text) < 100 and _PLAIN_NUMBER.fullmatch(text):
            return _check_and_round(float(text), value)
    if is_number(value):
        return _check_and_round(value, value)
    try:
        date = datetime.fromisoformat(value.strip().upper()) if isinstance(value, str) else value
        if isinstance(date, datetime):
            return _check_and_round(date.timestamp(), value)
    except ValueError, OverflowError, OSError:
        pass
    raise InputError(
        f"{describe_value(value)} is not a time. "
        "Write now, +2h, 2030-01-31T14:00 or seconds since 1970."
    )


def normalize_timestamp(value: object) -> str:
    """Return a text that is equal for equal times, or for equal offsets from the present."""
    seconds = parse_timestamp(value, 0)
    is_offset = isinstance(value, str) and _is_offset(value.strip().lower())
    return f"{seconds:+}" if is_offset else f"@{seconds}"


def _is_offset(text: str) -> bool:
    return text.removeprefix("now").lstrip().startswith(("+", "-"))


def _check_and_round(seconds: float, original: object) -> float:
    """Return `seconds` rounded, or raise an error that shows `original` if out of range."""
    if not abs(seconds) <= MAX_SECONDS:
        raise InputError(
            f"{describe_value(original)} is not a time within {MAX_SECONDS:,} seconds."
        )
    return round_amount(seconds)


def _parse_seconds(value: object) -> float:
    """Return the seconds of a duration in any notation. They may be negative or infinite."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    if is_number(value):
        return value
    text = value.strip().lower() if isinstance(value, str) and len(value) < 100 else ""
    if text in UNLIMITED_WORDS:
        return inf
    if _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    if text.startswith("-") and text[1:2].isdigit():
        return -_parse_seconds(text[1:])
    if match := _CLOCK.fullmatch(text):
        if match[1] is None and match[4] is None:
            raise InputError(
                f'"{text}" may be hours and minutes, or minutes and seconds. '
                f"Write {text}:00 or {match[2]}m{match[3]}s."
            )
        return _sum_groups(match, "dhms")
    if match := _ISO.fullmatch(text):
        return _sum_groups(match, "wdhms")
    terms = _TERM.findall(text)
    if terms and not _TERM.sub("", text) and all(unit in _UNITS for _, unit in terms):
        return sum(float(number) * _UNITS[unit] for number, unit in terms)
    raise InputError(
        f"{describe_value(value)} is not a duration. "
        "Write seconds, 90m, 1h30m, 1:30:00 or 2-00:00:00."
    )


def _sum_groups(match: re.Match[str], units: str) -> float:
    return sum(float(n or 0) * _UNITS[unit] for n, unit in zip(match.groups(), units, strict=True))
