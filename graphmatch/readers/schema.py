"""Parsing of a cluster's property schema, and validation of resources against it."""

from collections.abc import Mapping
from typing import Any, Literal

from graphmatch.formats.documents import Field, describe_value, format_unknown_word
from graphmatch.model.filters import get_value_kind
from graphmatch.model.resources import PropertyRule, is_reserved_property, normalize_type_name
from graphmatch.model.routes import LATENCY, NETWORK_LINK
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.properties import is_plain_text

_PROPERTY_TYPES: tuple[Literal["string", "number", "integer", "boolean"], ...]
_PROPERTY_TYPES = ("string", "number", "integer", "boolean")
_KEYS = ("type", "required", "description")
_BUILT_IN_PROPERTIES = frozenset(
    {"id", "cpus", "device", "threads", "vendor", "overlay_name", "weight"}
)


def read_schema(field: Field) -> tuple[PropertyRule, ...]:
    field.read_mapping()
    return tuple(_read_rule(name, field.get_child(name)) for name in field.value)


def _read_rule(name: str, field: Field) -> PropertyRule:
    if is_reserved_property(name) or not is_plain_text(name):
        raise field.make_error(
            f"{describe_value(name)} cannot be the name of a property.", at_key=True
        )
    entries = field.read_mapping(_KEYS) if isinstance(field.value, Mapping) else {"type": field}
    if "type" not in entries:
        raise field.make_error(
            f'the property "{name}" needs a "type": {", ".join(_PROPERTY_TYPES)}.'
        )
    property_type = entries["type"].read_choice(_PROPERTY_TYPES, "type")
    description = entries["description"].read_string() if "description" in entries else ""
    required = entries.get("required")
    if required and isinstance(required.value, list | tuple):
        types = tuple(normalize_type_name(item.read_string()) for item in required.read_list())
        return PropertyRule(name, property_type, True, description, types)
    return PropertyRule(
        name, property_type, bool(required and required.read_boolean()), description
    )


def check_schema(draft: ClusterDraft) -> None:
    """Raise `InputError` for a property in `draft` that is undeclared, mistyped or missing."""
    if not draft.schema:
        return
    rules = {rule.name: rule for rule in draft.schema}
    required_rules = [rule for rule in draft.schema if rule.required]
    checked_signatures = set()
    for index, resource in enumerate(draft.resources):
        properties = resource.properties
        if (resource.type, id(properties)) in checked_signatures:
            continue
        checked_signatures.add((resource.type, id(properties)))
        for key, value in properties.items():
            if (resource.type, key) == (NETWORK_LINK, LATENCY):
                continue
            if key not in rules and key not in _BUILT_IN_PROPERTIES:
                raise draft.make_error(
                    index,
                    f"the schema has no such name: {format_unknown_word('property', key, rules)}",
                )
            if key in rules and not _has_type(value, rules[key].type):
                message = f'"{key}" must be of type {rules[key].type}, not {describe_value(value)}.'
                raise draft.make_error(index, message)
        for rule in required_rules:
            if resource.type in rule.on and rule.name not in properties:
                message = f'{resource.path} lacks "{rule.name}", which the schema requires.'
                raise draft.make_error(index, message)


def _has_type(value: Any, property_type: str) -> bool:
    if isinstance(value, list):
        return all(_has_type(item, property_type) for item in value)
    return (
        type(value) is int if property_type == "integer" else get_value_kind(value) == property_type
    )
