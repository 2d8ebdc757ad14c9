"""A cluster as its files describe it: resources and the edges between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

Status = Literal["up", "down", "drained"]
STATUSES: tuple[Status, ...] = ("up", "down", "drained")

NODE_TYPES = frozenset({"node", "storage_node"})

# The stored graph needs these labels and property names for itself, as it does every property
# that begins with one of the prefixes.
RESERVED_TYPES = frozenset({"anchor", "blueprint", "event", "job", "ledger", "resource", "slot"})
RESERVED_PROPERTIES = frozenset({"path", "name", "type", "status", "size", "unit", "rank"})
RESERVED_PREFIXES = ("_", "free_")
# The property of a root at which the whole cluster ends: the `expiration` of Flux's R.
EXPIRATION_PROPERTY = "flux_expiration"


class Resource(NamedTuple):
    """One resource. Its container's path is `path` without the last component."""

    path: str
    name: str
    type: str
    size: float | None = None  # set for every resource of a pool type
    unit: str | None = None
    rank: int | None = None  # every node has one
    status: Status = "up"
    properties: Mapping[str, Any] = frozendict()  # values, or lists of one kind of value
    named: bool = False  # the name is from the cluster's files, not generated


class Edge(NamedTuple):
    kind: Literal["HAS_A", "USES"]
    source: str
    target: str


@dataclass(frozen=True, slots=True)
class PropertyRule:
    """The declaration of a custom property in a cluster's schema."""

    name: str
    type: Literal["string", "number", "integer", "boolean"]
    required: bool = False
    description: str = ""
    on: tuple[str, ...] = ("node",)  # the types for which `required` holds


@dataclass(frozen=True, slots=True)
class Inventory:
    """Resources in the order of their file, each after its container."""

    resources: Sequence[Resource]
    edges: Sequence[Edge] = ()
    schema: tuple[PropertyRule, ...] = ()
    warnings: tuple[str, ...] = field(default=(), compare=False)


def is_reserved_property(key: str) -> bool:
    return key in RESERVED_PROPERTIES or key.startswith(RESERVED_PREFIXES)


def to_stored_property(flux_name: str) -> str:
    """Return the key under which Flux's property `flux_name` is stored."""
    return f"flux_{flux_name}" if is_reserved_property(flux_name) else flux_name


def to_flux_property(key: str) -> str:
    """Return Flux's name for the stored property `key`: the inverse of `to_stored_property`."""
    flux_name = key.removeprefix("flux_")
    return flux_name if is_reserved_property(flux_name) else key


def normalize_type_name(word: str) -> str:
    lower = word.lower()
    return "license" if lower == "licence" else lower


@lru_cache(maxsize=4096)
def parse_name_index(name: str, resource_type: str) -> int | None:
    """Return the index if `name` is `resource_type` followed by digits, else None."""
    digits = name[len(resource_type) :]
    is_generated = (
        name.lower().startswith(resource_type.lower()) and digits.isdecimal() and len(digits) < 10
    )
    return int(digits) if is_generated else None


def get_parent_path(path: str) -> str:
    """Return the path of the container of `path`, or an empty string for a root."""
    return path.rpartition("/")[0]


def get_base_name(path: str) -> str:
    """Return the last component of `path`."""
    return path.rpartition("/")[2]


def list_ancestor_paths(path: str) -> list[str]:
    """Return the paths of all containers of `path`, the nearest first."""
    ancestor_paths = []
    while path := get_parent_path(path):
        ancestor_paths.append(path)
    return ancestor_paths


def is_within_path(path: str, container: str) -> bool:
    """Return whether `path` is `container` or one of its descendants."""
    return path == container or path.startswith(container + "/")
