"""graphmatch's own format: a tree of counted resources, and links between them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from graphmatch.formats.documents import Field
from graphmatch.model.resources import NODE_TYPES, Resource, Status, normalize_type_name
from graphmatch.readers import limits
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.properties import NO_PROPERTIES, read_properties, read_status
from graphmatch.readers.records import read_hostlist
from graphmatch.readers.schema import read_schema
lazy from graphmatch.readers.links import read_links
lazy from graphmatch.readers.network import read_network

_KEYS = ("type", "name", "names", "count", "size", "unit", "status", "properties", "contains")


@dataclass(slots=True)
class _ResourceEntry:
    """One entry of the file: the resources to create in each instance of its parent."""

    origin: Field
    type: str
    count: int
    names: list[str]  # assigned round-robin; empty if the names are generated
    size: float | None
    unit: str | None
    status: Status
    properties: Mapping[str, Any]
    contains: list[_ResourceEntry]
    next_name_index: int = 0


def read_native(root: Field, base: ClusterDraft | None = None) -> ClusterDraft:
    """Return the cluster `root`. With `base`, add to that, so that links may name its resources."""
    sections = root.read_mapping(("resources", "links", "network", "schema"))
    if "resources" not in sections:
        raise root.make_error('a cluster needs "resources": a list of what it has.')
    draft = base or ClusterDraft(root.document.source)
    if "schema" in sections:
        draft.schema = read_schema(sections["schema"])
    _expand_entries(
        _ResourceEntryReader().read_entries(sections["resources"], 1, 1), "", Counter(), draft
    )
    if "links" in sections:
        read_links(sections["links"], draft)
    if "network" in sections:
        read_network(sections["network"], draft)
    return draft


class _ResourceEntryReader:
    """Parses and counts all entries, so that limits are checked before any expansion."""

    def __init__(self) -> None:
        self.resource_count = 0

    def read_entries(self, field: Field, parent_count: int, depth: int) -> list[_ResourceEntry]:
        limits.check_depth(depth, field)
        return [
            self._read_entry(item, parent_count, depth) for item in field.read_list(or_one=True)
        ]

    def _read_entry(self, field: Field, parent_count: int, depth: int) -> _ResourceEntry:
        fields = field.read_mapping(_KEYS)
        if "type" not in fields:
            raise field.make_error('a resource needs a "type", such as node or core.')
        count, names = _read_count_and_names(fields, parent_count)
        self.resource_count += count * parent_count
        limits.check_resource_count(self.resource_count, field)
        children_field = fields.get("contains")
        return _ResourceEntry(
            field,
            normalize_type_name(fields["type"].read_string().strip()),
            count,
            names,
            fields["size"].read_number() if "size" in fields else None,
            fields["unit"].read_string().strip() if "unit" in fields else None,
            read_status(fields),
            read_properties(fields["properties"]) if "properties" in fields else NO_PROPERTIES,
            self.read_entries(children_field, count * parent_count, depth + 1)
            if children_field
            else [],
        )


def _read_count_and_names(fields: Mapping[str, Field], parent_count: int) -> tuple[int, list[str]]:
    """Return the resource count per parent, and the explicit names (empty if generated)."""
    count = fields["count"].read_integer(minimum=1) if "count" in fields else None
    if "name" in fields:
        if "names" in fields:
            raise fields["names"].make_error('give "name" or "names", not both.', at_key=True)
        name = fields["name"].read_string()
        if (count or 1) > 1 or "[" in name:
            raise fields["name"].make_error('"name" is for one resource. Use names: "node[0-3]".')
        return 1, [name]
    if "names" not in fields:
        return count or 1, []
    names = read_hostlist(fields["names"])
    if not names:
        raise fields["names"].make_type_error("one name or more")
    if count and len(names) not in (count, count * parent_count):
        expected = f"{count}" + (f", or {count * parent_count} in all" if parent_count > 1 else "")
        raise fields["names"].make_error(
            f"there are {len(names)} names, but the count is {expected}."
        )
    return count or len(names), names


def _expand_entries(
    entries: list[_ResourceEntry], parent_path: str, type_counts: Counter[str], draft: ClusterDraft
) -> None:
    """Add the resources of `entries` to `draft` below `parent_path`.

    `type_counts` has the next generated index of each type. It restarts inside each node.
    """
    for entry in entries:
        resource_type, names = entry.type, entry.names
        shared_fields = (
            resource_type,
            entry.size,
            entry.unit,
            None,
            entry.status,
            entry.properties,
            bool(names),
        )
        for _ in range(entry.count):
            if names:
                name = names[entry.next_name_index % len(names)]
                entry.next_name_index += 1
            else:
                name = f"{resource_type}{type_counts[resource_type]}"
                type_counts[resource_type] += 1
            path = f"{parent_path}/{name}"
            limits.check_path_length(len(path), entry.origin)
            draft.add_resource(Resource(path, name, *shared_fields), entry.origin)
            if entry.contains:
                _expand_entries(
                    entry.contains,
                    path,
                    Counter() if resource_type in NODE_TYPES else type_counts,
                    draft,
                )
