"""The times that scontrol and sacct print. They have no time zone."""

from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError

_UNSET_TIMES = {"", "unknown", "none", "n/a", "(null)"}


def parse_slurm_time(text: str, zone: tzinfo | None, not_before: float | None = None) -> int | None:
    """Return `text` in seconds since 1970, or None if it is unset, as `Unknown` is.

    A local time that occurs twice, when daylight saving time ends, is its first occurrence unless
    that precedes `not_before`.
    """
    if text.lower() in _UNSET_TIMES:
        return None
    try:
        if text.isascii() and text.isdigit() and len(text) < 12:
            return int(text)
        if text[10:11] in ("T", "t", " "):
            date = datetime.fromisoformat(text.upper())
            date = date.replace(tzinfo=date.tzinfo or zone)
            if not_before is not None and date.timestamp() < not_before:
                date = date.replace(fold=1)
            return int(date.timestamp())
    except ValueError, OverflowError, OSError:
        pass
    raise InputError(
        f"{describe_value(text)} is not a time such as 2030-01-31T14:00:00. "
        "Run Slurm's commands without SLURM_TIME_FORMAT."
    )


def load_timezone(timezone: str | tzinfo | None) -> tzinfo | None:
    """Return the zone called `timezone`. None stands for the local zone."""
    if not isinstance(timezone, str):
        return timezone
    try:
        return ZoneInfo(timezone)
    except KeyError, ValueError, OSError:
        raise InputError(
            f"unknown time zone {describe_value(timezone)}. Write one such as Europe/Oslo or UTC."
        ) from None
