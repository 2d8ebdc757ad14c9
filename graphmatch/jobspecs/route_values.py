"""Readers for the bandwidths and latencies of routes and network links."""

import re

from graphmatch.formats.documents import Field
from graphmatch.jobspecs.counts import read_count
from graphmatch.model.routes import BANDWIDTH_UNIT, Bandwidth
from graphmatch.model.units import get_unit_ratio, round_amount

MAX_LATENCY = 1000  # seconds; sums of nanoseconds then remain exact in a float

_LATENCY = re.compile(r"([0-9]*\.?[0-9]+) *(ns|us|µs|μs|ms|s)", re.IGNORECASE)
_SECONDS_BY_UNIT = {"ns": 1e-9, "us": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1}


def read_bandwidth(field: Field) -> Bandwidth:
    """Return the amount or range in `field`, which must have the unit of a data rate."""
    count, unit = read_count(field)
    ratio = get_unit_ratio(unit, BANDWIDTH_UNIT)
    if ratio is None or not round_amount(count.min * ratio):
        raise field.make_type_error("a bandwidth with its unit, such as 10 Gbit/s or 2-10 Gbit/s")
    return Bandwidth(count, float(ratio))


def read_latency(field: Field) -> float:
    """Return the seconds in `field`, rounded to nanoseconds. Only 0 needs no unit."""
    if field.value == 0 and field.value is not False:
        return 0
    match = _LATENCY.fullmatch(field.value.strip()) if isinstance(field.value, str) else None
    seconds = float(match[1]) * _SECONDS_BY_UNIT[match[2].casefold()] if match else None
    if seconds is None or seconds > MAX_LATENCY:
        raise field.make_type_error(f"a time with its unit, such as 2ms, up to {MAX_LATENCY:,} s")
    return round_amount(seconds)
