"""Job-wide options, which have the same meaning in every dialect."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from graphmatch.formats import times
from graphmatch.formats.documents import Field, attach_position, describe_value
from graphmatch.jobspecs import filters, limits
from graphmatch.jobspecs.bodies import AlternativeBody, iter_minimum_matches
from graphmatch.jobspecs.counts import read_count
from graphmatch.jobspecs.drafts import normalize_resource_type
from graphmatch.jobspecs.resource_keys import read_word
from graphmatch.model.errors import InputError
from graphmatch.model.filters import Filter
from graphmatch.model.plans import MAX_PHASE_REPEATS
from graphmatch.model.request import (
    SLOT,
    Alternative,
    Moment,
    Request,
    ResourceRequest,
    iter_resource_requests,
)
from graphmatch.model.units import get_unit_ratio, round_amount

_WORK = re.compile(r"([0-9.]+) *([a-z_]\w*)[- ]([a-z]+)", re.IGNORECASE)


class ParsedRequest(NamedTuple):
    """The result of a dialect's reader. `options` maps names in `KEYS` to unparsed fields."""

    bodies: Sequence[AlternativeBody]
    options: Mapping[str, Field]
    attributes: Mapping[str, Any]
    warnings: tuple[str, ...] = ()


def _read_duration(field: Field) -> float | None:
    try:
        return times.parse_duration(field.value)
    except InputError as error:
        raise field.make_error(error.message) from None


def _read_moment(field: Field) -> Moment:
    with attach_position(field):
        text = times.normalize_timestamp(field.value)
    return Moment(float(text.removeprefix("@")), is_offset=not text.startswith("@"))


def _read_lowercase_word(field: Field) -> str:
    return read_word(field).lower()


def _read_watts(field: Field) -> float:
    count, unit = read_count(field)
    factor = get_unit_ratio(unit or "W", "W")
    if count.is_range or factor is None:
        raise field.make_type_error("watts, such as 200 kW")
    return round_amount(count.min * factor)


_ALTERNATIVE_READERS: Mapping[str, Callable[[Field], Any]] = {
    "duration": _read_duration,
    "min-duration": _read_duration,
    "layout": _read_lowercase_word,
    "name": read_word,
    "prefer": filters.read_filter,
    "spares": lambda field: field.read_integer(0, limits.MAX_SPARES),
    "power": _read_watts,
}
CONSTRAINT_READERS = {"constraints": filters.read_constraint, "where": filters.read_filter}
REQUEST_READERS: Mapping[str, Callable[[Field], Any]] = {
    "policy": _read_lowercase_word,
    "lease": _read_duration,
    "begin": _read_moment,
    "deadline": _read_moment,
    "reservation": read_word,
    "owner-exclusive": Field.read_boolean,
}
KEYS = (*_ALTERNATIVE_READERS, *CONSTRAINT_READERS, *REQUEST_READERS, "work")


def make_request(parsed: ParsedRequest, text: str) -> Request:
    """Parse the options of `parsed` and return the Request, whose source is `text`."""
    bodies, options, attributes, warnings = parsed
    alternative_options: dict[str, Any] = {}
    request_options: dict[str, Any] = {}
    for key, field in options.items():
        if key in _ALTERNATIVE_READERS:
            alternative_options[key.replace("-", "_")] = _ALTERNATIVE_READERS[key](field)
        elif key in REQUEST_READERS:
            request_options[key.replace("-", "_")] = REQUEST_READERS[key](field)
    if "constraints" in options or "where" in options:
        alternative_options["constraint"] = read_constraints(options)
    if "min-duration" in options:
        _check_min_duration(options, alternative_options, bodies)
    alternatives = []
    for body in bodies:
        body_options = (
            alternative_options | {"name": body.name} if body.name else alternative_options
        )
        if body.routes:
            for key in options.keys() & {"work", "spares"}:
                raise options[key].make_error(f'a request with a route cannot have "{key}".')
            body_options = body_options | {"routes": body.routes}
        max_duration = alternative_options.get("duration")
        if "work" in options:
            work, max_duration = _read_work(options["work"], body.resources, max_duration)
            body_options = body_options | {"work": work}
        for resource_request in body.phased_resources:
            _check_phase(resource_request, max_duration)
        alternatives.append(Alternative(body.resources, body.tasks, **body_options))
        warnings += (
            tuple(warning for warning in body.warnings if warning not in warnings)
            if body.warnings
            else ()
        )
    return Request(
        tuple(alternatives), text, attributes=attributes, warnings=warnings, **request_options
    )


