"""The pages of one candidate query, merged with the nodes that the transaction has changed."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

from graphmatch.model.anchors import Anchor, FreeCounts
from graphmatch.model.node_tiers import NodeTiers
from graphmatch.model.plans import NOW, CandidateQuery

_MAX_TIER_QUERIES = 8  # a query may scan every node, so later tiers are fetched together


class CandidateStream:
    """The sorted results of one `CandidateQuery`, complete up to the key `frontier`."""

    def __init__(self, query: CandidateQuery) -> None:
        self.query = query
        self.key = attrgetter("order" if query.uses_packing_order else "position")
        self.anchors: list[Anchor] = []
        self.frontier = -1
        self.fetched_count = 0
        self.is_exhausted = False
        self._required_counts = query.filter.list_minimum_counts(query.horizon == NOW)

    def discard(self, node: Anchor) -> None:
        index = bisect_left(self.anchors, self.key(node), key=self.key)
        if index < len(self.anchors) and self.anchors[index] is node:
            del self.anchors[index]

    def admit(self, node: Anchor, free_counts: FreeCounts) -> None:
        """Insert `node` in order if its type and `free_counts` satisfy the query."""
        for name, amount in self._required_counts:
            if free_counts.get(name, -1) < amount:
                return
        tier = self.query.tier
        if node.blueprint.type in self.query.filter.types and (not tier or tier.includes(node)):
            insort(self.anchors, node, key=self.key)


def iter_by_tier(
    iter_candidates: Callable[[CandidateQuery], Iterable[Anchor]],
    query: CandidateQuery,
    node_tiers: NodeTiers,
) -> Iterator[Anchor]:
    """Yield the results of `query` tier by tier, from an `iter_candidates` that fetches pages."""
    tier_queries = list_tier_queries(query, node_tiers)
    for tier_query in tier_queries[:_MAX_TIER_QUERIES]:
        yield from iter_candidates(tier_query)
    if tier_queries[_MAX_TIER_QUERIES:]:
        tiers = {tier_query.tier for tier_query in tier_queries[_MAX_TIER_QUERIES:]}
        nodes = sorted(iter_candidates(query), key=node_tiers.get_index)
        yield from (node for node in nodes if node_tiers.tiers[node_tiers.get_index(node)] in tiers)


def list_tier_queries(query: CandidateQuery, node_tiers: NodeTiers) -> list[CandidateQuery]:
    """Return `query` for each tier that may have results, or by itself if at most one may."""
    tiers = node_tiers.tiers if query.uses_packing_order else []
    suitable_tiers = [tier for tier in tiers if tier.may_supply(query.filter.minimum_free)]
    return [query._replace(tier=tier) for tier in suitable_tiers] if suitable_tiers[1:] else [query]
