"""The sort orders of names, ids and paths."""

import re
from typing import Any

_DIGITS = re.compile(r"([0-9]+)")


def get_natural_sort_key(name: str) -> list[Any]:
    """Return a key that compares runs of digits as numbers: `node9` precedes `node10`."""
    tokens = _DIGITS.split(name)
    return [(len(token), token) if index % 2 else token for index, token in enumerate(tokens)]


def get_shortlex_sort_key(name: str) -> tuple[int, str]:
    """Return a key that compares by length first.

    It equals the natural order for names with one prefix, at a tenth of the cost, and is the
    order of a job's holds and of lists of job ids.
    """
    return len(name), name