def _check_min_duration(
    options: Mapping[str, Field], values: Mapping[str, Any], bodies: Sequence[AlternativeBody]
) -> None:
    field = options["min-duration"]
    if "work" in options or any(body.phased_resources for body in bodies):
        raise field.make_error('"min-duration" cannot be combined with "work" or with a phase.')
    if values.get("duration") and (values["min_duration"] or 0) > values["duration"]:
        raise field.make_error('"min-duration" exceeds "duration".')


def read_constraints(options: Mapping[str, Field]) -> Filter | None:
    """Return the conjunction of the "constraints" and "where" entries of `options`."""
    with limits.track_usage():
        return filters.join_conjuncts(
            *(read(options[key]) for key, read in CONSTRAINT_READERS.items() if key in options)
        )


def _read_work(
    field: Field, resource_requests: Sequence[ResourceRequest], duration: float | None
) -> tuple[float, float]:
    """Return the work in seconds per unit of the outermost range, and the maximum duration.

    The maximum duration is that at the range's minimum. Raise InputError if `duration` is also set.
    """
    if duration:
        raise field.make_error('"work" decides the duration, so give only one of the two.')
    ranges = [
        (resource_request, match_count, count)
        for resource_request, match_count in iter_minimum_matches(resource_requests)
        if (count := resource_request.total or resource_request.count).is_range
        and (resource_request.total or not _has_total(resource_request))
    ]
    if not ranges:
        raise field.make_error('"work" needs a count that is a range, such as count: 2-8.')
    range_request, match_count, count = ranges[0]
    match = _WORK.fullmatch(field.value.strip()) if isinstance(field.value, str) else None
    with attach_position(field):
        seconds = times.parse_duration(match[1] + match[3] if match else field.value)
    if seconds is None:
        raise field.make_type_error("an amount such as 20 node-hours")
    if match:
        resource_type = SLOT if match[2].lower() == "task" else normalize_resource_type(match[2])
        minimum_matches = iter_minimum_matches(
            [range_request], match_count / range_request.count.min
        )
        unit_count = sum(
            matches
            for resource_request, matches in minimum_matches
            if resource_request.type == resource_type
        )
        if not unit_count:
            message = (
                f"the range is over {describe_value(range_request.type)}, "
                f"with no {describe_value(resource_type)} in it."
            )
            raise field.make_error(message)
        seconds = round_amount(seconds * count.min / unit_count)
    return seconds, seconds / count.min


def _has_total(resource_request: ResourceRequest) -> bool:
    return any(descendant.total for descendant in iter_resource_requests([resource_request]))


def _check_phase(resource_request: ResourceRequest, duration: float | None) -> None:
    """Raise InputError if the phase of `resource_request` is inconsistent with `duration`."""
    assert resource_request.phase is not None
    offset, period = resource_request.phase.offset, resource_request.phase.every
    if duration is None:
        if offset < 0 or period:
            message = 'a phase that repeats, or counts from the end, needs a "duration".'
            raise InputError(message, resource_request.position)
    elif not -duration <= offset < duration:
        raise InputError(
            f"this phase begins outside the job's {duration:g} s.", resource_request.position
        )
    elif period:
        span = -offset if offset < 0 else duration - offset
        limits.check_limit(
            span / period, MAX_PHASE_REPEATS, "repeats of a phase", resource_request.position
        )
