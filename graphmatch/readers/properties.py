"""Validation and normalization of resource properties for storage."""

import re
from collections.abc import Mapping
from math import isfinite
from typing import Any

from graphmatch.formats.documents import Field, describe_value
from graphmatch.model.filters import get_value_kind
from graphmatch.model.resources import (
    STATUSES,
    Resource,
    Status,
    is_reserved_property,
    to_stored_property,
)
from graphmatch.readers.draft import ClusterDraft

NO_PROPERTIES: Mapping[str, Any] = Resource._field_defaults["properties"]

_CONTROL_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")
_MAX_KEY_LENGTH = 255
_STORABLE_DESCRIPTION = (
    "text, a finite number of at most 64 bits, true, false, or a list of one of these kinds"
)


def is_plain_text(text: str) -> bool:
    """Return whether `text` is non-blank and free of control characters and surrogates."""
    return bool(text.strip()) and (text.isprintable() or not _CONTROL_PATTERN.search(text))


def read_properties(field: Field) -> Mapping[str, Any]:
    """Return the properties in `field`: a mapping, or a list of names that are each true."""
    if isinstance(field.value, Mapping):
        return field.value
    if isinstance(field.value, list | tuple):
        return {item.read_string(): True for item in field.read_list()}
    raise field.make_type_error("a mapping, or a list of names")


def read_status(keys: Mapping[str, Field]) -> Status:
    return keys["status"].read_choice(STATUSES, "status") if "status" in keys else "up"


def normalize_properties(draft: ClusterDraft) -> None:
    """Normalize the properties in `draft`, so that equal properties share one mapping."""
    by_content: dict[str, Mapping[str, Any]] = {"[]": NO_PROPERTIES}
    # Each entry references its source mapping, so that the mapping's id() cannot be reused.
    by_identity: dict[int, tuple[Mapping[str, Any], Mapping[str, Any]]] = {}
    for index, resource in enumerate(draft.resources):
        raw_properties = resource.properties
        if raw_properties is NO_PROPERTIES:
            continue
        if id(raw_properties) not in by_identity:
            normalized = _normalize_resource_properties(draft, index)
            shared = by_content.setdefault(repr(sorted(normalized.items())), normalized)
            by_identity[id(raw_properties)] = raw_properties, shared
        draft.resources[index] = Resource(
            *resource[:7], by_identity[id(raw_properties)][1], resource.named
        )


def _normalize_resource_properties(draft: ClusterDraft, index: int) -> dict[str, Any]:
    """Return the storable properties of the resource at `index`.

    An invalid property raises `InputError`. If `draft.lenient`, it is instead renamed or dropped
    with a warning.
    """
    normalized = {}
    raw_properties = draft.resources[index].properties
    for key, value in raw_properties.items():
        stored_value = _to_storable_value(value)
        if not (isinstance(key, str) and is_plain_text(key) and len(key) <= _MAX_KEY_LENGTH):
            message = f"{describe_value(key)} cannot be the name of a property."
        elif stored_value is None:
            message = f"the property {describe_value(key)} must be {_STORABLE_DESCRIPTION}."
        elif not is_reserved_property(key):
            normalized[key] = stored_value
            continue
        elif draft.lenient and (stored_key := to_stored_property(key)) not in raw_properties:
            draft.warnings.append(f'The property "{key}" is reserved, and became "{stored_key}".')
            normalized[stored_key] = stored_value
            continue
        else:
            message = f"graphmatch needs the property name {describe_value(key)}. Choose another."
        if not draft.lenient:
            raise draft.make_error(index, message)
        draft.warnings.append(f"A property was left out: {message}")
    return normalized


def _to_storable_value(value: Any) -> Any:
    """Return `value` as Neo4j will store it, or None if Neo4j cannot store it."""
    if value is None or value == "":
        return True
    if not isinstance(value, list | tuple):
        return value if _is_scalar(value) else None
    if not all(map(_is_scalar, value)) or len(set(map(get_value_kind, value))) > 1:
        return None
    return list(map(float, value) if float in map(type, value) else value)


def _is_scalar(value: object) -> bool:
    if isinstance(value, int):
        return -(2**63) <= value < 2**63
    if isinstance(value, float):
        return isfinite(value)
    return isinstance(value, str) and not _SURROGATE_PATTERN.search(value)
