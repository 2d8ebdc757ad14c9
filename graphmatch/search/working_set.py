"""The anchors that have been fetched, with their holds as the current transaction sees them.

A working set starts empty and fetches pages on demand. Once `complete` has fetched every anchor,
it answers from memory, and may outlive its transaction as a snapshot.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, Protocol

from graphmatch.model.anchors import Anchor, FreeCounts, ResourceRef
from graphmatch.model.blueprints import EdgeFlags, iter_bits
from graphmatch.model.catalog import Catalog
from graphmatch.model.plans import NEVER, NOW, SMALL_SPAN, CandidateFilter, CandidateQuery
from graphmatch.model.resources import NODE_TYPES, get_parent_path, list_ancestor_paths
from graphmatch.search.candidate_stream import CandidateStream
from graphmatch.search.node_sets import build_mask, iter_selected
from graphmatch.search.topology import Topology
lazy from graphmatch.search.amounts import AmountCounter
lazy from graphmatch.search.free_amounts import FreeAmounts
lazy from graphmatch.search.network import Network
lazy from graphmatch.search.node_index import NodeIndex
lazy from graphmatch.search.quota_usage import QuotaUsage
lazy from graphmatch.search.timeline import JobHolds, Timeline

BY_POSITION = attrgetter("position")

_ROUND_TRIP_COST = 100  # a statement takes about as long as fetching this many anchors
_MAX_CACHED_FILTERS = 256


def get_first_page_size(requested_count: float) -> int:
    return int(min(requested_count, 4096)) + 1


class AnchorSource(Protocol):
    """Reads the stored cluster. Each anchor list is followed by the containers of its anchors."""

    def fetch_page(
        self, query: CandidateQuery, after: int, limit: int
    ) -> tuple[list[Anchor], int]: ...
    def fetch_positions(self, query: CandidateQuery) -> Sequence[int]: ...
    def fetch_anchors(self, paths: Sequence[str]) -> list[Anchor]: ...
    def fetch_descendants(self, paths: Sequence[str]) -> list[Anchor]: ...
    def fetch_edges(
        self, paths: Sequence[str], edge_flags: EdgeFlags
    ) -> Mapping[str, Sequence[str]]: ...
    def fetch_properties(self, paths: Sequence[str]) -> Mapping[str, Mapping[str, Any]]: ...


class WorkingSet:
    """A cache over an `AnchorSource`. A miss for one anchor also fetches for its cached peers."""

    def __init__(self, source: AnchorSource) -> None:
        self.source = source
        self.anchors: dict[str, Anchor] = {}
        self.holds_by_job: dict[str, JobHolds] = {}  # on the anchors that have been fetched
        self.reserving_jobs: set[str] = set()  # those with a hold that is not yet continuous
        self.has_owner_exclusive_holds = False  # or has had
        self.index: NodeIndex | None = None  # None until the set is complete
        self.timeline: Timeline  # only of a complete set
        self.free_amounts: FreeAmounts  # likewise
        self.network: Network | None = None  # built for the first route
        self.quota_usage: QuotaUsage | None = None  # created when a quota is first checked
        self.fetch_cost = 0  # of the fetches so far, in anchors
        # The free counts and `_next_end` of the nodes whose stored ones are out of date.
        self.unwritten_counts: dict[Anchor, tuple[FreeCounts, float | None]] = {}
        self._changed_counts: dict[Anchor, FreeCounts] = {}  # until the set is complete
        self._original_holds: dict[str, JobHolds | None] = {}  # the undo log
        self._original_down: dict[Anchor, int] = {}
        self._down_overrides: dict[Anchor, int] = {}
        self._filter_masks: dict[CandidateFilter, int] = {}
        self._are_properties_fresh = False
        self._count_overrides: dict[Anchor, FreeCounts] = {}  # until the next commit or rollback
        self.topology = Topology(self.list_edge_targets)
        self._group_masks: dict[ResourceRef, int] = {}
        self._member_masks: dict[Anchor, int] = {}
        self._streams: dict[CandidateQuery, CandidateStream] = {}
        self._descendants: dict[Anchor, list[Anchor]] = {}
        self._members: dict[tuple[Anchor, bool], set[Anchor]] = {}
        self._edges: dict[tuple[ResourceRef, int], list[ResourceRef]] = {}
        self._properties: dict[Anchor, Mapping[str, Any]] = {}
        self._peers: dict[str, list[Anchor]] = {}

    def complete(self, catalog: Catalog) -> None:
        """Fetch every anchor that is missing, and build the index."""
        if self.index:
            return
        anchor_types = {name for info in catalog.types.values() for name in info.anchor_types}
        any_anchor = CandidateFilter(tuple(sorted(anchor_types)), (0, catalog.anchor_count))
        query = CandidateQuery(any_anchor, False, NEVER)
        self._register_anchors(self.source.fetch_page(query, -1, catalog.anchor_count)[0])
        self._streams, self._changed_counts, self._descendants = {}, {}, {}
        index = NodeIndex(self.anchors.values(), catalog.node_tiers)
        for anchor in index.anchors:
            for container in anchor.list_ancestors()[1:]:
                self._descendants.setdefault(container, []).append(anchor)
        for nodes in self._group_alike_nodes(a for a in index.anchors if a.blueprint.is_node):
            counts, _, order = nodes[0].compute_free_counts()
            index.update(nodes, counts, order - nodes[0].position)
        self.index = index
        self.timeline = Timeline(index, self.holds_by_job, self.list_descendants)
        counter = AmountCounter(catalog, self.list_descendants)
        self.free_amounts = FreeAmounts(index.anchors, self.holds_by_job, counter)

    def iter_candidates(self, query: CandidateQuery, requested_count: float) -> Iterator[Anchor]:
        """Yield the anchors that match `query` in policy order, regardless of page boundaries.

        `requested_count` sizes the first page.
        """
        if self.index:
            return self._iter_indexed(self.index, query)
        return self._iter_stream(query, requested_count)

    def _iter_indexed(self, index: NodeIndex, query: CandidateQuery) -> Iterator[Anchor]:
        anchor_filter, is_now = query.filter, query.horizon == NOW
        among = query.position_mask & self._get_static_mask(index, anchor_filter)
        if anchor_filter.types[0] in NODE_TYPES:
            if query.uses_packing_order:
                return index.iter_packed_nodes(anchor_filter, is_now, among)
            return iter_selected(among & index.select_nodes(anchor_filter, is_now), index.anchors)
        groups = iter_selected(among, index.anchors)
        if not anchor_filter.contained_nodes:
            return groups
        minimum, node_filter = anchor_filter.contained_nodes
        nodes = index.select_nodes(node_filter, is_now) & self._get_static_mask(index, node_filter)
        return (g for g in groups if (self._get_member_mask(g) & nodes).bit_count() >= minimum)

    def _get_static_mask(self, index: NodeIndex, anchor_filter: CandidateFilter) -> int:
        """Return the anchors with the types and the properties that `anchor_filter` requires."""
        if anchor_filter.where is None:
            return index.get_type_mask(anchor_filter.types)
        key = CandidateFilter(
            anchor_filter.types, anchor_filter.positions, where=anchor_filter.where
        )
        if key not in self._filter_masks:
            if len(self._filter_masks) >= _MAX_CACHED_FILTERS:
                self._filter_masks.clear()
            positions = self.source.fetch_positions(CandidateQuery(key, False, NEVER))
            overridden = build_mask([node.position for node in self._count_overrides])
            overridden &= index.get_type_mask(anchor_filter.types)
            self._filter_masks[key] = build_mask(positions) | overridden
        return self._filter_masks[key]

    def get_group_mask(self, group: ResourceRef) -> int:
        """Return a mask of the anchors that `group` has or contains, and perhaps of more."""
        anchor, part = group
        if not part or anchor.blueprint.containers >> part & 1:
            return self._get_member_mask(anchor)
        if group not in self._group_masks:
            members = {member for member, _ in self.list_edge_targets(group, EdgeFlags.HAS)}
            reached = members.union([anchor], *map(self.get_members, members))
            self._group_masks[group] = build_mask([each.position for each in reached])
        return self._group_masks[group]

    def _get_member_mask(self, group: Anchor) -> int:
        if group not in self._member_masks:
            self._member_masks[group] = build_mask([m.position for m in self.get_members(group)])
        return self._member_masks[group]

    def _iter_stream(self, query: CandidateQuery, requested_count: float) -> Iterator[Anchor]:
        stream = self._streams.get(query)
        if stream is None:
            stream = self._streams[query] = CandidateStream(query)
            for anchor, free_counts in self._changed_counts.items():
                stream.admit(anchor, free_counts)
        anchors, key, index = stream.anchors, stream.key, 0
        holding = (
            query.filter.contained_nodes if self._changed_counts and query.horizon == NOW else None
        )
        while True:
            if index < len(anchors) and (
                stream.is_exhausted or key(anchors[index]) <= stream.frontier
            ):
                if holding and not self._has_enough_nodes(anchors[index], *holding):
                    del anchors[index]
                    continue
                yield anchors[index]
                index += 1
            elif stream.is_exhausted:
                return
            else:
                self._fetch_next_page(stream, requested_count)

    def locate(self, paths: Iterable[str]) -> dict[str, ResourceRef]:
        """Map each of `paths` that exists to its resource."""
        resources = {path: self._find_cached(path) for path in paths}
        missing = [path for path, resource in resources.items() if resource is None]
        if missing:
            self.get_anchors(
                {prefix for path in missing for prefix in (path, *list_ancestor_paths(path))}
            )
            resources |= {path: self._find_cached(path) for path in missing}
        return {path: resource for path, resource in resources.items() if resource}

    def get_anchors(self, paths: Collection[str]) -> list[Anchor]:
        """Return the anchors at `paths`, omitting paths that are not anchors."""
        if not self.index and (missing := [path for path in paths if path not in self.anchors]):
            self._register_anchors(self.source.fetch_anchors(missing))
        return [self.anchors[path] for path in paths if path in self.anchors]

    def list_descendants(self, anchor: Anchor) -> list[Anchor]:
        """Return the anchors that `anchor` contains, at any depth."""
        if not anchor.blueprint.contains_anchors:
            return []
        if anchor not in self._descendants:
            peers = [peer for peer in self._list_peers(anchor) if peer not in self._descendants]
            descendants: dict[Anchor, list[Anchor]] = {peer: [] for peer in peers}
            for descendant in self._register_anchors(
                self.source.fetch_descendants([peer.path for peer in peers])
            ):
                for container in descendant.list_ancestors()[1:]:
                    if container in descendants:
                        descendants[container].append(descendant)
            self._descendants |= descendants
        return self._descendants[anchor]

    def get_members(self, anchor: Anchor, single_hop: bool = False) -> set[Anchor]:
        """Return `anchor` and the anchors that it reaches over CONTAINS and HAS_A edges.

        If `single_hop` is True, a path has at most one HAS_A edge.
        """
        if (anchor, single_hop) not in self._members:
            reached = frontier = {anchor, *self.list_descendants(anchor)}
            while frontier:
                members = {
                    member
                    for group in frontier
                    for part in iter_bits(group.blueprint.parts_by_edge_flag[EdgeFlags.HAS])
                    for member, _ in self.list_edge_targets((group, part), EdgeFlags.HAS)
                }
                frontier = members.union(*map(self.list_descendants, members)) - reached
                reached = reached | frontier
                if single_hop:
                    break
            self._members[anchor, single_hop] = reached
        return self._members[anchor, single_hop]

    def list_edge_targets(self, resource: ResourceRef, edge_flags: EdgeFlags) -> list[ResourceRef]:
        """Return the other endpoints of the edges of `resource` that `edge_flags` selects."""
        anchor, part = resource
        if not anchor.blueprint.parts[part].edge_flags & edge_flags.value:
            return []
        if (resource, edge_flags) not in self._edges:
            is_membership = edge_flags == EdgeFlags.HAS
            resources = {
                peer.path + peer.blueprint.suffixes[part_index]: (peer, part_index)
                for peer in (self._list_peers(anchor) if is_membership else self.anchors.values())
                for part_index in iter_bits(peer.blueprint.parts_by_edge_flag[edge_flags])
                if ((peer, part_index), edge_flags) not in self._edges
            }
            target_paths = self.source.fetch_edges(list(resources), edge_flags)
            targets = self.locate({path for paths in target_paths.values() for path in paths})
            for path, source in resources.items():
                self._edges[source, edge_flags] = [
                    targets[target_path] for target_path in sorted(target_paths.get(path, ()))
                ]
        return self._edges[resource, edge_flags]

    def get_properties(self, resource: ResourceRef) -> Mapping[str, Any]:
        anchor, part = resource
        if part:
            suffix, resource_type, size, unit, _, _, name, _, own_properties = (
                anchor.blueprint.parts[part]
            )
            path = anchor.path + suffix
            return {
                **own_properties,
                "name": name,
                "type": resource_type,
                "path": path,
                "size": size,
                "unit": unit,
            }
        if anchor not in self._properties:
            peers = [
                peer for peer in self._peers[anchor.blueprint.type] if peer not in self._properties
            ]
            fetched = self.source.fetch_properties([peer.path for peer in peers])
            self._properties |= {peer: fetched[peer.path] for peer in peers}
            for node in self._count_overrides.keys() & peers:
                self._properties[node] = {**self._properties[node], **self._count_overrides[node]}
        return self._properties[anchor]

    def override_stored_counts(self) -> None:
        """Let filters see the free counts after the uncommitted changes, which are not stored."""
        changed = {anchor for holds in self._original_holds.values() for anchor in holds or ()}
        self._count_overrides = {
            node: node.compute_free_counts()[0]
            for anchor in changed
            for node in self.list_descendants(anchor) or (anchor,)
            if node.blueprint.is_node
        }

    def refresh_properties(self) -> None:
        """Discard the properties that an earlier transaction read, since some of them change."""
        if not self._are_properties_fresh:
            self._properties, self._filter_masks, self._are_properties_fresh = {}, {}, True

    def add_holds(self, job_id: str, holds: JobHolds) -> None:
        """Add all `holds` of a job that has none in this set."""
        self._original_holds.setdefault(job_id, None)
        self.holds_by_job[job_id] = holds
        for anchor, added in holds.items():
            anchor.holds, anchor.state = [*anchor.holds, *added], None
            self.has_owner_exclusive_holds |= bool(added and added[0].is_owner_exclusive)
        if not all(hold.held_continuously for added in holds.values() for hold in added):
            self.reserving_jobs.add(job_id)
        self._invalidate_job(job_id)
        self.recount_nodes(_list_counted_anchors(holds))

    def remove_holds(self, job_ids: Iterable[str]) -> dict[str, JobHolds]:
        """Remove and return the holds of `job_ids`, whose anchors must all have been fetched."""
        holds_by_job = self.holds_by_job
        removed = {job_id: holds_by_job.pop(job_id) for job_id in job_ids if job_id in holds_by_job}
        anchors: JobHolds = {}
        counted: list[Anchor] = []
        for job_id, holds in removed.items():
            self._original_holds.setdefault(job_id, holds)
            anchors |= holds
            counted += _list_counted_anchors(holds)
            self.reserving_jobs.discard(job_id)
            self._invalidate_job(job_id)
        for anchor in anchors:
            anchor.holds = [hold for hold in anchor.holds if hold.job not in removed]
            anchor.state = None
        self.recount_nodes(dict.fromkeys(counted))
        return removed

    def recount_nodes(self, anchors: Iterable[Anchor]) -> None:
        """Recompute the free counts and the packing order of the nodes at or in `anchors`."""
        for nodes in self._group_alike_nodes(anchors):
            counts, next_end, order = nodes[0].compute_free_counts()
            order -= nodes[0].position
            self.unwritten_counts.update(dict.fromkeys(nodes, (counts, next_end)))
            if self.index:
                self.index.update(nodes, counts, order)
                continue
            for node in nodes:
                for stream in self._streams.values():
                    stream.discard(node)
                node.order, self._changed_counts[node] = order + node.position, counts
                for stream in self._streams.values():
                    stream.admit(node, counts)

    def _group_alike_nodes(self, anchors: Iterable[Anchor]) -> Iterator[list[Anchor]]:
        """Yield the nodes at or in `anchors`, in runs that have one tier and equal free counts."""
        run: list[Anchor] = []
        for anchor in anchors:
            if not anchor.blueprint.is_node:
                inside = self.list_descendants(anchor)
                yield from self._group_alike_nodes(a for a in inside if a.blueprint.is_node)
            elif (
                run
                and anchor.holds == (first := run[0]).holds
                and anchor.blueprint is first.blueprint
                and anchor.container is first.container
                and anchor.weight == first.weight
            ):
                run.append(anchor)
            else:
                if run:
                    yield run
                run = [anchor]
        if run:
            yield run

    def set_down(self, anchor: Anchor, mask: int, is_override: bool = False) -> None:
        """Set the mask of the parts of `anchor` that are not up. An override ends at the commit."""
        self._original_down.setdefault(anchor, anchor.down)
        if is_override:
            self._down_overrides.setdefault(anchor, anchor.down)
        anchor.down, anchor.state = mask, None
        if self.index:
            self.timeline.invalidate_statuses()

    def commit(self) -> None:
        """Accept the changes since the last commit or rollback as the stored state."""
        for anchor, mask in self._down_overrides.items():
            self.set_down(anchor, mask)
        self._original_holds, self._original_down, self._down_overrides = {}, {}, {}
        self.unwritten_counts, self._count_overrides = {}, {}
        self._are_properties_fresh = False

    def rollback(self) -> None:
        """Undo the changes since the last commit."""
        original_holds = dict(self._original_holds)
        self.remove_holds(original_holds)
        for job_id, holds in original_holds.items():
            if holds:
                self.add_holds(job_id, holds)
        self._down_overrides = dict(self._original_down)
        self.commit()

    def _invalidate_job(self, job_id: str) -> None:
        if self.index:
            self.timeline.invalidate_job(job_id)
            self.free_amounts.invalidate_job(job_id)
        if self.quota_usage:
            self.quota_usage.invalidate_job(job_id)

    def _has_enough_nodes(
        self, group: Anchor, node_count: int, candidate_filter: CandidateFilter
    ) -> bool:
        """Return whether `group` still has `node_count` nodes with enough free resources."""
        return (
            sum(
                [
                    member.order >= candidate_filter.minimum_order
                    for member in self.get_members(group)
                ]
            )
            >= node_count
        )

    def _fetch_next_page(self, stream: CandidateStream, requested_count: float) -> None:
        # The first page is sized for one request; later pages grow with the number fetched so far.
        limit = max(
            get_first_page_size(requested_count),
            stream.fetched_count and 2 * stream.fetched_count + 16,
        )
        anchors, count = self.source.fetch_page(stream.query, stream.frontier, limit)
        stream.fetched_count += count
        stream.is_exhausted = count < limit
        if count:
            # Use the stored order key, which ignores this transaction's changes.
            stream.frontier = stream.key(anchors[count - 1])
        stream.anchors += [
            anchor
            for anchor in self._register_anchors(anchors)[:count]
            if anchor not in self._changed_counts
        ]
        if self._changed_counts:
            stream.anchors.sort(key=stream.key)

    def _register_anchors(self, fetched: list[Anchor]) -> list[Anchor]:
        """Cache the new anchors in `fetched`, and return the cached instance of each."""
        anchors = self.anchors
        kept = [anchors.setdefault(anchor.path, anchor) for anchor in fetched]
        self.fetch_cost += _ROUND_TRIP_COST + len(fetched)
        for anchor, known in zip(fetched, kept, strict=True):
            if anchor is known:
                anchor.container = anchors.get(get_parent_path(anchor.path))
                self._peers.setdefault(anchor.blueprint.type, []).append(anchor)
                for hold in anchor.holds:
                    job_holds = self.holds_by_job.setdefault(hold.job, {})
                    job_holds.setdefault(anchor, []).append(hold)
                    if not hold.held_continuously:
                        self.reserving_jobs.add(hold.job)
                    if hold.is_owner_exclusive:
                        self.has_owner_exclusive_holds = True
        return list(dict.fromkeys(kept))

    def _list_peers(self, anchor: Anchor) -> list[Anchor]:
        """Return the cached anchors to fetch for together with `anchor`, itself included."""
        if anchor.blueprint.span > SMALL_SPAN:
            return [anchor]
        peers = self._peers[anchor.blueprint.type]
        return [peer for peer in peers if peer.blueprint.span <= SMALL_SPAN]

    def _find_cached(self, path: str) -> ResourceRef | None:
        """Return the resource at `path` if its anchor is cached, or else None."""
        prefix = path
        while prefix and prefix not in self.anchors:
            prefix = get_parent_path(prefix)
        if not prefix:
            return None
        anchor = self.anchors[prefix]
        part = anchor.blueprint.index.get(path[len(prefix) :])
        return None if part is None else (anchor, part)


def _list_counted_anchors(holds: JobHolds) -> list[Anchor]:
    """Return the anchors whose free counts depend on `holds`."""
    anchors = []
    for anchor, anchor_holds in holds.items():
        for hold in anchor_holds:
            if hold.held_continuously and not hold.parent:
                anchors.append(anchor)
                break
    return anchors
