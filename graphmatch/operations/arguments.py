"""Validates the arguments that several operations share."""

from collections.abc import Iterable
from typing import Any

from graphmatch.formats.times import parse_timestamp
from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Job
from graphmatch.model.units import is_number

type Time = Any  # seconds, a datetime, or text such as "+2h" or ISO 8601
type Duration = Any  # seconds, a timedelta, or text such as "90m" or "1:30:00"

MAX_NAME_LENGTH = 256


def validate_name(value: object, description: str) -> str:
    """Return `value` if it is printable text of a permitted length, as an id or owner must be."""
    if not (isinstance(value, str) and value.strip() and value.isprintable()):
        raise InputError(f"{description} must be printable text, and not empty: got {value!r:.60}.")
    if len(value) > MAX_NAME_LENGTH:
        raise InputError(
            f"{description} has {len(value)} characters; the limit is {MAX_NAME_LENGTH}."
        )
    return value


def validate_id_and_owner(job_id: str | None, owner: str | None) -> None:
    if job_id is not None:
        validate_name(job_id, "a job's id")
    if owner is not None:
        validate_name(owner, "an owner")


def validate_now(now: object) -> float | None:
    if now is None:
        return None
    if not is_number(now) or not abs(now) < 1e15:
        raise InputError(f"now must be a number of seconds: got {now!r:.60}.")
    return now


def get_job_id(job: Job | str) -> str:
    return job.id if isinstance(job, Job) else validate_name(job, "a job's id")


def parse_optional_timestamp(value: Time, now: float) -> float | None:
    return None if value is None else parse_timestamp(value, now)


def to_string_list(values: str | Iterable[str]) -> list[str]:
    """Return `values` as a list, which a retried transaction can iterate again."""
    return [values] if isinstance(values, str) else list(values)
