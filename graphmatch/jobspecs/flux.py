"""Reader for Flux jobspecs (RFC 14 and 25).

Flux submits many jobspecs that differ only in their commands and attributes. For speed, their
resources and tasks are cached in a RequestCache, and this module reads plain data, creating a
`Field` only for an option, an error or a key with a non-canonical spelling.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from graphmatch.formats.documents import Field, describe_value, find_spelling
from graphmatch.formats.json_codec import encode_json
from graphmatch.jobspecs import limits, options
from graphmatch.jobspecs.bodies import AlternativeBody, make_body
from graphmatch.jobspecs.cache import RequestCache
from graphmatch.jobspecs.flux_resources import TASK_KEYS, read_bodies
from graphmatch.jobspecs.options import ParsedRequest
from graphmatch.model.errors import InputError, format_suggestion
from graphmatch.model.request import PER_HOST, PER_HOST_CORE, TaskGroup

KEYS = ("resources", "tasks", "attributes", "version")
NAMESPACE = "graphmatch"  # the system attribute that holds the options which Flux does not define

_KEYS = frozenset(KEYS)
_TASK_KEYS = frozenset(TASK_KEYS)
_OPTION_KEYS = frozenset(options.KEYS)
_SENSITIVE_KEYS = frozenset({"environment", "files"})  # large or secret, so never in attributes
_PASSTHROUGH_KEYS = frozenset(
    {"cwd", "queue", "bank", "project", "dependencies", "job", "shell", "preemptible-after"}
)

_RFC_OPTION_KEYS = frozenset({"duration", "constraints"})
_NAMESPACE_KEYS = tuple(key for key in options.KEYS if key not in _RFC_OPTION_KEYS)
_GENERATED_KEYS = frozenset({"cwd", "environment", "shell"})  # Flux's commands and bindings set one
_PER_RESOURCE_PATH = ("system", "shell", "options", "per-resource")

_MAX_WARNINGS = 10


def read_jobspec(root: Field, cache: RequestCache | None) -> ParsedRequest:
    """Parse the jobspec at `root`, reusing resources and tasks from `cache` if it is given."""
    document = root.value
    if not _KEYS.issuperset(document):
        document = _normalize_keys(root, KEYS)
    task_placements, task_attributes = _split_tasks(root, document.get("tasks"))
    bodies = _get_bodies(root, document, task_placements, cache)
    option_fields, attributes, warnings = _split_attributes(
        root, document.get("attributes"), bodies
    )
    if task_rule := _read_per_resource(root, attributes):
        bodies = [_apply_task_rule(body, *task_rule) for body in bodies]
    if any(task_attributes):
        attributes["tasks"] = task_attributes
    return ParsedRequest(bodies, option_fields, attributes, warnings)


def _normalize_keys(field: Field, known_keys: tuple[str, ...]) -> dict[str, Any]:
    """Return the mapping in `field` with each key spelled as in `known_keys`."""
    return {key: entry.value for key, entry in field.read_mapping(known_keys).items()}


def _get_field(root: Field, key: str) -> Field:
    """Return the child of `root` for `key` in any spelling. Its value is None if absent."""
    return (
        root.get_child(key)
        if key in root.value
        else root.read_mapping(KEYS).get(key, root.get_child(key))
    )


def _split_tasks(root: Field, tasks: Any) -> tuple[Any, list[dict[str, Any]]]:
    """Return each task's (slot, count), which affect matching, and its other attributes."""
    if tasks is None:
        return None, []
    if type(tasks) is not list or not all(
        type(task) is dict and _TASK_KEYS.issuperset(task) for task in tasks
    ):
        tasks = [
            _normalize_keys(item, TASK_KEYS)
            for item in _get_field(root, "tasks").read_list(or_one=True)
        ]
    task_placements, task_attributes = [], []
    for task in tasks:
        remaining = task.copy()
        task_placements.append((remaining.pop("slot", None), remaining.pop("count", None)))
        if type(remaining.get("attributes")) is dict:
            remaining["attributes"] = remove_secrets(remaining["attributes"])
        task_attributes.append(remaining)
    return task_placements, task_attributes


