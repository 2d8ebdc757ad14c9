"""Units of pools. GB is 10^9 bytes and GiB is 2^30; Gb/s is bits and GB/s is bytes."""

from fractions import Fraction
from typing import TypeGuard

_PREFIXES = {"": 1} | {
    prefix + binary: base**power
    for power, prefix in enumerate("kmgtpe", start=1)
    for binary, base in (("", 1000), ("i", 1024))
}
_BASES = {"b": ("bytes", 8), "b/s": ("bytes/s", 8), "w": ("watts", 1), "hz": ("hertz", 1)}
_BASES |= {"bit/s": ("bytes/s", 1), "bps": ("bytes/s", 1)}

# Keys are in lower case: no cluster allocates milliwatts. See `_normalize_unit` for bit rates.
_UNITS = {
    prefix + base: (dimension, factor * scale)
    for prefix, factor in _PREFIXES.items()
    for base, (dimension, scale) in _BASES.items()
}


def get_unit_ratio(unit: str | None, other: str | None) -> Fraction | None:
    """Return how many of `other` make one `unit`, or None if their dimensions differ."""
    first, second = _normalize_unit(unit or ""), _normalize_unit(other or "")
    dimension, size = _UNITS.get(first, (first, 1))
    other_dimension, other_size = _UNITS.get(second, (second, 1))
    return Fraction(size, other_size) if dimension == other_dimension else None


def _normalize_unit(unit: str) -> str:
    """Return the key of `unit` in `_UNITS`.

    In a rate, `b` is bits and `B` is bytes. `gb/s` and `GBPS` are in one case throughout, which
    says nothing, so their spelling decides: `b/s` is bytes and `bps` is bits.
    """
    if unit.endswith("b/s") and unit[:1] not in "mgtpe" and unit.lower() in _UNITS:
        return unit.lower().replace("b/s", "bit/s")
    if unit.endswith("Bps") and unit.lower() in _UNITS:
        return unit.lower().replace("bps", "b/s")
    return unit.lower()


def is_number(value: object) -> TypeGuard[int | float]:
    """Return whether `value` is an int or a float, and not a bool."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def round_amount(amount: float | Fraction) -> float:
    """Return `amount` rounded to nine decimals, as an int if it is whole."""
    if isinstance(amount, int):
        return amount
    rounded = round(float(amount), 9)
    return int(rounded) if rounded.is_integer() and abs(rounded) < 2**62 else rounded
