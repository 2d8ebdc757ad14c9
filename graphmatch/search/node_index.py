"""All anchors of a cluster, with its nodes grouped by packing order and free counts."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from graphmatch.model.anchors import Anchor, FreeCounts
from graphmatch.model.node_tiers import NodeTiers
from graphmatch.model.plans import CandidateFilter
from graphmatch.search.node_sets import build_mask, iter_selected


class NodeIndex:
    """Answers a candidate filter by testing each distinct `FreeCounts` once, not each node."""

    def __init__(self, anchors: Iterable[Anchor], node_tiers: NodeTiers) -> None:
        self._node_tiers = node_tiers
        self.anchors = sorted(anchors, key=attrgetter("position"))  # positions have no gaps
        positions: dict[str, list[int]] = {}
        for anchor in self.anchors:
            positions.setdefault(anchor.blueprint.type, []).append(anchor.position)
        self._type_masks = {name: build_mask(members) for name, members in positions.items()}
        # By tier, by the packing order without the position, then by free counts: a mask of nodes.
        self._buckets: list[dict[int, dict[FreeCounts, int]]] = [{} for _ in node_tiers.tiers]
        self._orders: list[list[int]] = [[] for _ in node_tiers.tiers]
        self._entries: dict[Anchor, tuple[int, FreeCounts]] = {}  # each node's order and counts

    def update(self, nodes: Sequence[Anchor], counts: FreeCounts, order: int) -> None:
        """File distinct `nodes` of one tier under `counts`, and set `order` plus their position."""
        mask = build_mask([node.position for node in nodes])
        tier_index = self._node_tiers.get_index(nodes[0])
        buckets = self._buckets[tier_index]
        for old_order, old_counts in filter(None, set(map(self._entries.get, nodes))):
            bucket = buckets[old_order]
            if remaining := bucket[old_counts] & ~mask:
                bucket[old_counts] = remaining
            else:
                del bucket[old_counts]
        entry = order, counts
        for node in nodes:
            self._entries[node], node.order = entry, order + node.position
        if order not in buckets:
            buckets[order] = {}
            insort(self._orders[tier_index], order)
        bucket = buckets[order]
        bucket[counts] = bucket.get(counts, 0) | mask

    def get_type_mask(self, types: Iterable[str]) -> int:
        return sum(self._type_masks.get(name, 0) for name in types)

    def select_nodes(self, node_filter: CandidateFilter, uses_free_counts: bool) -> int:
        """Return the mask of the nodes that have the free amounts of `node_filter`."""
        return sum(self._iter_bucket_masks(node_filter, uses_free_counts))

    def iter_packed_nodes(
        self, node_filter: CandidateFilter, uses_free_counts: bool, among: int
    ) -> Iterator[Anchor]:
        """Yield the nodes of `select_nodes` that are in the mask `among`, in packing order."""
        for mask in self._iter_bucket_masks(node_filter, uses_free_counts):
            yield from iter_selected(mask & among, self.anchors)

    def _iter_bucket_masks(
        self, node_filter: CandidateFilter, uses_free_counts: bool
    ) -> Iterator[int]:
        """Without `uses_free_counts`, a node need only contain each type of the filter."""
        minimums = node_filter.list_minimum_counts(uses_free_counts)
        minimum_order = node_filter.minimum_order if uses_free_counts else 0
        tiers = self._node_tiers.tiers
        for tier, orders, buckets in zip(tiers, self._orders, self._buckets, strict=True):
            if tier.absent_types and not tier.may_supply(node_filter.minimum_free):
                continue
            for order in orders[bisect_left(orders, minimum_order) :]:
                selected = 0
                for counts, mask in buckets[order].items():
                    for name, minimum in minimums:
                        if counts.get(name, -1) < minimum:
                            break
                    else:
                        selected |= mask
                if selected:
                    yield selected
