"""Resolves names, paths and hostlists to the resources of the cluster."""

from collections.abc import Sequence

from graphmatch.formats.hostlists import expand_hostlist
from graphmatch.model.anchors import ResourceRef
from graphmatch.model.plans import NamedResource
from graphmatch.model.resources import get_base_name
from graphmatch.operations.unit_of_work import UnitOfWork


def look_up_name(uow: UnitOfWork, name: str, resource_type: str | None) -> list[NamedResource]:
    """Return the resources of `resource_type` (None: any) that a name or a path denotes."""
    return _look_up_names(uow, [name], resource_type)[name]


def look_up_hostlists(
    uow: UnitOfWork, hostlists: Sequence[str], resource_type: str | None = None
) -> dict[str, list[NamedResource]]:
    """Expand `hostlists`, and return each name or path with the resources that it denotes."""
    exact_paths = uow.working_set.locate(text for text in hostlists if text.startswith("/"))
    names = [
        name
        for text in hostlists
        for name in ([text] if text in exact_paths else expand_hostlist(text))
    ]
    return _look_up_names(uow, names, resource_type)


def _look_up_names(
    uow: UnitOfWork, names: Sequence[str], resource_type: str | None
) -> dict[str, list[NamedResource]]:
    plain_names = [name for name in names if not name.startswith("/")]
    by_name = uow.anchors.find_by_name(plain_names) if plain_names else {}
    by_path = uow.working_set.locate(name for name in names if name.startswith("/"))
    results = {}
    for name in names:
        if name in by_path:
            matches = [_describe_resource(name, by_path[name])]
        else:
            matches = by_name.get(name.lower(), [])
        results[name] = _select_best_matches(
            name, [match for match in matches if resource_type in (None, match.type)]
        )
    return results


def _describe_resource(path: str, resource: ResourceRef) -> NamedResource:
    anchor, part = resource
    resource_type = anchor.blueprint.parts[part].type
    name = get_base_name(path)
    return NamedResource(path, name, resource_type, anchor.blueprint.is_node, True)


def _select_best_matches(name: str, matches: Sequence[NamedResource]) -> list[NamedResource]:
    """Prefer the exact letter case of `name`, then names from the user's files to others."""
    exact = [match for match in matches if match.name == name] or list(matches)
    return [match for match in exact if match.is_user_named] or exact
