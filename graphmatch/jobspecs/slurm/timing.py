"""The options for a job's time: its limits, its earliest start and its deadline."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from graphmatch.formats import slurm_values, times
from graphmatch.formats.documents import describe_value
from graphmatch.jobspecs.slurm.arguments import SlurmArguments
from graphmatch.jobspecs.slurm.partition_limits import make_limit_error
from graphmatch.jobspecs.slurm.site import Partition
from graphmatch.model.errors import InputError

_NAMED_HOURS = {"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16}
_NAMED_DAYS = {"today": 0, "tomorrow": 1}
_OFFSET = re.compile(r"now(?: *([-+]) *([0-9]{1,12}) *([a-z]*))?")
_DATE = re.compile(
    r"(?P<word>today|tomorrow)|(?P<iso>[0-9]{4}-[0-9]{2}-[0-9]{2})"
    r"|(?P<month>[0-9]{2})[/.]?(?P<day>[0-9]{2})(?:[/.]?(?P<year>[0-9]{2}))?"
)
_CLOCK = re.compile(r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))? *([ap]m)?")


class TimeLimits(NamedTuple):
    """A component's time limit in seconds (0 if unlimited), and the least that it accepts."""

    duration: int
    min_duration: int = 0


def compute_time_limits(arguments: SlurmArguments, partition: Partition) -> TimeLimits:
    """Return the limits that `arguments` have in `partition`, or raise InputError."""
    requested = arguments.parse_value("time", slurm_values.parse_time_limit)
    minimum = arguments.parse_value("time-min", slurm_values.parse_time_limit) or 0
    duration = partition.default_time if requested is None else requested
    if 0 < duration < minimum and (requested or duration != partition.max_time):
        raise arguments["time-min"].make_error(f"it exceeds the time limit, {duration} s.")
    if max_time := partition.max_time:
        is_too_long = not 0 < duration <= max_time
        if minimum > max_time or (is_too_long and (partition.enforces_limits or not minimum)):
            predicate = f"allows a time limit of {timedelta(seconds=max_time)}"
            raise make_limit_error(arguments, ("time", "time-min"), partition, predicate)
        duration = max_time if is_too_long else duration
    return TimeLimits(duration, minimum)


def translate_moment(now: float, text: str) -> str | float:
    """Return a time of `--begin` or `--deadline` as an offset such as "+60", or as a timestamp.

    Dates are local. A time without a date, or a date without a year, is its next occurrence.
    """
    lowercase_text = text.strip().lower()
    try:
        if offset := _OFFSET.fullmatch(lowercase_text):
            return f"{times.parse_offset(''.join(offset.groups('')) or '0'):+}"
        return _parse_datetime(lowercase_text, datetime.fromtimestamp(now)).timestamp()
    except ValueError, OverflowError, InputError:
        raise InputError(
            f"{describe_value(text)} is not a time such as now+1hour, 16:00 or 2030-01-31T14:00."
        ) from None


def _parse_datetime(text: str, now: datetime) -> datetime:
    day = _DATE.match(text)
    clock_text = re.sub("^(?:t(?=[0-9])|[- ]+)", "", text[day.end() :]) if day else text
    clock = time() if day and not clock_text else _parse_clock(clock_text)
    if day is None:
        result = datetime.combine(now, clock)
        return result if result > now else result + timedelta(days=1)
    if day["word"]:
        return datetime.combine(now, clock) + timedelta(days=_NAMED_DAYS[day["word"]])
    if day["iso"]:
        return datetime.combine(date.fromisoformat(day["iso"]), clock)
    month_and_day = int(day["month"]), int(day["day"])
    next_year = now.year + (month_and_day < (now.month, now.day))
    year = 2000 + int(day["year"]) if day["year"] else next_year
    return datetime.combine(date(year, *month_and_day), clock)


def _parse_clock(text: str) -> time:
    if text in _NAMED_HOURS:
        return time(_NAMED_HOURS[text])
    match = _CLOCK.fullmatch(text)
    if not match or (match[4] and int(match[1]) > 12):
        raise ValueError(text)
    hour = int(match[1]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[1])
    return time(hour, int(match[2]), int(match[3] or 0))
