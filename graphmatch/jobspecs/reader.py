"""Detect the dialect of a file, a mapping or text, and parse it into a `Request`."""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from datetime import date, timedelta
from enum import Enum
from math import inf, isfinite
from pathlib import Path
from typing import Any
from uuid import UUID

import msgspec

from graphmatch.formats.documents import (
    MAX_NESTING,
    Field,
    describe_value,
    find_spelling,
    format_unknown_word,
    normalize_newlines,
    read_text,
    wrap_value,
)
from graphmatch.formats.json_codec import encode_json, parse_json
from graphmatch.jobspecs import discussion, filters, flux, limits, options, recognition
from graphmatch.jobspecs.cache import RequestCache
from graphmatch.jobspecs.flux_resources import parse_bodies
from graphmatch.jobspecs.options import ParsedRequest, make_request
from graphmatch.model.errors import InputError, Position
from graphmatch.model.request import Alternative, Request

_DEFAULT_SOURCE_NAME = "request"
_ANY_OF_KEYS = ("any-of", "attributes", *options.KEYS)
_FLUX_ONLY_KEYS = ("resources", "version")


def read_request(
    source: Path | Mapping[str, Any] | str | Request, cache: RequestCache | None = None
) -> Request:
    """Parse `source`, or raise InputError. A string is request text, never a file name.

    Flux jobspecs with equal resources and task counts that are read as JSON or mappings through one
    `cache` share the same `resources` and `tasks` tuples.
    """
    if isinstance(source, str):
        return _read_text(source, _DEFAULT_SOURCE_NAME, cache)
    if isinstance(source, Request):
        return source
    if isinstance(source, Path):
        return _read_text(read_text(source, limits.MAX_JSON), str(source), cache)
    if isinstance(source, Mapping):
        text, value = _normalize_mapping(source)
        return _read_document(wrap_value(value, _DEFAULT_SOURCE_NAME), text, cache)
    raise InputError(f"a request is a Path, a mapping or text, not {describe_value(source)}.")


def _normalize_mapping(mapping: Mapping[str, Any]) -> tuple[str, Any]:
    """Return `mapping` as JSON text with sorted keys, and the value that this text decodes to."""
    try:
        # msgspec is not used: it encodes a timedelta, a set or bytes without calling a hook.
        text = _REQUEST_ENCODER.encode(mapping)
        if "NaN" in text or "Infinity" in text:
            _reject_non_finite(wrap_value(mapping, _DEFAULT_SOURCE_NAME))
            text = encode_json(json.loads(text)).decode()  # an infinite duration becomes null
        limits.check_limit(len(text), limits.MAX_JSON, "characters", Position(_DEFAULT_SOURCE_NAME))
        return text, parse_json(text)
    except InputError:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise InputError(
            f"this is not plain data: {cause}.", Position(_DEFAULT_SOURCE_NAME)
        ) from None


