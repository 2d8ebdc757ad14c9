"""Anchors, the units in which a match fetches the graph.

An anchor is a compute node or another small resource with all its parts, or one large container
without its contents. It carries the holds and statuses that apply to it.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from graphmatch.model.blueprints import Blueprint, iter_bits
from graphmatch.model.units import round_amount

# The packing order is one integer, so that one index sorts by it. Its bit fields are, from the most
# significant: whether the node is idle, its free cores, and its position.
IDLE_ORDER = 1 << 60
CORE_ORDER = 1 << 32
DEFAULT_WEIGHT = 1


type FreeCounts = frozendict[str, float]  # a node's `free_TYPE` properties


class ActiveHold(NamedTuple):
    """A hold of an allocated or reserved job on one part of an anchor."""

    job: str
    part: int
    amount: float
    exclusive: bool
    start: float
    end: float  # infinite if the hold has no end
    held_continuously: bool  # allocated, and not limited to a phase
    held_until_release: bool  # allocated up to the job's end, and so until its release
    parent: str | None
    owner: str | None = None  # None for a maintenance window
    is_owner_exclusive: bool | None = None  # of its job


class Anchor:
    __slots__ = (
        "blueprint",
        "container",
        "down",
        "holds",
        "order",
        "path",
        "position",
        "state",
        "weight",
    )

    def __init__(
        self,
        path: str,
        blueprint: Blueprint,
        position: int,
        order: int,
        down: int = 0,
        holds: Sequence[ActiveHold] = (),
    ) -> None:
        self.path = path
        self.blueprint = blueprint
        self.position = position  # nodes come first, by rank; then the rest, type by type
        self.order = order  # its key in the packing order, within its tier
        self.weight: float = DEFAULT_WEIGHT
        self.down = down  # the mask of the parts whose own status is not up
        self.holds = holds
        self.container: Anchor | None = None
        self.state: Hashable = None  # the cached result of `compute_state`

    def __repr__(self) -> str:
        return f"Anchor({self.path})"

    def get_paths(self, mask: int) -> list[str]:
        """Return the paths of the parts in `mask`."""
        path, suffixes = self.path, self.blueprint.suffixes
        if mask.bit_count() == 1:
            return [path + suffixes[mask.bit_length() - 1]]
        return [path + suffixes[part] for part in iter_bits(mask)]

    def list_ancestors(self) -> list[Anchor]:
        """Return this anchor and its containers, the nearest first."""
        ancestors = [self]
        while container := ancestors[-1].container:
            ancestors.append(container)
        return ancestors

    def compute_state(self) -> Hashable:
        """Return a key that is equal for anchors whose own holds and statuses have equal effects
        on every job that starts now."""
        holds = self.holds
        if all(
            hold.held_until_release and hold.held_continuously and not hold.parent for hold in holds
        ):
            self.state = (
                self.blueprint,
                self.down,
                *[(h.part, h.amount, h.exclusive) for h in holds],
            )
        else:
            self.state = object()
        return self.state

    def compute_free_counts(self) -> tuple[FreeCounts, float | None, int]:
        """Return a node's `free_*` and `_next_end` properties, and its packing order.

        Only continuous holds of top-level allocated jobs reduce the counts.
        """
        blueprint = self.blueprint
        owned, is_held = 0, False
        debits: dict[int, float] = {}
        next_end = math.inf
        anchor: Anchor | None = self
        while anchor:
            for (
                _,
                part,
                amount,
                exclusive,
                _,
                end,
                held_continuously,
                _,
                parent,
                _,
                _,
            ) in anchor.holds:
                if not held_continuously or parent or not (exclusive or anchor is self):
                    continue
                is_held = True
                if end < next_end:
                    next_end = end
                if exclusive:  # a container has only part 0, as the node does
                    owned |= blueprint.subtree_masks[part]
                elif blueprint.pools >> part & 1:
                    debits[part] = debits.get(part, 0) + amount
            anchor = anchor.container
        counts, order = _summarize_free_counts(blueprint, is_held, owned, tuple(debits.items()))
        first_end = None if next_end == math.inf else next_end
        return counts, first_end, order + self.position


ResourceRef = tuple[Anchor, int]  # a resource's anchor and part index


def get_path(resource: ResourceRef) -> str:
    return resource[0].path + resource[0].blueprint.suffixes[resource[1]]


def list_containers(resource: ResourceRef) -> list[ResourceRef]:
    """Return `resource` and its ancestors, the nearest first."""
    anchor, part = resource
    inner_refs = [(anchor, index) for index in iter_bits(anchor.blueprint.ancestor_masks[part])]
    return inner_refs[::-1] + [(container, 0) for container in anchor.list_ancestors()[1:]]


def group_by_anchor(resources: Iterable[ResourceRef]) -> dict[Anchor, int]:
    """Return the mask of the parts among `resources` for each anchor."""
    masks: dict[Anchor, int] = {}
    for anchor, part in resources:
        masks[anchor] = masks.get(anchor, 0) | 1 << part
    return masks


def compute_packing_order(idle: bool, free_cores: float) -> int:
    """Return the packing order of a node at position 0."""
    return idle * IDLE_ORDER + int(min(free_cores, (1 << 28) - 1)) * CORE_ORDER


@lru_cache(maxsize=4096)
def _summarize_free_counts(
    blueprint: Blueprint, is_held: bool, owned: int, debits: tuple[tuple[int, float], ...]
) -> tuple[FreeCounts, int]:
    counts = _count_free_by_type(blueprint, owned, dict(debits))
    counts[f"free_{blueprint.type}"] = 0 if is_held else 1
    return frozendict(counts), compute_packing_order(not is_held, counts.get("free_core", 0))


def _count_free_by_type(
    blueprint: Blueprint, owned: int, debits: Mapping[int, float]
) -> dict[str, Any]:
    """Return `free_TYPE` for each type, excluding the `owned` parts and the `debits` by part."""
    counts: dict[str, Any] = {}
    for resource_type, mask in blueprint.parts_by_type.items():
        if not mask & ~owned:
            free: float = 0
        elif not mask & blueprint.pools:
            free = (mask & ~owned).bit_count()
        elif debits or mask & owned:
            remaining_amounts = (
                (blueprint.parts[index].size or 0) - debits.get(index, 0)
                for index in iter_bits(mask & ~owned)
            )
            free = round_amount(sum(remaining_amounts))
        else:
            free = blueprint.totals[resource_type]
        counts["free_" + resource_type] = free
    return counts