def remove_secrets(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return `attributes` without `_SENSITIVE_KEYS`, at the top level and under "system"."""
    return {
        key: remove_secrets(value) if key == "system" and type(value) is dict else value
        for key, value in attributes.items()
        if key.lower() not in _SENSITIVE_KEYS
    }


def _get_bodies(
    root: Field, document: dict[str, Any], task_placements: Any, cache: RequestCache | None
) -> Sequence[AlternativeBody]:
    """Return the jobspec's bodies from `cache`, parsing and adding them on a cache miss."""
    # Positions with line numbers, or with the key path of an any-of item, are specific to one
    # document, so bodies that contain them are not cached.
    if cache is None or root.document.marks is not None or root.parent is not None:
        return _parse_bodies(root)
    key = encode_json((root.document.source, document.get("resources"), task_placements))
    return cache.get(key) or cache.add(key, _parse_bodies(root))


def _parse_bodies(root: Field) -> Sequence[AlternativeBody]:
    with limits.track_usage():
        return read_bodies(_get_field(root, "resources"), _get_field(root, "tasks"))


def _split_attributes(
    root: Field, attributes: Any, bodies: Sequence[AlternativeBody]
) -> tuple[dict[str, Field], dict[str, Any], tuple[str, ...]]:
    """Return the option fields, the attributes to store, and warnings about unknown keys.

    Flux lets users set any system attribute, so one with the name of an option may be their own. It
    is theirs if `NAMESPACE` is present, or if it is invalid in a jobspec that Flux generated.
    """
    option_fields: dict[str, Field] = {}
    ambiguous_keys: list[str] = []
    warnings: tuple[str, ...] = ()
    if attributes is None:
        return option_fields, {}, warnings
    field = _get_field(root, "attributes")
    if type(attributes) is not dict:
        raise field.make_type_error("a mapping of keys to values")
    stored_attributes: dict[str, Any] = {}
    for section, content in attributes.items():
        if section != "system" and section.lower() != "system":
            stored_attributes |= remove_secrets({section: content})
            if section != "user":
                warnings += (
                    _format_unknown_key_warning(section, "attributes", ("system", "user")),
                )
        elif content is not None:
            system = Field(content, root.document, field, section)
            if type(content) is not dict:
                raise system.make_type_error("a mapping of keys to values")
            has_namespace = content.get(NAMESPACE) is not None
            is_generated = not _GENERATED_KEYS.isdisjoint(content)
            for key, value in content.items():
                if key in _SENSITIVE_KEYS or key == NAMESPACE or value is None:
                    continue
                name = (
                    key
                    if key in _OPTION_KEYS or key in _PASSTHROUGH_KEYS
                    else _find_canonical_key(key)
                )
                if name in _OPTION_KEYS and (name in _RFC_OPTION_KEYS or not has_namespace):
                    option_fields[name] = Field(value, root.document, system, key)
                    if name in _RFC_OPTION_KEYS or not is_generated:
                        continue
                    ambiguous_keys.append(name)
                if name not in _SENSITIVE_KEYS:
                    stored_attributes.setdefault("system", {})[key] = value
                    if not name and len(warnings) < _MAX_WARNINGS:
                        warnings += (
                            _format_unknown_key_warning(key, "attributes.system", options.KEYS),
                        )
            if has_namespace:
                option_fields |= system.get_child(NAMESPACE).read_mapping(_NAMESPACE_KEYS)
    for name in ambiguous_keys:
        own_fields = {key: option_fields[key] for key in (name, "duration") if key in option_fields}
        try:
            options.make_request(ParsedRequest(bodies, own_fields, {}), "")
        except InputError as error:
            del option_fields[name]
            warnings += (
                f'"{name}" in attributes.system has no effect on the match: {error.message}',
            )
    return option_fields, stored_attributes, warnings


def _read_per_resource(root: Field, attributes: dict[str, Any]) -> tuple[int, str] | None:
    """Return the task count and `TaskGroup.per` of the shell option `per-resource`, or None."""
    value: Any = attributes
    for key in _PER_RESOURCE_PATH:
        if type(value) is not dict or (value := value.get(key)) is None:
            return None
    field = _get_field(root, "attributes")
    for key in _PER_RESOURCE_PATH:
        field = field.read_mapping().get(key) or field.get_child(key)
    keys = field.read_mapping(("type", "count"))
    resource_type = keys.get("type", field.get_child("type")).read_choice(("node", "core"))
    count = keys["count"].read_integer(1, limits.MAX_TASKS) if "count" in keys else 1
    return count, PER_HOST if resource_type == "node" else PER_HOST_CORE


def _apply_task_rule(body: AlternativeBody, count: int, per: str) -> AlternativeBody:
    """Return `body` with `count` tasks `per` node or core, in place of its own task counts."""
    tasks = [TaskGroup(group.slot, count, per) for group in body.tasks[:1]]
    return make_body(body.resources, tasks)._replace(name=body.name, warnings=body.warnings)


@lru_cache(maxsize=256)
def _find_canonical_key(key: str) -> str:
    """Return the canonical spelling of the system attribute `key`, or "" if it is unknown."""
    return find_spelling(key, _OPTION_KEYS | _PASSTHROUGH_KEYS | _SENSITIVE_KEYS) or ""


@lru_cache(maxsize=256)
def _format_unknown_key_warning(key: str, section: str, known_keys: tuple[str, ...]) -> str:
    suggestion = format_suggestion(key, known_keys)
    return f"{describe_value(key)} in {section} has no effect on the match.{suggestion}"
