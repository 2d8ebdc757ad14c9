"""Lists of names, as in `node[01-04,07]` (RFC 29, Slurm), and of ids, as in `0-3,8` (RFC 22)."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from math import prod

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError

MAX_NAMES = 1_000_000

_EXPRESSION = re.compile(r"(?:[^\s,\[\]]++|\[[^\[\]]*+\])++")
_BRACKETS = re.compile(r"\[([^\]]*)\]")
_RANGE = re.compile(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?")
_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,18}(?![0-9])")


def expand_hostlist(text: str, limit: int = MAX_NAMES, *, inherit_width: bool = True) -> list[str]:
    """Return the names in `text` in order, including duplicates.

    Commas or spaces separate expressions. Raise `InputError` if there are more than `limit` names.
    With `inherit_width`, a range without zero padding takes that of the first range in its
    brackets, as in Flux: `n[001,10]` ends with n010. In Slurm it ends with n10.
    """
    if _EXPRESSION.sub("", text).replace(",", "").strip():
        raise InputError(f"the brackets of {describe_value(text)} are unbalanced.")
    names: list[str] = []
    for expression in _EXPRESSION.findall(text):
        segments = _BRACKETS.split(expression)
        range_lists = [_parse_ranges(segment, text) for segment in segments[1::2]]
        count = prod(sum(len(ids) for ids, _ in ranges) for ranges in range_lists)
        # A long name counts several times, so that `limit` also bounds memory.
        _check_size(len(names) + count * (1 + len("0".join(segments[::2])) // 256), limit, text)
        choices = [[segment] for segment in segments]
        choices[1::2] = [list(_iter_padded_ids(ranges, inherit_width)) for ranges in range_lists]
        names += map("".join, product(*choices))
    return names


def compress_hostlist(names: Iterable[str]) -> str:
    """Return a hostlist that both Flux and Slurm expand to `names`, in the same order."""
    name_list = list(names)
    expressions = []
    start = 0
    while start < len(name_list):
        expression, start = _compress_longest_prefix(name_list, start)
        expressions.append(expression)
    return ",".join(expressions)


def expand_ids(text: str, limit: int = MAX_NAMES) -> list[int]:
    """Return the distinct ids in `text`, in ascending order."""
    inner = text.strip()
    if inner.startswith("[") and inner.endswith("]"):
        inner = inner[1:-1]
    ranges = [ids for ids, _ in _parse_ranges(inner, text)] if inner else []
    _check_size(sum(map(len, ranges)), limit, text)
    return sorted(set().union(*ranges))


def compress_ids(ids: Iterable[int]) -> str:
    return _format_ranges(sorted(set(ids)), 0)


def _parse_ranges(idlist: str, full_text: str) -> list[tuple[range, int]]:
    """Return each range in `idlist` with its zero-padding width. `full_text` is for errors."""
    ranges = []
    for part in idlist.split(","):
        match = _RANGE.fullmatch(part)
        if not match:
            raise InputError(
                f"{describe_value(part)} in {describe_value(full_text)} "
                "is not a number or a range such as 0-3."
            )
        ids = range(int(match[1]), int(match[2] or match[1]) + 1)
        if not ids:
            raise InputError(
                f"the range {part.strip()} in {describe_value(full_text)} runs backwards."
            )
        ranges.append((ids, _get_padding_width(match[1])))
    return ranges


def _get_padding_width(digits: str) -> int:
    return len(digits) if digits.startswith("0") and digits != "0" else 0


def _iter_padded_ids(ranges: list[tuple[range, int]], inherit_width: bool) -> Iterator[str]:
    default_width = ranges[0][1] if inherit_width else 0
    for ids, width in ranges:
        yield from (str(number).zfill(width or default_width) for number in ids)


def _check_size(count: int, limit: int, text: str) -> None:
    if count > limit:
        raise InputError(f"{describe_value(text)} is too long a list: the limit is {limit:,}.")


def _compress_longest_prefix(names: list[str], start: int) -> tuple[str, int]:
    """Return one expression for a run of `names` from `start`, and the index after that run."""
    first = names[start]
    for number in reversed(list(_NUMBER.finditer(first))):
        prefix, suffix, width = (
            first[: number.start()],
            first[number.end() :],
            _get_padding_width(number[0]),
        )
        ids = [int(number[0])]
        for index in range(start + 1, len(names)):
            digits = _NUMBER.match(names[index], len(prefix))
            if not digits or names[index] != prefix + str(int(digits[0])).zfill(width) + suffix:
                break
            ids.append(int(digits[0]))
        if len(ids) > 1:
            return f"{prefix}[{_format_ranges(ids, width)}]{suffix}", start + len(ids)
    return first, start + 1


def _format_ranges(ids: list[int], width: int) -> str:
    ranges: list[list[int]] = []
    for number in ids:
        if ranges and ranges[-1][-1] == number - 1:
            ranges[-1][1:] = [number]
        else:
            ranges.append([number])
    return ",".join("-".join(str(end).zfill(width) for end in bounds) for bounds in ranges)
