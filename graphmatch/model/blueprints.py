"""The structure of an anchor. Identical anchors share a blueprint, so no match reads their parts.

A set of parts is a bit mask: bit 0 is the anchor itself, and the rest follow depth first.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import IntFlag
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from graphmatch.model.resources import NODE_TYPES, get_parent_path


class EdgeFlags(IntFlag):
    """The kinds of edges that a resource has, besides `CONTAINS`."""

    HAS = 1
    GROUPED = 2
    USES = 4
    USED = 8
    USED_BY_NON_POOL = 16  # used by something that is not a pool


class Part(NamedTuple):
    """One resource of a blueprint. The order of the fields is that of the stored JSON array."""

    suffix: str  # its path relative to the anchor
    type: str
    size: float | None
    unit: str | None
    edge_flags: int
    child_pool_types: Sequence[str]  # outside nodes: the types of the pools directly below it
    name: str = ""  # the anchor's own name and properties are not in the blueprint
    named: bool = False
    properties: Mapping[str, Any] = {}


def get_thread_count(value: object) -> int:
    """Return the number of hardware threads of a core whose property `threads` is `value`."""
    return value if type(value) is int and value > 0 else 1


class Blueprint:
    def __init__(self, text: str) -> None:
        self.text = text
        parts, inner_anchor_types, span = msgspec.json.decode(text)
        self.parts = [Part(*part) for part in parts]
        # For each distinct anchor directly inside this one: its type, then its descendants' types.
        self._inner_anchor_types: list[list[str]] = inner_anchor_types
        self.span: int = span  # estimated anchors reachable over CONTAINS and HAS_A
        self.contains_anchors = bool(inner_anchor_types)
        self.type = self.parts[0].type
        self.is_node = self.type in NODE_TYPES
        self.suffixes = [part.suffix for part in self.parts]
        self.index = {suffix: index for index, suffix in enumerate(self.suffixes)}
        self.parents = [-1] + [self.index[get_parent_path(suffix)] for suffix in self.suffixes[1:]]
        self.all_parts = (1 << len(self.parts)) - 1
        self.parts_by_type: dict[str, int] = {}
        self.ancestor_masks: list[int] = []  # for each part: itself and its ancestors
        self.subtree_masks = [1 << index for index in range(len(self.parts))]
        self.containers = 0
        for index, (part, parent) in enumerate(zip(self.parts, self.parents, strict=True)):
            self.parts_by_type[part.type] = self.parts_by_type.get(part.type, 0) | 1 << index
            self.ancestor_masks.append(1 << index | (self.ancestor_masks[parent] if index else 0))
        for index in range(len(self.parts) - 1, 0, -1):
            self.subtree_masks[self.parents[index]] |= self.subtree_masks[index]
            self.containers |= 1 << self.parents[index]

    @cached_property
    def parts_by_edge_flag(self) -> dict[int, int]:
        """The mask of the parts that have each of the `EdgeFlags`."""
        return {
            flag: sum(1 << index for index, part in enumerate(self.parts) if part.edge_flags & flag)
            for flag in map(int, EdgeFlags)
        }

    @cached_property
    def pools(self) -> int:
        """The mask of the parts that are pools."""
        return sum(1 << index for index, part in enumerate(self.parts) if part.size is not None)

    @cached_property
    def cores_by_threads(self) -> dict[int, int]:
        """The mask of the cores that have each number of hardware threads."""
        masks: dict[int, int] = {}
        for index in iter_bits(self.parts_by_type.get("core", 0)):
            threads = get_thread_count(self.parts[index].properties.get("threads"))
            masks[threads] = masks.get(threads, 0) | 1 << index
        return masks

    @cached_property
    def totals(self) -> dict[str, float]:
        """The resource count of each type, or the sum of the sizes for a pool type."""
        totals: dict[str, float] = {}
        for part in self.parts:
            totals[part.type] = totals.get(part.type, 0) + (1 if part.size is None else part.size)
        return totals

    @cached_property
    def structure_ids(self) -> list[int]:
        """An id for each part, equal for parts whose subtrees have the same structure."""
        ids_by_structure: dict[object, int] = {}
        structure_ids = []
        for index, part in enumerate(self.parts):
            descendants = tuple(
                (self.parents[other] - index, self.parts[other][1:4])
                for other in iter_bits(self.subtree_masks[index] ^ 1 << index)
            )
            structure_ids.append(
                ids_by_structure.setdefault((part[1:4], descendants), len(ids_by_structure))
            )
        return structure_ids

    def get_types_below(self, part: int) -> set[str]:
        """Return the types of the descendants of `part`, including those in nested anchors."""
        descendants = self.subtree_masks[part] ^ 1 << part
        types = {
            resource_type
            for resource_type, mask in self.parts_by_type.items()
            if mask & descendants
        }
        return types.union(*self._inner_anchor_types)

    def find_smallest_containers(self, types: frozenset[str]) -> int:
        """Return the mask of the innermost parts that contain all of `types`."""
        if any(
            types.issubset(descendant_types) for _, *descendant_types in self._inner_anchor_types
        ):
            return 0
        candidates = sum(
            1 << other
            for other in iter_bits(self.containers | 1)
            if types <= self.get_types_below(other)
        )
        return sum(
            1 << other
            for other in iter_bits(candidates)
            if candidates & self.subtree_masks[other] == 1 << other
        )

    def sort_by_size(self, mask: int) -> list[int]:
        """Return the parts in `mask`, the smallest subtree first."""
        return sorted(iter_bits(mask), key=lambda part: self.subtree_masks[part].bit_count())

    def get_descendants(self, mask: int) -> int:
        """Return the mask of the strict descendants of the parts in `mask`."""
        if mask & 1:
            return self.all_parts ^ 1
        descendants = 0
        for part in iter_bits(mask & self.containers):
            descendants |= self.subtree_masks[part] ^ 1 << part
        return descendants

    def include_descendants(self, mask: int) -> int:
        return mask | self.get_descendants(mask) if mask & self.containers else mask

    def include_ancestors(self, mask: int) -> int:
        if mask.bit_count() == 1:
            return self.ancestor_masks[mask.bit_length() - 1]
        for part in iter_bits(self.containers & ~mask):
            if self.subtree_masks[part] & mask:
                mask |= 1 << part
        return mask


def iter_bits(mask: int) -> Iterator[int]:
    """Yield the indexes of the set bits of `mask`, in ascending order."""
    while mask:
        lowest_bit = mask & -mask
        yield lowest_bit.bit_length() - 1
        mask ^= lowest_bit
