"""Overlays: files that add resources, with links to a loaded cluster, and outlast its reloads.

An overlay is a set of trees beside the cluster's own. Their roots have the property `overlay_name`,
and each of its links has an end in one of them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphmatch.formats import documents
from graphmatch.formats.documents import Field
from graphmatch.model.errors import InputError
from graphmatch.model.resources import Inventory, Resource
from graphmatch.readers.draft import ClusterDraft, make_error_at
from graphmatch.readers.native import read_native
from graphmatch.readers.validation import validate_draft

OVERLAY_PROPERTY = "overlay_name"


def read_overlay(
    source: Path | str | Mapping[str, Any] | Inventory, text: str | None, hosts: str | None
) -> Field:
    """Return the document of an overlay. The arguments are those of `read_cluster`."""
    if hosts is not None or isinstance(source, Inventory):
        raise InputError("an overlay is a YAML file or a mapping, and takes no hosts.")
    if isinstance(source, Path | str):
        text = documents.read_text(source) if text is None else text
        document = documents.parse_document(text, str(source))
    else:
        document = documents.wrap_value(source, "overlay")
    if not isinstance(document.value, Mapping):
        raise document.make_error('an overlay is YAML with the keys "resources" and "links".')
    document.read_mapping(("resources", "links"))
    return document


def apply_overlay(cluster: Inventory, name: str, document: Field) -> Inventory:
    """Return `cluster` with `document` in place of its overlay `name`, if it has one."""
    names = _get_overlay_names(cluster.resources)
    base = Inventory(
        [r for r in cluster.resources if names.get(_get_root(r.path)) != name],
        [e for e in cluster.edges if name not in (names.get(_get_root(end)) for end in e[1:])],
        cluster.schema,
    )
    draft = read_native(document, ClusterDraft.from_inventory(base, document.document.source))
    own_roots = set()
    for index in range(len(base.resources), len(draft.resources)):
        resource = draft.resources[index]
        if resource.type == "node":
            raise draft.make_error(
                index,
                "an overlay has no nodes of its own. Link to them: (rack1)-[has-a]->(n[1-4]).",
            )
        if resource.path == _get_root(resource.path):
            own_roots.add(resource.path)
            draft.update_resource(index, properties={**resource.properties, OVERLAY_PROPERTY: name})
    for edge in draft.edges.keys() - set(base.edges):
        other_roots = {_get_root(end) for end in edge[1:]} - own_roots
        if own_roots.isdisjoint(map(_get_root, edge[1:])):
            message = "one end of this link must be a resource of the overlay."
            raise make_error_at(draft.edges[edge], message)
        if other_names := sorted(names[root] for root in other_roots if root in names):
            message = f'this link ends in the overlay "{other_names[0]}". Put both in one file.'
            raise make_error_at(draft.edges[edge], message)
    return validate_draft(draft)


def keep_overlays(inventory: Inventory, loaded: Inventory) -> Inventory:
    """Return `inventory` with those overlays of `loaded` that it does not have itself."""
    own_names = set(_get_overlay_names(inventory.resources).values())
    names = {r: n for r, n in _get_overlay_names(loaded.resources).items() if n not in own_names}
    if not names:
        return inventory
    paths = {resource.path for resource in inventory.resources}
    for root in sorted(paths.intersection(names)):
        raise InputError(
            f'{root} is also in the overlay "{names[root]}". Remove it from there first.'
        )
    kept = [r._replace(rank=None) for r in loaded.resources if _get_root(r.path) in names]
    paths.update(resource.path for resource in kept)
    edges, lost_paths = [], dict[str, list[str]]()
    for edge in loaded.edges:
        name = names.get(_get_root(edge.source)) or names.get(_get_root(edge.target))
        if name and edge.source in paths and edge.target in paths:
            edges.append(edge)
        elif name:
            lost_paths.setdefault(name, []).extend(end for end in edge[1:] if end not in paths)
    warnings = [
        f'the overlay "{name}" loses {len(lost):,} of its links, such as that to {lost[0]}. '
        "Load it again if they should come back."
        for name, lost in lost_paths.items()
    ]
    combined = replace(
        inventory,
        resources=[*inventory.resources, *kept],
        edges=[*inventory.edges, *edges],
        warnings=(*inventory.warnings, *warnings),
    )
    return validate_draft(ClusterDraft.from_inventory(combined, "the cluster with its overlays"))


def _get_overlay_names(resources: Iterable[Resource]) -> dict[str, str]:
    """Map the path of each root of an overlay to the overlay's name."""
    return {
        resource.path: name
        for resource in resources
        if isinstance(name := resource.properties.get(OVERLAY_PROPERTY), str)
        and resource.path == _get_root(resource.path)
    }


def _get_root(path: str) -> str:
    return "/" + path.split("/", 2)[1]
