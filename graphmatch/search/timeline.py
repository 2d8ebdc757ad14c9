"""Finds the start times at which enough nodes have enough free parts, without visiting a node.

A set of nodes is a mask of their positions. A *plane* is the set of nodes whose k-th part of one
type is taken, so a job's effect on all its nodes is a few masks, and a time window's is their
union. Pools, filters and sockets are not modelled: the timeline rules starts out, never in.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from graphmatch.model.anchors import ActiveHold, Anchor
from graphmatch.model.blueprints import Blueprint, iter_bits
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.node_index import NodeIndex
from graphmatch.search.node_sets import build_mask

type JobHolds = dict[Anchor, list[ActiveHold]]
type _Planes = Sequence[tuple[int, int]]  # (the index of a plane, the nodes to add to it)
type _Block = tuple[int, int, _Planes]  # the range of start indexes that `_Planes` applies to

# The first two planes: nodes that admit no hold, and nodes that admit no exclusive hold.
_CLOSED, _TOUCHED = 0, 1


class NodeDemand(NamedTuple):
    """A lower bound on a request: `match_count` matches, each of which lies in one node."""

    match_count: int
    part_counts: Mapping[str, int]  # by type: the parts that one match takes
    is_whole_node: bool
    is_one_per_node: bool


@dataclass(slots=True)
class _Footprint:
    """The holds of one job that share a time window."""

    start: float  # minus infinity once the job is allocated
    end: float
    owned_parts: dict[Anchor, int] = field(default_factory=dict)  # of each node that it touches
    planes: dict[tuple[str, ...], _Planes] = field(default_factory=dict)  # by the types asked for


class Timeline:
    """Derives its footprints on demand from `holds_by_job`, which the working set maintains."""

    def __init__(
        self,
        index: NodeIndex,
        holds_by_job: Mapping[str, JobHolds],
        list_descendants: Callable[[Anchor], Sequence[Anchor]],
    ) -> None:
        self._index, self._holds_by_job = index, holds_by_job
        self._list_descendants = list_descendants
        self._footprints: dict[str, list[_Footprint]] = {}
        self._stale_jobs = set(holds_by_job)
        self._present: dict[str, list[int]] = {}
        self._down_nodes: int | None = None
        self._has_down_parts = False  # set together with `_down_nodes`
        self._has_shared_parts = False  # whether a hold on a leaf has ever been shared

    def invalidate_job(self, job_id: str) -> None:
        self._footprints.pop(job_id, None)
        if job_id in self._holds_by_job:
            self._stale_jobs.add(job_id)
        else:
            self._stale_jobs.discard(job_id)

    def invalidate_statuses(self) -> None:
        self._down_nodes = None

    def models_all_parts(self) -> bool:
        """Return whether every part of a node that no plane has is open to an exclusive hold."""
        self._update_footprints()
        self._get_down_nodes()
        return not (self._has_down_parts or self._has_shared_parts)

    def collect_end_times(self) -> set[float]:
        return {footprint.end for footprint in self._list_footprints()}

    def list_jobs_ending_at(self, time: float) -> list[str]:
        self._list_footprints()
        return [
            job_id
            for job_id, footprints in self._footprints.items()
            if any(footprint.end == time for footprint in footprints)
        ]

    def iter_feasible_starts(
        self,
        starts: Sequence[float],
        ends: Sequence[float],
        demands: Sequence[NodeDemand],
        among: int = -1,
    ) -> Iterator[tuple[float, int, int]]:
        """Yield each of the sorted `starts` whose window, up to its end, may meet all `demands`.

        With it come the nodes of the mask `among` that suit a demand, and that admit any hold.
        """
        types = tuple(sorted({name for demand in demands for name in demand.part_counts}))
        blocks = [
            (
                bisect_right(ends, footprint.start),
                bisect_left(starts, footprint.end),
                footprint.planes.get(types) or self._build_planes(footprint, types),
            )
            for footprint in self._list_footprints()
        ]
        all_nodes = self._index.get_type_mask(NODE_TYPES) & among
        present = [self._list_present_planes(name) for name in types]

        def bisect_starts(
            low: int, high: int, inherited: list[int], candidates: list[_Block]
        ) -> Iterator[tuple[float, int, int]]:
            """Add the blocks that cover all of `starts[low:high]`; prune, or split the range."""
            taken, partial_blocks = inherited[:], []
            for block in candidates:
                first, last, planes = block
                if first <= low and high <= last:
                    for plane, nodes in planes:
                        taken[plane] |= nodes
                elif first < high and low < last:
                    partial_blocks.append(block)
            open_nodes = all_nodes & ~taken[_CLOSED]
            counters = _count_free_parts(types, present, taken)
            suitable = 0
            for demand in demands:
                nodes = open_nodes & ~taken[_TOUCHED] if demand.is_whole_node else open_nodes
                if not (nodes := _select_nodes(demand, nodes, counters)):
                    return
                suitable |= nodes
            if partial_blocks:
                middle = (low + high) // 2
                yield from bisect_starts(low, middle, taken, partial_blocks)
                yield from bisect_starts(middle, high, taken, partial_blocks)
            else:
                yield from ((start, suitable, open_nodes) for start in starts[low:high])

        initial = [self._get_down_nodes(), 0] + [0] * sum(map(len, present))
        return bisect_starts(0, len(starts), initial, blocks)

    def _update_footprints(self) -> None:
        while self._stale_jobs:
            job_id = self._stale_jobs.pop()
            self._footprints[job_id] = self._build_footprints(self._holds_by_job[job_id])

    def _list_footprints(self) -> list[_Footprint]:
        self._update_footprints()
        return [footprint for of_job in self._footprints.values() for footprint in of_job]

    def _build_footprints(self, job_holds: JobHolds) -> list[_Footprint]:
        footprints: dict[tuple[float, float], _Footprint] = {}
        for anchor, holds in job_holds.items():
            blueprint = anchor.blueprint
            for _, part, _, exclusive, start, end, held_continuously, _, parent, _, _ in holds:
                window = (-math.inf if held_continuously else start, end)
                if window not in footprints:
                    footprints[window] = _Footprint(*window)
                owned = footprints[window].owned_parts
                if parent:  # only its end matters, to the jobs that share its parent
                    continue
                if blueprint.is_node:
                    parts = blueprint.subtree_masks[part] if exclusive else 0
                    owned[anchor] = owned.get(anchor, 0) | parts
                    if part and not (
                        exclusive or (blueprint.pools | blueprint.containers) >> part & 1
                    ):
                        self._has_shared_parts = True
                elif exclusive:
                    inside = self._list_descendants(anchor)
                    owned |= {node: 1 for node in inside if node.blueprint.is_node}
        return list(footprints.values())

    def _build_planes(self, footprint: _Footprint, types: tuple[str, ...]) -> _Planes:
        positions: dict[tuple[Blueprint, int], list[int]] = {}
        for node, parts in footprint.owned_parts.items():
            positions.setdefault((node.blueprint, parts), []).append(node.position)
        planes = {_TOUCHED: 0}
        for (blueprint, parts), members in positions.items():
            nodes, first_plane = build_mask(members), _TOUCHED + 1
            indexes = [_TOUCHED, _CLOSED] if parts & 1 else [_TOUCHED]
            for name in () if parts & 1 else types:
                of_type = blueprint.parts_by_type.get(name, 0)
                indexes += [
                    first_plane + (of_type & (1 << part) - 1).bit_count()
                    for part in iter_bits(parts & of_type)
                ]
                first_plane += len(self._list_present_planes(name))
            for index in indexes:
                planes[index] = planes.get(index, 0) | nodes
        footprint.planes = {**footprint.planes, types: tuple(planes.items())}
        return footprint.planes[types]

    def _list_present_planes(self, resource_type: str) -> list[int]:
        """Return, for each k, the nodes that have more than k parts of `resource_type`."""
        if resource_type not in self._present:
            positions: dict[int, list[int]] = {}
            for node in self._index.anchors:
                if node.blueprint.is_node:
                    part_count = node.blueprint.parts_by_type.get(resource_type, 0).bit_count()
                    positions.setdefault(part_count, []).append(node.position)
            masks = {count: build_mask(members) for count, members in positions.items()}
            self._present[resource_type] = [
                sum(mask for count, mask in masks.items() if count > k)
                for k in range(max(masks, default=0))
            ]
        return self._present[resource_type]

    def _get_down_nodes(self) -> int:
        if self._down_nodes is None:
            down = [anchor for anchor in self._index.anchors if anchor.down]
            self._has_down_parts = any(a.blueprint.is_node and not a.down & 1 for a in down)
            down = [anchor for anchor in down if anchor.down & 1]
            inside = [node for anchor in down for node in self._list_descendants(anchor)]
            self._down_nodes = build_mask({anchor.position for anchor in down + inside})
        return self._down_nodes


class TimelineWindow:
    """The planes of one time window, to which jobs are added as long as one demand is met."""

    def __init__(
        self,
        timeline: Timeline,
        window: tuple[float, float],
        demand: NodeDemand,
        among: int,
        ignored_id: str | None = None,
    ) -> None:
        self._timeline, self._window, self._demand, self._among = timeline, window, demand, among
        self._types = tuple(sorted(demand.part_counts))
        self._present = [timeline._list_present_planes(name) for name in self._types]
        self._taken = [timeline._get_down_nodes(), 0] + [0] * sum(map(len, self._present))
        timeline._update_footprints()
        footprints = timeline._footprints
        self._add_planes(
            self._taken,
            [each for job_id in footprints if job_id != ignored_id for each in footprints[job_id]],
        )
        self.suitable_nodes = self._select_suitable(self._taken)  # 0 if the demand is not met

    def add_job(self, job_id: str) -> bool:
        """Add the holds of `job_id` and return True, unless the demand is then no longer met."""
        self._timeline._update_footprints()
        taken = self._taken[:]
        self._add_planes(taken, self._timeline._footprints[job_id])
        if suitable_nodes := self._select_suitable(taken):
            self._taken, self.suitable_nodes = taken, suitable_nodes
        return bool(suitable_nodes)

    def _add_planes(self, taken: list[int], footprints: Sequence[_Footprint]) -> None:
        (start, end), types = self._window, self._types
        for footprint in footprints:
            if start < footprint.end and footprint.start < end:
                planes = footprint.planes.get(types) or self._timeline._build_planes(
                    footprint, types
                )
                for plane, nodes in planes:
                    taken[plane] |= nodes

    def _select_suitable(self, taken: Sequence[int]) -> int:
        demand = self._demand
        nodes = self._among & ~taken[_CLOSED] & ~(taken[_TOUCHED] if demand.is_whole_node else 0)
        return _select_nodes(demand, nodes, _count_free_parts(self._types, self._present, taken))


def _count_free_parts(
    types: Sequence[str], present: Sequence[Sequence[int]], taken: Sequence[int]
) -> dict[str, list[int]]:
    """Return, by type, each node's number of free parts: item i has the nodes with bit i set."""
    counters, plane = {}, _TOUCHED + 1
    for name, present_planes in zip(types, present, strict=True):
        digits = counters[name] = [0] * len(present_planes).bit_length()
        for nodes in present_planes:
            carry, digit = nodes & ~taken[plane], 0
            while carry:
                digits[digit], carry = digits[digit] ^ carry, digits[digit] & carry
                digit += 1
            plane += 1
    return counters


def _select_at_least(digits: Sequence[int], minimum: int) -> int:
    """Return the nodes whose counter in `digits` is at least `minimum`, which is positive."""
    if minimum >> len(digits):
        return 0
    nodes = -1
    for digit, mask in enumerate(digits):
        nodes = nodes & mask if minimum >> digit & 1 else nodes | mask
    return nodes


def _select_nodes(demand: NodeDemand, nodes: int, counters: Mapping[str, Sequence[int]]) -> int:
    """Return those of `nodes` that fit a match of `demand`, or 0 if too few matches fit in all."""
    suitable = total = 0
    for matches_per_node in range(1, 2 if demand.is_one_per_node else demand.match_count + 1):
        for name, part_count in demand.part_counts.items():
            nodes &= _select_at_least(counters[name], matches_per_node * part_count)
        suitable, total = suitable or nodes, total + nodes.bit_count()
        if not nodes or total >= demand.match_count:
            break
    return suitable if total >= demand.match_count else 0
