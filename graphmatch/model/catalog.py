"""A summary of a cluster's resource types, for the planner. Only a load changes it."""

from functools import cached_property
from typing import Any

import msgspec
from msgspec import field

from graphmatch.model.node_tiers import NodeTiers, list_scarce_types
from graphmatch.model.resources import NODE_TYPES, PropertyRule


class TypeInfo(msgspec.Struct):
    """The summary of one resource type. Each `name=` is the key in the stored JSON."""

    count: int = 0
    is_pool: bool = field(default=False, name="pool")
    units: list[str | None] = field(default_factory=list)  # a pool's amounts are in the first
    # The types of the anchors that are, or have a part, of this type.
    anchor_types: list[str] = field(default_factory=list, name="homes")
    # Each distinct set of types among the descendants of one resource.
    descendant_type_sets: list[list[str]] = field(default_factory=list, name="contents")
    # The types of the pools directly below a resource.
    child_pool_types: list[str] = field(default_factory=list, name="offers")
    # The target types of its HAS_A edges, and of its USES edges.
    has_a_types: list[str] = field(default_factory=list, name="has")
    used_types: list[str] = field(default_factory=list, name="uses")
    # Whether some resource is used by a non-pool, and whether some is used by nothing.
    is_used_by_non_pool: bool = field(default=False, name="tied")
    has_unused_resources: bool = field(default=False, name="open")
    # Whether some resource contains other anchors, and the most anchors that one reaches.
    contains_anchors: bool = field(default=False, name="spans")
    maximum_span: int = field(default=0, name="span")
    positions: tuple[int, int] = (0, 0)  # of the first and the last anchor of this type
    license_names: list[str] = field(default_factory=list, name="products")  # the licences' names

    @property
    def descendant_types(self) -> set[str]:
        return set().union(*self.descendant_type_sets)

    @property
    def in_nodes(self) -> bool:
        return not NODE_TYPES.isdisjoint(self.anchor_types)

    @property
    def only_in_nodes(self) -> bool:
        return NODE_TYPES.issuperset(self.anchor_types)


class Catalog(msgspec.Struct, eq=False, dict=True):
    """All types of one cluster. It is compared and hashed by identity, as a key of caches."""

    types: dict[str, TypeInfo] = field(default_factory=dict)
    schema: tuple[PropertyRule, ...] = ()
    threads: list[Any] = field(default_factory=list)  # the values of the cores' property `threads`
    expiration: float | None = None  # no job may end after it
    # Each distinct set of types inside a node, with the weights of such nodes. It is empty if all
    # nodes have the same weight.
    node_weights: list[tuple[list[str], list[float]]] = field(default_factory=list)

    @cached_property
    def node_tiers(self) -> NodeTiers:
        type_sets = [
            types for name in NODE_TYPES for types in self.get_type_info(name).descendant_type_sets
        ]
        # Cores and their containers, such as sockets, are the structure of a node and never scarce.
        counts = {
            name: info.count
            for name, info in self.types.items()
            if name != "core" and "core" not in info.descendant_types
        }
        node_classes: list[tuple[list[str], float | None]] = [
            (types, weight) for types, weights in self.node_weights for weight in weights
        ]
        # `type_sets` does not say whether some node has no parts, so that tier is always included.
        return NodeTiers(
            node_classes or [(types, None) for types in [*type_sets, []]],
            list_scarce_types(type_sets, counts),
        )

    @cached_property
    def size(self) -> int:
        return sum(info.count for info in self.types.values())

    @property
    def anchor_count(self) -> int:
        return 1 + max((info.positions[1] for info in self.types.values()), default=0)

    def get_type_info(self, resource_type: str | None) -> TypeInfo:
        """Return the summary of `resource_type`, which is empty if the cluster has no such type."""
        return self.types.get(resource_type or "") or TypeInfo()

    def get_grouped_types(self, resource_type: str) -> set[str]:
        """Return the types that `resource_type` may reach by containment and one HAS_A edge."""
        sources = {resource_type} | self.get_type_info(resource_type).descendant_types
        targets = {
            target for source in sources for target in self.get_type_info(source).has_a_types
        }
        return targets.union(*(self.get_type_info(target).descendant_types for target in targets))

    def to_text(self) -> str:
        return msgspec.json.encode(self).decode()

    @staticmethod
    def from_text(text: str) -> Catalog:
        return msgspec.json.decode(text, type=Catalog)


def get_type_label(resource_type: str) -> str:
    """Return the stored label of `resource_type`: `StorageNode` for `storage_node`."""
    return "".join(word.capitalize() for word in resource_type.replace("-", "_").split("_"))
