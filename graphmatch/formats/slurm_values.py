"""Parsers for the values of Slurm's options, which slurm.conf and scontrol also use.

Each raises `InputError` without a position for an invalid value.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from math import ceil
from operator import mul
from typing import NamedTuple

from graphmatch.formats import hostlists, times
from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError

MAX_COUNT = 10_000_000

_SCALES = {"": 1} | {letter: 1024**power for power, letter in enumerate("kmgtp", start=1)}
_AMOUNT = re.compile("([0-9]{1,18})([kmgtp]?)", re.IGNORECASE)
_TIME_LIMIT = re.compile(r"(?:(?P<days>[0-9]{1,12})-)?(?P<clock>[0-9]{1,12}(?::[0-9]{1,12}){0,2})")
_GRES = re.compile(r"(?:gres[/:])?([^,()]+)(?:\(([^()]*)\))?(?:,+|$)", re.IGNORECASE)


class Gres(NamedTuple):
    """One generic resource entry, such as `gpu:a100:2`."""

    kind: str
    model: str | None
    amount: int
    consumed: bool = True
    note: str = ""  # scontrol's suffix in parentheses, such as `S:0` or `IDX:1-2`


def parse_amount(text: str) -> int:
    """Parse a whole number with an optional suffix K, M, G, T or P (powers of 1,024)."""
    match = _AMOUNT.fullmatch(text.strip())
    if not match:
        raise InputError(f"{describe_value(text)} is not a whole number such as 4 or 10G.")
    return int(match[1]) * _SCALES[match[2].lower()]


def parse_count(text: str) -> int:
    """Parse an amount from 1 to `MAX_COUNT`."""
    if not 1 <= parse_amount(text) <= MAX_COUNT:
        raise InputError(f"it must be from 1 to {MAX_COUNT:,}, not {describe_value(text)}.")
    return parse_amount(text)


def parse_node_counts(text: str) -> Sequence[int]:
    """Parse `4`, `2-4`, `1-15:4` or `1,5,9` into counts in ascending order."""
    if "," in text:
        return sorted({parse_count(str(number)) for number in hostlists.expand_ids(text, 10_000)})
    bounds, _, step = text.partition(":")
    minimum, dash, maximum = bounds.partition("-")
    counts = range(
        parse_count(minimum),
        parse_count(maximum if dash else minimum) + 1,
        parse_count(step or "1"),
    )
    if not counts:
        raise InputError(f"the range {describe_value(text)} runs backwards.")
    return counts


def parse_mebibytes(text: str) -> int:
    """Parse a size such as `32G` into MiB, rounded up. The default unit is MiB."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,9})?)(?:([kmgt])(?:i?b)?)?", text.lower())
    if not match:
        raise InputError(f"{describe_value(text)} is not a size such as 500M or 32G.")
    return ceil(Fraction(match[1]) * _SCALES[match[2] or "m"] / _SCALES["m"])


def parse_time_limit(text: str) -> int:
    """Parse a time limit into seconds, or 0 if it is unlimited.

    As in Slurm, a bare number is minutes and the result is rounded up to a whole minute. A value
    with a unit, such as `90s`, is rounded only to a second.
    """
    if match := _TIME_LIMIT.fullmatch(text.strip()):
        fields = [int(field) for field in match["clock"].split(":")]
        # Without days, one or two fields start with minutes. No field has an upper bound.
        scales = (3600, 60, 1) if match["days"] or len(fields) == 3 else (60, 1)
        seconds = int(match["days"] or 0) * 86400 + sum(map(mul, fields, scales, strict=False))
        return 60 * ceil((times.parse_duration(seconds) or 0) / 60)
    if re.fullmatch(r"\d*\.\d*", text):
        return 60 * ceil((times.parse_duration(f"{text}m") or 0) / 60)
    return 0 if text == "-1" else ceil(times.parse_duration(text) or 0)


def expand_hostlist(text: str) -> list[str]:
    """Return the names in a hostlist, zero-padded as Slurm pads them."""
    return hostlists.expand_hostlist(text, inherit_width=False)


def get_node_sort_key(name: str) -> list[tuple[int, str]]:
    """Return the key of Slurm's node order. Numbers compare by value, and padded ones as text."""
    tokens = re.split("([0-9]+)", name)
    return [
        (len(token) if index % 2 and token[0] != "0" else 0, token)
        for index, token in enumerate(tokens)
    ]


