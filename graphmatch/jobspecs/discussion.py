"""Reader for the dialect of the 2015 job-shape discussion: `tasks`, `rspec` and related keys."""

from collections.abc import Mapping
from typing import NamedTuple

from graphmatch.formats.documents import Field, describe_value
from graphmatch.jobspecs import options, resource_keys, routes
from graphmatch.jobspecs.bodies import make_body
from graphmatch.jobspecs.counts import read_count
from graphmatch.jobspecs.drafts import ResourceDraft, iter_drafts, normalize_resource_type
from graphmatch.jobspecs.flux import remove_secrets
from graphmatch.jobspecs.labels import resolve_links
from graphmatch.jobspecs.links import read_links
from graphmatch.jobspecs.normalization import normalize_drafts
from graphmatch.jobspecs.options import ParsedRequest
from graphmatch.jobspecs.pattern_drafts import parse_pattern_drafts
from graphmatch.jobspecs.recognition import is_pattern
from graphmatch.jobspecs.resource_keys import read_word
from graphmatch.jobspecs.task_groups import TaskGroupDraft, TaskOverride, lower_group
from graphmatch.model.counts import ONE, Count

_OVERRIDE_KEYS = ("rspec-overrides", "rspec-override")
_GROUP_KEYS = ("tasks", "rspec", "job-resources", *_OVERRIDE_KEYS)
_RESOURCE_KEYS = ("type", "id", "contains", "links", "tasks", *resource_keys.KEYS)
KEYS = (*_GROUP_KEYS, "task-groups", "attributes", *routes.KEYS, *options.KEYS)


class _Section(NamedTuple):
    """The top-level mapping of a request, or one item of its `task-groups`."""

    field: Field
    keys: Mapping[str, Field]
    name: str | None = None


def read_discussion(root: Field) -> ParsedRequest:
    """Parse the request at `root` into a single alternative."""
    keys = root.read_mapping(KEYS, resource_keys.NUMERIC_KEYS)
    sections = [_Section(root, keys)]
    if "task-groups" in keys:
        sections += map(_read_section, keys["task-groups"].read_list())
    job_resources = [draft for section in sections for draft in _read_job_resources(section)]
    groups = [
        _read_group(section)
        for section in sections
        if section.field is not root or keys.keys() & {"tasks", "rspec", *_OVERRIDE_KEYS}
    ]
    route_drafts = routes.read_routes(keys, _read_stage)
    if not (job_resources or groups or route_drafts):
        raise root.make_error('the request has no resources. Give it an "rspec".')
    labels = resolve_links(
        [*job_resources, *(draft for group in groups for draft in group.list_drafts())]
    )
    drafts, tasks = list(job_resources), []
    for group in groups:
        group_drafts, group_tasks = lower_group(group, labels)
        drafts += group_drafts
        tasks += group_tasks
    option_fields = {key: field for key, field in keys.items() if key in options.KEYS}
    body = make_body(normalize_drafts(drafts), tasks) if drafts else None
    if route_drafts or body is None:
        body = routes.add_routes(body, route_drafts)
    return ParsedRequest([body], option_fields, read_attributes(keys))


def read_attributes(keys: Mapping[str, Field]) -> dict[str, object]:
    """Return the `attributes` entry of `keys`, without its sensitive keys."""
    entries = keys["attributes"].read_mapping() if "attributes" in keys else {}
    return remove_secrets({key: field.value for key, field in entries.items()})


def _read_section(field: Field) -> _Section:
    for key, entry in field.read_mapping().items():
        if key in options.KEYS and key != "name":
            raise entry.make_error(
                f'"{key}" is for the whole job. Move it to the top.', at_key=True
            )
    keys = field.read_mapping(("name", *_GROUP_KEYS), resource_keys.NUMERIC_KEYS)
    return _Section(field, keys, read_word(keys["name"]) if "name" in keys else None)


def _read_job_resources(section: _Section) -> list[ResourceDraft]:
    """Return the drafts of `job-resources`. An untyped one is labeled with its name."""
    drafts = (
        _read_resources(section.keys["job-resources"]) if "job-resources" in section.keys else []
    )
    for draft in drafts:
        if draft.type is None and draft.label is None:
            draft.label = draft.name
    for draft in iter_drafts(drafts):
        if draft.tasks is not None:
            raise draft.make_error('job resources run no tasks. Move this want to "rspec".')
    return drafts


def _read_group(section: _Section) -> TaskGroupDraft:
    field, keys, name = section
    overrides = [
        _read_override(item)
        for key in _OVERRIDE_KEYS
        for item in (keys[key].read_list(or_one=True) if key in keys else ())
    ]
    task_count = _read_task_count(keys["tasks"]) if "tasks" in keys else ONE
    return TaskGroupDraft(
        field.get_position(), name, task_count, _read_rspec(field, keys), overrides
    )


def _read_stage(field: Field, keys: Mapping[str, Field]) -> TaskGroupDraft:
    return _read_group(_Section(field, keys, read_word(keys["name"]) if "name" in keys else None))


def _read_task_count(field: Field) -> Count:
    if field.value == 0 and field.value is not False:
        return Count.exactly(0)
    count, unit = read_count(field)
    if unit or count.min % 1:
        raise field.make_type_error("a whole number or a range")
    return count


def _read_override(field: Field) -> TaskOverride:
    keys = field.read_mapping(("task", "rspec"))
    if "task" not in keys:
        raise field.make_error('an override needs a "task", counted from 1.')
    return TaskOverride(keys["task"], _read_rspec(field, keys))


def _read_rspec(parent: Field, keys: Mapping[str, Field]) -> list[ResourceDraft]:
    """Return the drafts of `rspec`, or raise InputError at `parent` if there are none."""
    drafts = _read_resources(keys["rspec"]) if "rspec" in keys else []
    if not drafts:
        raise parent.make_error(
            '"rspec" is missing or empty. It says what each task needs: rspec: Core.'
        )
    return drafts


def _read_resources(field: Field) -> list[ResourceDraft]:
    """Read one resource or a list of them, each a type name, a mapping or a pattern."""
    drafts = []
    for item in field.read_list(or_one=True):
        if isinstance(item.value, str) and is_pattern(item.value):
            drafts += parse_pattern_drafts(item.value, item.get_position())
        else:
            drafts.append(_read_resource(item))
    return drafts


def _read_type(field: Field) -> str:
    word = read_word(field)
    if not word[0].isalpha() or any(character in word for character in " =:/{["):
        raise field.make_error(
            f"{describe_value(word)} is not a type. Write {{type: Node, count: 2}}."
        )
    return normalize_resource_type(word)


def _read_resource(field: Field) -> ResourceDraft:
    if isinstance(field.value, str):
        return ResourceDraft(field.get_position(), _read_type(field))
    keys = field.read_mapping(_RESOURCE_KEYS, resource_keys.NUMERIC_KEYS)
    draft = ResourceDraft(
        field.get_position(), _read_type(keys["type"]) if "type" in keys else None
    )
    resource_keys.apply_keys(draft, keys)
    if "id" in keys:
        if draft.type is None and draft.name is None:
            draft.name = read_word(keys["id"])
        elif draft.label is None:
            draft.label = read_word(keys["id"])
        else:
            raise keys["id"].make_error('"id" and "label" are synonyms here. Give only one.')
    if draft.type is None and draft.name is None:
        raise field.make_error('a want needs a "type", or the "id" of a resource of the cluster.')
    if "contains" in keys:
        draft.children = _read_resources(keys["contains"])
    if "links" in keys:
        read_links(keys["links"], draft, _read_resource)
    return draft
