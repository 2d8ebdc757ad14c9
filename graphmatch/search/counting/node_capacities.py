"""Measures what each node has free, and finds the patterns of items that fit it."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from graphmatch.model.anchors import Anchor
from graphmatch.model.blueprints import iter_bits
from graphmatch.search.candidates import Candidates
from graphmatch.search.counting.items import (
    WHOLE,
    Item,
    compute_sizes,
    list_conflict_dimensions,
    list_dimensions,
    make_contained_item,
)
from graphmatch.search.counting.patterns import (
    ItemSizes,
    Pattern,
    PatternEnumerator,
    add_pattern_sets,
)

_MAX_CONTAINER_PATTERNS = 2_000  # pairs of patterns, when those of two sockets are added

type Amounts = tuple[float, ...]  # one for each dimension


class NodeCapacity(NamedTuple):
    """All that decides which patterns fit a node."""

    core_threads: tuple[int, int]  # the fewest and the most threads of a core
    amounts: Amounts
    container_amounts: tuple[Amounts, ...]  # of each socket, or whichever part the items ask for
    maximums: tuple[int, ...]  # by item


class NodeCapacities:
    def __init__(self, candidates: Candidates, items: Sequence[Item]) -> None:
        self._candidates, self._items = candidates, items
        self._dimensions = list_dimensions(items)
        self._get_availability = candidates.phase_views.views[None].get_availability
        self._has_threads = any(p.threads_per_core for item in items for p in item.amounts)
        containers = [item.container for item in items if item.container]
        self._container_type = containers[0].type if containers else None
        self._contained_items = [
            item for item in items if item.container and item.container.type == self._container_type
        ]
        for item in items:
            if item.container and (item.container.where or item not in self._contained_items):
                item.is_described = False
        self.is_complete = True  # False if `list_patterns` has omitted some

    def measure_node(self, node: Anchor, maximums: tuple[int, ...]) -> NodeCapacity:
        """Return the capacity of `node`, which takes at most `maximums` of the items."""
        blueprint = node.blueprint
        threads = (self._has_threads and blueprint.cores_by_threads) or (1,)
        containers = blueprint.parts_by_type.get(self._container_type or "", 0)
        return NodeCapacity(
            (min(threads), max(threads)),
            self._measure_parts(node, -1),
            tuple(
                sorted(
                    self._measure_parts(node, blueprint.subtree_masks[part])
                    for part in iter_bits(containers)
                )
            )
            if containers
            else (),
            maximums,
        )

    def list_patterns(
        self, capacities: Iterable[NodeCapacity]
    ) -> dict[NodeCapacity, tuple[Pattern, ...]]:
        """Return the maximal patterns of each of `capacities`."""
        groups: dict[tuple[int, int], list[NodeCapacity]] = {}
        for capacity in capacities:
            groups.setdefault(capacity.core_threads, []).append(capacity)
        return {
            capacity: patterns
            for core_threads, group in groups.items()
            for capacity, patterns in self._list_group_patterns(core_threads, group).items()
        }

    def _measure_parts(self, node: Anchor, subtree: int) -> Amounts:
        """Return the free amount of each dimension among the parts of `node` in `subtree`."""
        candidates, blueprint = self._candidates, node.blueprint
        availability = self._get_availability(node)
        amounts: list[float] = []
        for resource_type, where, is_job_exclusive in self._dimensions:
            mask = blueprint.parts_by_type.get(resource_type, 0)
            mask = subtree & (candidates.filter_parts(where, node, mask) if where else mask)
            if mask & blueprint.pools:
                get_amount = candidates.pool_allocator.get_unphased_capacity
                amounts.append(sum([get_amount(node, part) for part in iter_bits(mask)]))
            else:
                blocked = availability.closed | (availability.touched if is_job_exclusive else 0)
                amounts.append((mask & ~blocked).bit_count())
        return tuple(amounts)

    def _list_group_patterns(
        self, core_threads: tuple[int, int], capacities: Sequence[NodeCapacity]
    ) -> dict[NodeCapacity, tuple[Pattern, ...]]:
        """Return the patterns of `capacities`, which all have `core_threads`.

        Each way to fill a node's sockets is a variant of its capacity, with a further dimension for
        each item that needs a socket.
        """
        sizes = compute_sizes(self._items, self._dimensions, core_threads)
        conflicts = list_conflict_dimensions(self._items)
        columns = [column for column, _ in conflicts]
        columns += [[item is other for item in self._items] for other in self._contained_items]
        sizes = sizes._replace(
            linear=np.hstack([sizes.linear, np.array(columns, float).T]),
            rounded=np.hstack([sizes.rounded, np.zeros((len(sizes.rounded), len(columns)))]),
        )
        container_patterns = self._list_container_patterns(core_threads, capacities)
        variants = [
            (capacity, pattern)
            for capacity in capacities
            for pattern in container_patterns[capacity.container_amounts]
        ]
        limits = [limit for _, limit in conflicts]
        pattern_lists = self._enumerate_patterns(
            sizes,
            [(*capacity.amounts, *limits, *pattern) for capacity, pattern in variants],
            [capacity.maximums for capacity, _ in variants],
        )
        patterns: dict[NodeCapacity, set[Pattern]] = {capacity: set() for capacity in capacities}
        for (capacity, _), pattern_list in zip(variants, pattern_lists, strict=True):
            patterns[capacity].update(pattern_list)
        return {capacity: tuple(sorted(each, reverse=True)) for capacity, each in patterns.items()}

    def _list_container_patterns(
        self, core_threads: tuple[int, int], capacities: Sequence[NodeCapacity]
    ) -> dict[tuple[Amounts, ...], Sequence[Pattern]]:
        """Return the patterns of the contained items that each set of sockets holds together."""
        item_count = len(self._contained_items)
        container_sets = {capacity.container_amounts: None for capacity in capacities}
        amounts = list({each: None for containers in container_sets for each in containers})
        if not amounts:
            return dict.fromkeys(container_sets, ((0,) * item_count,))
        items = [make_contained_item(item) for item in self._contained_items]
        sizes = compute_sizes(items, self._dimensions, core_threads)
        pattern_lists = self._enumerate_patterns(
            sizes._replace(is_exact=[False] * item_count),
            amounts,
            [(WHOLE,) * item_count] * len(amounts),
        )
        patterns = dict(zip(amounts, pattern_lists, strict=True))

        def add_patterns(first: list[Pattern], second: list[Pattern]) -> list[Pattern]:
            if len(first) * len(second) > _MAX_CONTAINER_PATTERNS:  # use an upper bound instead
                first, second = (
                    [tuple(map(max, zip(*each, strict=True)))] for each in (first, second)
                )
            return add_pattern_sets(first, second)

        return {
            containers: reduce(add_patterns, map(patterns.__getitem__, containers), list[Pattern]())
            or [(0,) * item_count]
            for containers in container_sets
        }

    def _enumerate_patterns(
        self, sizes: ItemSizes, amounts: Sequence[Amounts], maximums: Sequence[Sequence[int]]
    ) -> list[list[Pattern]]:
        enumerator = PatternEnumerator(sizes, np.array(amounts, float), np.array(maximums, float))
        pattern_lists = enumerator.list_patterns()
        self._candidates.spend(sum(map(len, pattern_lists)) // 8)
        self.is_complete &= enumerator.is_complete
        return pattern_lists