def parse_node_names(text: str) -> list[str]:
    """Parse a hostlist into its distinct names, in order."""
    if "/" in text:
        raise InputError("a file of names is not supported. Give the names.")
    return list(dict.fromkeys(expand_hostlist(text)))


def parse_feature_function(name: str) -> str | None:
    """Return `x` if the hostlist entry `name` is `feature{x}`, or else None."""
    match = re.fullmatch(r"feature\{(.+)\}", name)
    return match[1] if match else None


def iter_gres_entries(text: str) -> Iterator[Gres]:
    """Yield each entry of a comma-separated list of `name[:type][:no_consume][:count][(note)]`."""
    offset = 0
    while offset < len(text):
        entry = _GRES.match(text, offset)
        kind, *rest = entry[1].strip().split(":") if entry else [""]
        words = [word for word in rest if word.lower() != "no_consume"]
        consumed = len(words) == len(rest)
        if not entry or not kind or len(words) > 2:
            raise _make_gres_error(text)
        has_count = len(words) == 2 or (words and re.fullmatch(r"[-\d.]*[kmgtpKMGTP]?", words[0]))
        number = parse_amount(words.pop()) if has_count else 1
        yield Gres(kind.lower(), next(iter(words), None), number, consumed, entry[2] or "")
        offset = entry.end()


def parse_gres(text: str) -> list[Gres]:
    """Parse a job's comma-separated list of `name[:type][:count]`, omitting counts of 0."""
    entries = (
        list(iter_gres_entries(re.sub(r",\s*", ",", text).strip(" ,")))
        if text.lower() != "none"
        else []
    )
    for entry in entries:
        if entry.note or not (entry.consumed and re.fullmatch(r"[a-z][\w-]*", entry.kind)):
            raise _make_gres_error(text)
    return [entry for entry in entries if entry.amount]


def _make_gres_error(text: str) -> InputError:
    return InputError(
        f"{describe_value(text)} is not a list of name:type:count, such as gpu:a100:2."
    )


def parse_gpus(text: str) -> list[Gres]:
    """Parse a comma-separated list of `[type:]count`."""
    for entry in text.split(","):
        parse_amount(entry.rpartition(":")[2])
    return parse_gres(",".join(f"gpu:{entry}" for entry in text.split(",")))


def parse_tres(text: str) -> list[Gres]:
    """Parse a list such as `cpu=4,gres/gpu:a100=1`."""
    for entry in text.split(","):
        if not re.match("cpu[=:]|gres[/:]", entry, re.IGNORECASE):
            raise InputError(
                f"{describe_value(entry)} is not supported: only cpu and gres/NAME are."
            )
    return parse_gres(text.replace("=", ":"))


def parse_licence_alternatives(text: str) -> list[dict[str, int]]:
    """Return the seat counts by licence name for each alternative that `|` separates."""
    if "|" in text and "," in text:
        raise InputError('it takes either "," or "|", not both.')
    choices = [parse_seat_counts(choice, parse_count) for choice in text.split("|")]
    for name in (name for choice in choices for name in choice or [""]):
        if not re.fullmatch(r"[\w.@+-]+", name):
            raise InputError(f"{describe_value(name)} is not the name of a licence.")
    return choices


def parse_seat_counts(
    text: str, parse_number: Callable[[str], int] = parse_amount
) -> dict[str, int]:
    """Parse a list of `name[:count]` or `name=count` into seat counts by name."""
    seat_counts: dict[str, int] = {}
    for entry in filter(None, re.split("[,;]", text)):
        name, colon, count_text = re.sub("[*=]", ":", entry.strip()).partition(":")
        seat_counts[name] = seat_counts.get(name, 0) + (parse_number(count_text) if colon else 1)
    return seat_counts


def parse_layout(text: str) -> str:
    """Return the task layout for a `--distribution` value.

    Only the first level, which assigns ranks to nodes, is used. The other levels control CPU
    binding, and are only validated.
    """
    levels, _, packing = text.lower().partition(",")
    first, *inner = levels.split(":")
    if plane := re.fullmatch("plane=([0-9]{1,6})", first):
        return "round-robin" if int(plane[1]) == 1 else f"round-robin-{parse_count(plane[1])}"
    layouts = {"": "distribute", "*": "distribute", "block": "distribute", "cyclic": "round-robin"}
    if first in ("pack", "nopack"):
        first = ""
    is_supported = set(inner) <= {*layouts, "fcyclic"} and packing in ("", "pack", "nopack")
    if first not in layouts or not is_supported:
        raise InputError(f"{describe_value(text)} is not supported: use block, cyclic or plane=N.")
    return layouts[first]
