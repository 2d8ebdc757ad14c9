"""Describes the matches that lie in single nodes as items with sizes, for bin packing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphmatch.model.filters import Filter
from graphmatch.model.plans import INSIDE, PlanNode
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.capacity_bounds import CapacityBounds
from graphmatch.search.counting.patterns import ItemSizes

# The capacity of the dimensions that express conflicts: an item of this size excludes all others.
WHOLE = 2**24


class Dimension(NamedTuple):
    """The parts, or the amount of a pool, of one type in a node that pass `where`."""

    type: str
    where: Filter | None
    is_job_exclusive: bool

    def includes(self, plan_node: PlanNode) -> bool:
        """Return whether everything that `plan_node` can match counts in this dimension."""
        return (
            self.type == plan_node.type
            and self.where in (None, plan_node.where)
            and self.is_job_exclusive <= plan_node.is_job_exclusive
        )


@dataclass(eq=False)
class Item:
    """One match of `bundle` at its minimum counts, or `step` more matches of `counted` in it."""

    bundle: PlanNode
    counted: PlanNode | None = None
    step: int = 1
    # By plan node: the number of its matches, its threads, or the amount that it debits.
    amounts: Counter[PlanNode] = field(default_factory=Counter)
    matches: dict[PlanNode, int] = field(default_factory=dict)  # by plan node with a total
    outside_pools: list[PlanNode] = field(default_factory=list)  # pools that nodes may share
    container: PlanNode | None = None  # a part with children, such as a socket
    # Whether `amounts` and `container` say all that decides how many fit a node.
    is_described: bool = True


def list_items(bundles: Sequence[PlanNode], bounds: CapacityBounds) -> list[Item]:
    """Return an item for each of `bundles`, followed by one for each total inside it."""
    items = []
    for bundle in bundles:
        base = Item(bundle, matches=_count_fewest_matches(bundle, 1))
        _add_amounts(base, bundle, 1, bounds, bundle.is_slot)
        items.append(base)
        for counted in bundle.analysis.share_bounds:
            count = counted.count
            is_stepped = counted in bundle.children and count.operator == "+" and not count.values
            step = count.operand if is_stepped else 1
            item = Item(bundle, counted, step, matches=_count_fewest_matches(counted, step))
            if counted in base.amounts:
                _add_amounts(item, counted, step, bounds, False)
            items.append(item)
    return items


def _count_fewest_matches(plan_node: PlanNode, count: int) -> dict[PlanNode, int]:
    """Return what `count` matches of `plan_node` add at least to each total, its own included."""
    bounds = {plan_node: (1, 1), **plan_node.analysis.share_bounds}
    return {counted: count * fewest for counted, (fewest, _) in bounds.items()}


def _add_amounts(
    item: Item, plan_node: PlanNode, amount: float, bounds: CapacityBounds, is_scoped: bool
) -> None:
    """Add `amount` of `plan_node`, with its descendants, to `item`.

    `is_scoped` is whether the children of `plan_node` are confined to the node by their slot.
    """
    item.amounts[plan_node] += amount  # type: ignore[assignment]
    is_node = plan_node.is_slot or plan_node.type in NODE_TYPES
    if not (is_node or plan_node.is_pool) and plan_node.children:
        is_plain = amount == 1 and not (plan_node.is_exclusive or plan_node.is_divided)
        if is_plain and not (item.container or plan_node.analysis.is_self_nesting):
            item.container = plan_node
        else:
            item.is_described = False
    elif not (is_node or plan_node.is_pool or _is_consumed(plan_node)):
        item.is_described = False
    is_selective = not is_node and (plan_node.pinned_path or plan_node.value_constraints)
    if plan_node.takes_all or not plan_node.split or is_selective:
        item.is_described = False
    for child in plan_node.children:
        child_amount = amount * bounds.get_requested_count(child)
        is_inside = not child.is_far_end and (
            child.is_slot or is_scoped or child.relation is INSIDE
        )
        if child.is_pool and (child.analysis.is_uses_target or not is_inside):
            item.amounts[child] += child_amount  # type: ignore[assignment]
            item.outside_pools += [] if child.is_per_thread or child.takes_all else [child]
            item.is_described &= not child.analysis.is_in_nodes
        elif child.phase or not is_inside:
            item.is_described = False
        elif not child.is_per_thread:
            _add_amounts(item, child, child_amount, bounds, is_scoped and child.is_slot)


def _is_consumed(plan_node: PlanNode) -> bool:
    is_single_use = plan_node.is_exclusive or plan_node.distinct
    return is_single_use and not plan_node.analysis.is_self_nesting


def _iter_consumers(item: Item) -> Iterator[PlanNode]:
    """Yield the plan nodes of `item` that use up parts or pools of its node."""
    for plan_node in item.amounts:
        if plan_node.is_pool:
            is_local = plan_node not in item.outside_pools and not plan_node.analysis.is_uses_target
            yield from [plan_node] if is_local and not plan_node.takes_all else ()
        elif _is_consumed(plan_node) and plan_node.type not in NODE_TYPES:
            yield plan_node
            yield from _list_local_thread_pools(plan_node)


def _list_local_thread_pools(plan_node: PlanNode) -> list[PlanNode]:
    return [p for p in plan_node.thread_pools if not (p.phase or p.analysis.is_uses_target)]


def list_dimensions(items: Sequence[Item]) -> list[Dimension]:
    """Return a dimension for each kind of consumer, and one for each type that has several."""
    dimensions = {
        Dimension(plan_node.type, plan_node.where, plan_node.is_job_exclusive): None
        for item in items
        for plan_node in _iter_consumers(item)
    }
    for resource_type, count in Counter(dimension.type for dimension in dimensions).items():
        if count > 1:
            is_job_exclusive = all(
                d.is_job_exclusive for d in dimensions if d.type == resource_type
            )
            dimensions[Dimension(resource_type, None, is_job_exclusive)] = None
    return list(dimensions)


def compute_sizes(
    items: Sequence[Item], dimensions: Sequence[Dimension], core_threads: tuple[int, int]
) -> ItemSizes:
    """Return the sizes of `items` on nodes whose cores have from and to `core_threads` threads."""
    thread_nodes = list({p: None for item in items for p in item.amounts if p.threads_per_core})
    linear = np.zeros((len(items), len(dimensions)))
    fractions = np.zeros((len(items), len(thread_nodes)))
    rounded = np.zeros((len(thread_nodes), len(dimensions)))

    def get_unit_size(plan_node: PlanNode) -> np.ndarray:
        return np.array([dimension.includes(plan_node) for dimension in dimensions], float)

    for index, plan_node in enumerate(thread_nodes):
        fewest_threads = min(core_threads[0], plan_node.threads_per_core)
        rounded[index] = get_unit_size(plan_node) + sum(
            get_unit_size(pool) * pool.count.min * pool.unit_scale * fewest_threads
            for pool in _list_local_thread_pools(plan_node)
        )
    for index, item in enumerate(items):
        for plan_node in _iter_consumers(item):
            amount = item.amounts[plan_node]
            if plan_node.threads_per_core:
                threads = min(core_threads[1], plan_node.threads_per_core)
                if plan_node.distinct and not plan_node.count.is_range:
                    amount += int(amount // plan_node.count.min * (-plan_node.count.min % threads))
                fractions[index, thread_nodes.index(plan_node)] = amount / threads
            elif not plan_node.is_per_thread:
                linear[index] += amount * get_unit_size(plan_node)
    is_exact = [not item.counted and bool(item.bundle.analysis.share_bounds) for item in items]
    return ItemSizes(linear, fractions, rounded, is_exact)


def list_conflict_dimensions(items: Sequence[Item]) -> list[tuple[list[float], float]]:
    """Return the item sizes and the capacity of each dimension that is the same on all nodes.

    An exclusive node admits nothing else, and a distinct one no other match of a node. The matches
    of a total need a match of their bundle.
    """
    bundles = [None if item.counted else item.bundle for item in items]
    nodes = [bundle if bundle and bundle.type in NODE_TYPES else None for bundle in bundles]
    dimensions: list[tuple[list[float], float]] = [
        (
            [
                WHOLE if node and node.is_exclusive else bool(bundle)
                for node, bundle in zip(nodes, bundles, strict=True)
            ],
            WHOLE,
        ),
        ([WHOLE if node and node.distinct else bool(node) for node in nodes], WHOLE),
    ]
    for item in items:
        if item.counted:
            fewest, most = item.bundle.analysis.share_bounds[item.counted]
            sizes = [
                item.step if other is item else -min(most - fewest, WHOLE) * (bundle is item.bundle)
                for other, bundle in zip(items, bundles, strict=True)
            ]
            dimensions.append((sizes, 0))
    return dimensions


def make_contained_item(item: Item) -> Item:
    """Return an item for one match of the container of `item`, with only what lies inside it."""
    contained = Item(item.bundle)
    pending = [item.container] if item.container else []
    for plan_node in pending:
        if plan_node in item.amounts and plan_node not in item.outside_pools:
            contained.amounts[plan_node] = item.amounts[plan_node]
            pending += plan_node.children
    return contained
