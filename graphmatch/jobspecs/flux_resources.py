"""Reader for RFC 14's `resources` and `tasks`. `resources` may also be a shape or a pattern."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphmatch.formats.documents import Field, describe_value
from graphmatch.jobspecs import limits
from graphmatch.jobspecs.bodies import (
    AlternativeBody,
    ensure_slot,
    iter_minimum_matches,
    list_slot_tasks,
    make_body,
)
from graphmatch.jobspecs.drafts import XOR_SLOT, ResourceDraft, iter_drafts, normalize_resource_type
from graphmatch.jobspecs.labels import resolve_links
from graphmatch.jobspecs.links import read_links
from graphmatch.jobspecs.normalization import (
    ExclusivityRule,
    is_enclosed,
    is_leaf,
    normalize_drafts,
)
from graphmatch.jobspecs.or_slots import expand_or_slots
from graphmatch.jobspecs.path_patterns import parse_path_pattern
from graphmatch.jobspecs.recognition import is_pattern
from graphmatch.jobspecs.resource_keys import KEYS, NUMERIC_KEYS, apply_id, apply_keys, read_word
from graphmatch.jobspecs.route_patterns import split_routes
from graphmatch.jobspecs.routes import add_routes
from graphmatch.jobspecs.shapes import parse_shape_drafts
from graphmatch.jobspecs.xor_slots import expand_xor_slots
from graphmatch.model.errors import Position
from graphmatch.model.request import (
    PER_INNER_SLOT,
    SLOT,
    ResourceRequest,
    TaskGroup,
    iter_resource_requests,
)

TASK_KEYS = ("slot", "count", "command", "attributes", "distribution")

_KEYS = ("type", "with", "id", "links", *KEYS)
_TASK_COUNT_KEYS = ("per_slot", "total", "per_resource")


def read_bodies(resources: Field, tasks: Field) -> list[AlternativeBody]:
    """Return one body for each combination of the xor_slots in `resources`."""
    if isinstance(resources.value, str):
        return parse_bodies(resources.value, resources.get_position(), tasks)
    items = [] if resources.value is None else resources.read_list(or_one=True)
    drafts = [_read_resource(item) for item in items]
    if not drafts:
        raise resources.make_type_error("a list of at least one resource")
    return _build_bodies(expand_xor_slots(drafts), is_enclosed, tasks)


def parse_bodies(text: str, origin: Position, tasks: Field | None = None) -> list[AlternativeBody]:
    """Return the bodies of `text`, a pattern or a shape that is located at `origin`."""
    if is_pattern(text):
        drafts, routes = split_routes(parse_path_pattern(text, origin, allows_routes=True))
        bodies = _build_bodies([(ensure_slot(drafts), [])], is_leaf, tasks) if drafts else []
        if not routes:
            return bodies
        return [add_routes(body, routes) for body in bodies] or [add_routes(None, routes)]
    variants = [
        (ensure_slot(variant_drafts), xor_labels)
        for variant_drafts, xor_labels in expand_xor_slots(parse_shape_drafts(text, origin))
    ]
    return _build_bodies(variants, is_enclosed, tasks)


def _read_resource(field: Field) -> ResourceDraft:
    keys = field.read_mapping(_KEYS, NUMERIC_KEYS)
    if "type" not in keys and "name" not in keys:
        raise field.make_error('a resource needs a "type".')
    resource_type = normalize_resource_type(read_word(keys["type"])) if "type" in keys else None
    draft = ResourceDraft(
        field.get_position(), SLOT if resource_type == XOR_SLOT else resource_type
    )
    apply_keys(draft, keys)
    if "id" in keys:
        apply_id(draft, keys["id"])
    draft.type = resource_type
    if "with" in keys:
        draft.children = [_read_resource(item) for item in keys["with"].read_list(or_one=True)]
    if "links" in keys:
        read_links(keys["links"], draft, _read_resource)
    return draft


def _build_bodies(
    variants: Sequence[tuple[list[ResourceDraft], list[str]]],
    default_exclusive: ExclusivityRule,
    tasks: Field | None,
) -> list[AlternativeBody]:
    """Normalize each of `variants` into a body that is named after its xor_slot labels."""
    all_labels = {draft.label for drafts, _ in variants for draft in iter_drafts(drafts)}
    bodies = []
    for xor_drafts, xor_labels in variants:
        for drafts, or_labels in expand_or_slots(xor_drafts):
            resolve_links(drafts)
            resource_requests = normalize_drafts(drafts, default_exclusive)
            groups, warnings = list_slot_tasks(drafts), list[str]()
            if tasks is not None and tasks.value is not None:
                groups = _read_tasks(tasks, resource_requests, all_labels, warnings)
                groups = _divide_groups(groups, or_labels, resource_requests)
            name = "+".join(xor_labels) or None
            bodies.append(
                make_body(resource_requests, groups)._replace(name=name, warnings=tuple(warnings))
            )
        limits.check_limit(
            len(bodies), limits.MAX_ALTERNATIVES, "alternatives", xor_drafts[0].position
        )
    return bodies


def _divide_groups(
    groups: list[TaskGroup],
    or_labels: Mapping[str, Sequence[str]],
    resource_requests: Sequence[ResourceRequest],
) -> list[TaskGroup]:
    """Replace each group of an or-slot with one per shape. A total is divided by their copies."""
    if not or_labels:
        return groups
    copy_counts = {
        request.label: int(count) for request, count in iter_minimum_matches(resource_requests)
    }
    divided = []
    for group in groups:
        labels = or_labels.get(group.slot, [group.slot])
        task_count, copy_count = group.count, sum(copy_counts[label] for label in labels)
        for label in labels:
            count = group.count
            if group.per == "total":
                count = -(-task_count * copy_counts[label] // copy_count)
                task_count, copy_count = task_count - count, copy_count - copy_counts[label]
            divided += [replace(group, slot=label, count=count)] if count else []
    return divided


def _read_tasks(
    field: Field,
    resource_requests: Sequence[ResourceRequest],
    all_labels: set[str | None],
    warnings: list[str],
) -> list[TaskGroup]:
    """Return the task groups in `field`, and append to `warnings` for unknown slot labels.

    `all_labels` holds the labels of every variant, including xor_slots that this one omits.
    """
    slots = {
        resource_request.label or "": resource_request
        for resource_request in iter_resource_requests(resource_requests)
        if resource_request.type == SLOT
    }
    entries = [item.read_mapping(TASK_KEYS) for item in field.read_list(or_one=True)]
    if not slots:
        warnings += ["the request has no slot, so its tasks cannot be placed."] if entries else []
        return []
    first_label = next(iter(slots))
    labeled_entries = [
        (read_word(keys["slot"]) if "slot" in keys else first_label, keys) for keys in entries
    ]
    # Tasks for an xor_slot that was not chosen are omitted, unless no task would remain.
    selected_entries = [
        (label, keys)
        for label, keys in labeled_entries
        if label in slots or label not in all_labels
    ]
    groups = []
    for label, keys in selected_entries or labeled_entries[:1]:
        if label not in slots:
            warnings.append(
                f'no slot has the label {describe_value(label)}; its tasks get "{first_label}".'
            )
        group = TaskGroup(label if label in slots else first_label)
        groups.append(
            _apply_task_count(group, keys["count"], resource_requests) if "count" in keys else group
        )
    return groups


def _apply_task_count(
    group: TaskGroup, field: Field, resource_requests: Sequence[ResourceRequest]
) -> TaskGroup:
    """Return `group` with the `per_slot`, `total` or `per_resource` count in `field`."""
    keys = field.read_mapping()
    count_keys = [key for key in _TASK_COUNT_KEYS if key in keys]
    if len(count_keys) != 1:
        field.read_mapping(_TASK_COUNT_KEYS)  # raises a more specific error for a misspelled key
        raise field.make_error(f"give exactly one of {', '.join(_TASK_COUNT_KEYS)}.")
    count_field, per = keys[count_keys[0]], count_keys[0].removeprefix("per_")
    if per == "resource":
        count_field.read_mapping(("type", "count"))
        count_field, type_field = count_field.get_child("count"), count_field.get_child("type")
        per = normalize_resource_type(read_word(type_field))
        if all(
            resource_request.type not in (per, None)
            for resource_request in iter_resource_requests(resource_requests)
        ):
            raise type_field.make_error(
                f"the request has no {describe_value(per)} to run tasks on."
            )
        per = PER_INNER_SLOT if per == SLOT else per
    return replace(group, count=count_field.read_integer(1, limits.MAX_TASKS), per=per)
