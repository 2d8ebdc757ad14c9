"""Validates the arguments of queries."""

from graphmatch.formats.documents import describe_value, normalize_newlines
from graphmatch.model.errors import InputError
from graphmatch.store.queries import TIMEOUT

MAX_TEXT_LENGTH = 100_000
_MAX_TIMEOUT_SECONDS = 86_400


def validate_text(text: object, argument_name: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"{argument_name} is text, not {describe_value(text)}.")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(
            f"{argument_name} has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}."
        )
    return normalize_newlines(text)


def validate_row_limit(limit: object, argument_name: str) -> int:
    if isinstance(limit, bool) or not isinstance(limit, int) or not 0 <= limit <= 10**9:
        raise InputError(
            f"{argument_name} is a whole number from 0 to 10^9, not {describe_value(limit)}."
        )
    return limit


def validate_timeout(seconds: object) -> float:
    if seconds is None:
        return TIMEOUT
    if isinstance(seconds, bool) or not (
        isinstance(seconds, int | float) and 0 < seconds <= _MAX_TIMEOUT_SECONDS
    ):
        bounds = f"above 0 and up to {_MAX_TIMEOUT_SECONDS:,}"
        raise InputError(f"timeout is a number of seconds {bounds}, not {describe_value(seconds)}.")
    return seconds
