"""The vertices of a JGF graph, in each form that Fluxion and graphmatch write."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from graphmatch.formats.documents import Field
from graphmatch.model.resources import (
    NODE_TYPES,
    Resource,
    Status,
    normalize_type_name,
    parse_name_index,
)
from graphmatch.readers.flux import CONTAINMENT, get_pool_size, is_explicit_name
from graphmatch.readers.numbering import NUMBERED_TYPES
from graphmatch.readers.properties import NO_PROPERTIES
from graphmatch.readers.records import LenientMapping

EXTENSION_KEY = "graphmatch"  # the metadata key for attributes that Fluxion's JGF lacks

_STATUSES: dict[Any, Status] = {None: "up", 0: "up", 1: "down"}


@dataclass(slots=True, eq=False)
class JgfVertex:
    origin: Field
    paths: Mapping[str, str]  # by subsystem
    subsystem: str  # the subsystem whose path determines the parent
    name: str
    metadata: LenientMapping
    path: str = ""  # the inventory path; "" until the vertex is added to the draft


def read_vertex(origin: Field, record: LenientMapping, vertex_id: str) -> JgfVertex:
    metadata = LenientMapping(record["metadata"])
    paths: Mapping[str, Any] | None = metadata.get("paths", dict)
    if not paths:
        return JgfVertex(origin, {}, CONTAINMENT, _read_name(metadata, vertex_id), metadata)
    paths = LenientMapping(metadata["paths"]).entries if CONTAINMENT not in paths else paths
    for path in paths.values():
        if type(path) is not str or not path.startswith("/"):
            raise metadata["paths"].make_error('each path must be text that begins with "/".')
    subsystem = CONTAINMENT if CONTAINMENT in paths else next(iter(paths), CONTAINMENT)
    name = paths.get(subsystem, "").rpartition("/")[2]
    return JgfVertex(origin, paths, subsystem, name, metadata)


def _read_name(metadata: LenientMapping, vertex_id: str) -> str:
    """Return the name of a vertex without paths: its `name`, or its basename plus its id."""
    local_id = metadata.get("id", int)
    basename = metadata.get("basename", str) or metadata["type"].read_string()
    suffix = vertex_id if local_id is None else local_id if local_id >= 0 else ""
    return metadata.get("name", str) or f"{basename}{suffix}"


def build_resource(vertex: JgfVertex) -> Resource:
    metadata, name = vertex.metadata, vertex.name
    resource_type = normalize_type_name(metadata.get("type", str) or metadata["type"].read_string())
    unit = metadata.get("unit", str) or None
    size = get_pool_size(metadata.get("size", int), unit)
    rank = metadata.get("rank", int) if resource_type in NODE_TYPES else None
    status = _STATUSES.get(metadata.get("status", int))
    if status is None:
        raise metadata["status"].make_type_error("0 (up) or 1 (down)")
    properties = _read_properties(metadata)
    if resource_type in NUMBERED_TYPES:
        local_id = metadata.get("id", int)
        if (
            local_id is not None
            and local_id >= 0
            and local_id != parse_name_index(name, resource_type)
        ):
            properties = {**properties, "id": local_id}
    rank = None if rank == -1 else rank
    named = is_explicit_name(name, resource_type)
    resource = Resource(
        vertex.path, name, resource_type, size, unit, rank, status, properties, named
    )
    return (
        _apply_extension(resource, metadata[EXTENSION_KEY])
        if EXTENSION_KEY in metadata
        else resource
    )


def _read_properties(metadata: LenientMapping) -> Mapping[str, Any]:
    raw_properties = metadata.entries.get("properties")
    if not raw_properties:
        return NO_PROPERTIES
    if isinstance(raw_properties, list):
        return {item.read_string(): True for item in metadata["properties"].read_list()}
    properties: Mapping[str, Any] = metadata.get("properties", dict) or {}
    if "id" in properties and normalize_type_name(metadata["type"].read_string()) in NUMBERED_TYPES:
        return {"flux_id" if key == "id" else key: value for key, value in properties.items()}
    return properties


def _apply_extension(resource: Resource, field: Field) -> Resource:
    """Return `resource` with the overrides of `field`, the value of `EXTENSION_KEY`."""
    fields = field.read_mapping(("properties", "size", "drained", "named"))
    if "properties" in fields:
        typed_properties = {
            key: value.value for key, value in fields["properties"].read_mapping().items()
        }
        resource = resource._replace(properties={**resource.properties, **typed_properties})
    if "size" in fields:
        resource = resource._replace(size=fields["size"].read_number())
    if "drained" in fields and fields["drained"].read_boolean():
        resource = resource._replace(status="drained")
    if "named" in fields:
        resource = resource._replace(named=fields["named"].read_boolean())
    return resource