def _convert_to_json(value: object) -> object:
    """Return a JSON-serializable equivalent of `value`, or raise TypeError."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Enum | UUID) or is_dataclass(value):
        return msgspec.to_builtins(value)
    raise TypeError(f"it contains {describe_value(value)}")


_REQUEST_ENCODER = json.JSONEncoder(
    default=_convert_to_json, sort_keys=True, ensure_ascii=False, separators=(",", ":")
)


def _reject_non_finite(field: Field) -> None:
    """Raise InputError for NaN or infinity in `field`, unless it means an unlimited value.

    JSON encodes both as null, which would be read as an absent key.
    """
    value = field.value
    if isinstance(value, Mapping | list | tuple):
        for key in value if isinstance(value, Mapping) else range(len(value)):
            _reject_non_finite(field.get_child(key))
    elif isinstance(value, float) and not isfinite(value):
        means_unlimited = value == inf and field.key in ("duration", "lease", "length", "max")
        if not means_unlimited:
            raise field.make_type_error("a finite number")


def _read_text(text: str, source: str, cache: RequestCache | None) -> Request:
    text = normalize_newlines(text)
    if len(text) > limits.MAX_TEXT_LENGTH:
        limit = (
            limits.MAX_JSON
            if text.lstrip()[1:].lstrip().startswith('"')
            else limits.MAX_TEXT_LENGTH
        )
        limits.check_limit(len(text), limit, "characters", Position(source))
    if not text.startswith('{"'):
        if source == _DEFAULT_SOURCE_NAME:
            recognition.reject_file_name(text, source)
        recognition.reject_batch_script(text, source)
        if recognition.is_pattern_or_shape(text):
            with limits.track_usage():
                return make_request(
                    ParsedRequest(parse_bodies(text, Position(source)), {}, {}), text
                )
    root = recognition.load_request(text, source)
    had_positions = root.document.marks is not None
    try:
        return _read_document(root, text, cache)
    except InputError:
        if had_positions:
            raise
    # JSON is parsed without line numbers for speed. Add them and retry, so that the error has one.
    root.document.load_marks()
    return _read_document(root, text, cache)


def _check_nesting(root: Field) -> None:
    """Raise InputError if `root` is nested deeper than `MAX_NESTING`.

    The limit leaves enough depth to serialize the job's document inside a list of jobs.
    """
    level = [root.value]
    for _ in range(MAX_NESTING + 1):
        children = (
            container.values() if isinstance(container, dict) else container for container in level
        )
        level = [value for values in children for value in values if isinstance(value, dict | list)]
    if level:
        raise InputError(
            f"it is nested more than {MAX_NESTING} deep.", Position(root.document.source)
        )


def _read_document(root: Field, text: str, cache: RequestCache | None) -> Request:
    if type(root.value) is dict and text.count("{") + text.count("[") > MAX_NESTING:
        _check_nesting(root)
    if type(root.value) is dict and "resources" in root.value:
        return make_request(flux.read_jobspec(root, cache), text)
    with limits.track_usage():
        if root.value is None:
            raise root.make_error("it is empty. The smallest request is: rspec: Core")
        return _read_any_dialect(root, text, {}, cache)


def _read_any_dialect(
    field: Field, text: str, defaults: Mapping[str, Field], cache: RequestCache | None = None
) -> Request:
    """Parse a whole request or one `any-of` item. `defaults` supplies the options it omits."""
    if isinstance(field.value, str) and field.parent:
        parsed = ParsedRequest(parse_bodies(field.value, field.get_position()), {}, {})
    elif any(find_spelling(key, ["any-of"]) for key in field.read_mapping()):
        return _read_any_of(field, text, defaults)
    elif any(find_spelling(key, _FLUX_ONLY_KEYS) for key in field.value):
        parsed = flux.read_jobspec(field, cache)
    else:
        for key in field.value:
            if not find_spelling(key, discussion.KEYS):
                message = format_unknown_word(
                    "key", key, (*discussion.KEYS, *_FLUX_ONLY_KEYS, "any-of")
                )
                raise field.get_child(key).make_error(message, at_key=True)
        parsed = discussion.read_discussion(field)
    return make_request(parsed._replace(options=_merge_defaults(parsed.options, defaults)), text)


def _merge_defaults(
    item_options: Mapping[str, Field], defaults: Mapping[str, Field]
) -> dict[str, Field]:
    """Return `defaults` overridden by `item_options`. "duration" and "work" override each other."""
    timing_keys = {"duration", "work"}
    ignored_keys = timing_keys if timing_keys & item_options.keys() else set()
    return {key: field for key, field in defaults.items() if key not in ignored_keys} | dict(
        item_options
    )


def _read_any_of(field: Field, text: str, defaults: Mapping[str, Field]) -> Request:
    keys = field.read_mapping(_ANY_OF_KEYS)
    items = keys["any-of"].read_list()
    if not items:
        raise keys["any-of"].make_type_error("a list of at least one request")
    # Constraints are conjoined with each item's own. The other options are only defaults.
    constraint = options.read_constraints(keys)
    inherited_options = {
        key: keys[key] for key in options.KEYS if key in keys.keys() - options.CONSTRAINT_READERS
    }
    requests: list[Request] = []
    alternatives: list[Alternative] = []
    for item in items:
        requests.append(_read_any_dialect(item, text, _merge_defaults(inherited_options, defaults)))
        alternatives += [
            replace(
                alternative, constraint=filters.join_conjuncts(constraint, alternative.constraint)
            )
            for alternative in requests[-1].alternatives
        ]
        limits.check_limit(
            len(alternatives), limits.MAX_ALTERNATIVES, "alternatives", item.get_position()
        )
        for key in options.REQUEST_READERS:
            name = key.replace("-", "_")
            if getattr(requests[-1], name) != getattr(requests[0], name):
                raise item.make_error(f'alternatives share one "{key}". Put it beside "any-of".')
    attributes = discussion.read_attributes(keys)
    if any(request.attributes for request in requests):
        attributes["any-of"] = [request.attributes for request in requests]
    warnings = tuple(dict.fromkeys(warning for request in requests for warning in request.warnings))
    return replace(
        requests[0], alternatives=tuple(alternatives), attributes=attributes, warnings=warnings
    )
