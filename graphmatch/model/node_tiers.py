"""Tiers: the static part of the packing order, by a node's weight and its scarce parts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from graphmatch.model.anchors import DEFAULT_WEIGHT, Anchor
from graphmatch.model.blueprints import Blueprint
from graphmatch.model.units import is_number

WEIGHT = "weight"  # the node property


class NodeTier(NamedTuple):
    """The nodes with `weight` whose scarce types are exactly `present_types`."""

    weight: float | None  # None if the cluster's nodes do not differ in weight
    present_types: tuple[str, ...]
    absent_types: tuple[str, ...]

    def includes(self, node: Anchor) -> bool:
        types = node.blueprint.parts_by_type.keys()
        return (
            self.weight in (None, node.weight)
            and types.isdisjoint(self.absent_types)
            and all(name in types for name in self.present_types)
        )

    def may_supply(self, amounts: Iterable[tuple[str, float]]) -> bool:
        """Return False if the tier's nodes lack one of the types in `amounts`."""
        return not any(name in self.absent_types for name, _ in amounts)


class NodeTiers:
    """A cluster's tiers, the preferred first: by weight, then without each of `scarce_types`."""

    def __init__(
        self,
        node_classes: Iterable[tuple[Collection[str], float | None]],
        scarce_types: Sequence[str],
    ) -> None:
        """`node_classes` has each combination of part types and weight that some node has."""
        self._scarce_types = scarce_types
        keys = sorted({(weight, self._get_flags(types)) for types, weight in node_classes})
        self.tiers = [
            NodeTier(
                weight,
                tuple(name for name, flag in zip(scarce_types, flags, strict=True) if flag),
                tuple(name for name, flag in zip(scarce_types, flags, strict=True) if not flag),
            )
            for weight, flags in keys
        ]
        self._indexes = {key: index for index, key in enumerate(keys)}
        self._has_weights = any(weight is not None for weight, _ in keys)
        self._cache: dict[tuple[Blueprint, float], int] = {}

    def get_index(self, node: Anchor) -> int:
        """Return the index in `tiers` of the tier that includes `node`, or 0 if it is no node."""
        key = node.blueprint, node.weight
        index = self._cache.get(key)
        if index is None:
            flags = self._get_flags(node.blueprint.parts_by_type)
            weight = node.weight if self._has_weights else None
            index = self._cache[key] = self._indexes[weight, flags] if node.blueprint.is_node else 0
        return index

    def get_sort_key(self, node: Anchor) -> tuple[int, int]:
        """Return the key of `node` in the complete packing order."""
        return self.get_index(node), node.order

    def _get_flags(self, types: Collection[str]) -> tuple[bool, ...]:
        return tuple(name in types for name in self._scarce_types)


def read_weight(value: object) -> float:
    """Return the weight of a node whose property `weight` is `value`, which may be no number."""
    if is_number(value):
        return float(value)
    return DEFAULT_WEIGHT


def list_scarce_types(type_sets: Sequence[Collection[str]], counts: Mapping[str, int]) -> list[str]:
    """Return the types in `counts` that are in some of `type_sets` only: GPUs, then the rarest."""
    scarce_types = [
        name for name in counts if 0 < sum(name in types for types in type_sets) < len(type_sets)
    ]
    return sorted(scarce_types, key=lambda name: (name != "gpu", counts[name], name))
