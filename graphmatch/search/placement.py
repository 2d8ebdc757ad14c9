"""Converts the matches of a search to a job's slots, tasks and stored records."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypedDict, cast

from graphmatch.model.anchors import get_path
from graphmatch.model.jobs import Slot
from graphmatch.model.plans import PlanNode, list_all_ranges
from graphmatch.model.request import PER_HOST, PER_HOST_CORE, PER_INNER_SLOT, TaskGroup
from graphmatch.model.units import round_amount
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.host_tasks import count_host_tasks
from graphmatch.search.layouts import (
    deal_tasks,
    get_block_size,
    get_layout,
    make_consecutive_ranges,
)
from graphmatch.search.state import Match

# The JSON form of a `MatchRecord`, as in `Job.matches`: its fields in order, without `attributes`
# if that is empty. Only `MatchRecord` depends on the positions.
type StoredRecord = list[Any]

# Three times as fast as the generated constructor, which matters at one call for each task.
_make_slot = partial(tuple.__new__, Slot)


class MatchAttributes(TypedDict, total=False):
    amounts: list[float]  # of a debit: the amount from each path, in that pool's own unit
    threads: list[int]  # of cores that are counted in threads: the number from each path
    tasks: list[int]  # of a slot copy: its task ranks
    spare: bool
    room: int  # of a replacement node: the core count by which it is assigned tasks
    moves: bool  # never stored: the match is to be replaced together with a lost descendant


class MatchRecord(NamedTuple):
    """The fields of one stored match. Its `children` remain in their stored form."""

    key: int  # the `Source.key` of the resource request
    paths: list[str]
    children: list[StoredRecord]
    attributes: MatchAttributes

    @classmethod
    def from_stored(cls, stored: StoredRecord) -> MatchRecord:
        return cls(stored[0], stored[1], stored[2], stored[3] if len(stored) > 3 else {})

    def to_stored(self) -> StoredRecord:
        """Return the JSON form, which shares its lists and `attributes` with this record."""
        return _build_stored_record(*self)


def _build_stored_record(
    key: int, paths: list[str], children: list[StoredRecord], attributes: MatchAttributes
) -> StoredRecord:
    return [key, paths, children, attributes] if attributes else [key, paths, children]


class Placement(NamedTuple):
    """The result of a search, in the form in which a job stores it, apart from its holds."""

    slots: list[Slot]
    ranges: list[dict[str, Any]]
    spares: list[str]
    records: list[StoredRecord]


def build_placement(search: BacktrackingSearch, with_records: bool = True) -> Placement:
    """Return the placement for the matches of `search`, which must have succeeded.

    Only a job that will be stored needs its `records`.
    """
    return _PlacementBuilder(search, with_records).build()


class _PlacementBuilder:
    def __init__(self, search: BacktrackingSearch, with_records: bool) -> None:
        self._with_records = with_records
        self._root = search.root
        self._candidates = search.candidates
        self._plan, self._pool_allocator = search.candidates.plan, search.candidates.pool_allocator
        self._matches = search.state.matches
        self._children: dict[Match | None, list[Match]] = defaultdict(list)
        for match in self._matches:
            self._children[match.parent_match].append(match)
        self._slots: dict[Match, Slot] = {}  # `_assign_tasks` fills their lists of tasks
        self._spares: list[str] = []
        self._needs_annotation = search.recorder.is_revision or any(
            plan_node.spares or len(plan_node.origins) > 1 for plan_node in self._plan.nodes
        )

    def build(self) -> Placement:
        records = self._build_records(self._root, [], False)
        return Placement(self._assign_tasks(), self._describe_ranges(), self._spares, records)

    def _build_records(
        self, parent_match: Match, leaves: list[str], spare: bool
    ) -> list[StoredRecord]:
        """Return the records below `parent_match`; add the paths for task binding to `leaves`."""
        records = []
        matches = self._children.get(parent_match, ())
        for match in self._annotate_matches(matches) if self._needs_annotation else matches:
            plan_node, anchor = match.plan_node, match.anchor
            is_needed = self._with_records or match.spare or plan_node.analysis.is_task_leaf
            paths = anchor.get_paths(match.mask) if anchor and is_needed else []
            attributes: MatchAttributes = {}
            if plan_node.is_pool and is_needed:
                draws = self._pool_allocator.debits[match].draws
                get_scale = self._pool_allocator.get_scale
                paths += [get_path(pool) for pool, _ in draws]
                attributes["amounts"] = [
                    round_amount(draw / get_scale(*pool)) for pool, draw in draws
                ]
            elif match.threads:
                attributes["threads"] = list(match.threads)
            own_leaves = paths[:] if plan_node.analysis.is_task_leaf else []
            has_tasks = plan_node.is_slot and not (plan_node.is_implicit or spare or match.spare)
            if has_tasks:
                ranks = attributes["tasks"] = list(match.tasks or ())
                label = (match.source or plan_node.origins[0]).label or ""
                self._slots[match] = _make_slot((label, ranks, own_leaves))
            children: list[StoredRecord] = []
            if match.members:
                children = self._build_member_records(match, own_leaves)
            elif plan_node.children:
                children = self._build_records(match, own_leaves, spare or bool(match.spare))
            if match.spare:
                attributes["spare"] = True
                self._spares += own_leaves if plan_node.is_slot else paths
            elif parent_match is not self._root and (plan_node.is_pool or not plan_node.is_far_end):
                leaves += own_leaves
            if has_tasks and not match.members and len(own_leaves) > 1:
                own_leaves[:] = dict.fromkeys(own_leaves)
            if self._with_records:
                key = (match.source or plan_node).key
                records.append(_build_stored_record(key, paths, children, attributes))
        return records

    def _build_member_records(self, slot_copy: Match, leaves: list[str]) -> list[StoredRecord]:
        """Like `_build_records`, for the `members` of `slot_copy`."""
        records = []
        totals = self._children[slot_copy.first_copy or slot_copy]
        for plan_node, mask, threads, amount in slot_copy.members:
            for total in totals:
                if total.plan_node is plan_node:
                    break
            if total.anchor:
                paths = total.anchor.get_paths(mask)
            else:
                ((anchor, pool_mask),) = self._pool_allocator.debits[total].pools
                paths = anchor.get_paths(pool_mask)
            if plan_node.analysis.is_task_leaf:
                leaves += paths
            if self._with_records:
                attributes: MatchAttributes = {"threads": list(threads)} if threads else {}
                if not mask:
                    scale = self._pool_allocator.get_scale(anchor, pool_mask.bit_length() - 1)
                    attributes["amounts"] = [round_amount(amount / scale)]
                records.append(_build_stored_record(plan_node.key, paths, [], attributes))
        return records

    def _list_children(self, match: Match) -> Sequence[Match]:
        """Return the children of `match`, with a new match for each of its `members` with parts."""
        if not match.members:
            return self._children.get(match, ())
        node = next(
            total.anchor for total in self._children[match.first_copy or match] if total.anchor
        )
        children = []
        for plan_node, mask, threads, _ in match.members:
            if mask:
                children.append(child := Match(plan_node, match, node, mask))
                child.threads = threads
        return children

    def _annotate_matches(self, matches: Sequence[Match]) -> Sequence[Match]:
        """Set `source` and `spare` on the new `matches`, and return all in sibling order."""
        if len(matches) < 2:
            return matches
        sources: dict[PlanNode, Iterator[Any]] = {}
        for match in matches:
            plan_node = match.plan_node
            if match.source is None and len(plan_node.origins) > 1:
                copies = (source for source in plan_node.origins for _ in range(int(source.copies)))
                match.source = next(sources.setdefault(plan_node, copies))
        spares_remaining: dict[PlanNode, int] = {}
        for match in reversed(matches):
            if match.spare is None and spares_remaining.setdefault(
                match.plan_node, match.plan_node.spares
            ):
                match.spare = True
                spares_remaining[match.plan_node] -= 1
        return sorted(matches, key=lambda match: match.sibling_index)

    def _assign_tasks(self) -> list[Slot]:
        """Assign task ranks to the slot copies that have none, and return all slots."""
        slots = self._slots
        slot_copies = sorted(slots, key=_get_record_key)
        new_copies: dict[str, list[Match]] = defaultdict(list)
        kept_copies: list[Match] = []
        for copy in slot_copies:
            (new_copies[slots[copy].label] if copy.tasks is None else kept_copies).append(copy)
        rank = 1 + max((max(copy.tasks) for copy in kept_copies if copy.tasks), default=-1)
        assigned_keys = set(map(_get_record_key, kept_copies))
        for group in self._plan.tasks:
            copies = new_copies[group.slot]
            if not copies or (group.per == "total" and _get_record_key(copies[0]) in assigned_keys):
                continue  # adding copies of a slot does not increase a total task count
            assignments = self._lay_out_tasks(group, copies)
            for copy, task_indexes in zip(copies, assignments, strict=True):
                cast("list[int]", slots[copy].tasks).extend(
                    [rank + index for index in task_indexes]
                )
            rank += sum(map(len, assignments))
        for group in (group for group in self._plan.tasks if group.per == PER_INNER_SLOT):
            for copy in kept_copies:
                if slots[copy].label == group.slot:  # it may have been resized
                    ranks = cast("list[int]", slots[copy].tasks)
                    task_count = group.count * self._count_resources(copy, group.per)
                    added_ranks = range(rank, rank + task_count - len(ranks))
                    ranks[:] = [*ranks, *added_ranks][:task_count]
                    rank += len(added_ranks)
        return [slots[copy] for copy in slot_copies]

    def _lay_out_tasks(self, group: TaskGroup, copies: list[Match]) -> Sequence[Sequence[int]]:
        """Return the indexes of the tasks of `group` that each of the slot `copies` gets."""
        layout = get_layout(self._plan.layout)
        if group.per == "slot":
            return layout(group.count * len(copies), [1] * len(copies))
        if group.per == "total":
            return layout(group.count, [self._count_resources(c, "core") or 1 for c in copies])
        if group.per in (PER_HOST, PER_HOST_CORE):
            leaves = list(map(self._list_leaves, copies))
            return make_consecutive_ranges(count_host_tasks(group, leaves))
        counts = [group.count * self._count_resources(copy, group.per) for copy in copies]
        return deal_tasks(counts, get_block_size(self._plan.layout) or sum(counts))

    def _list_leaves(self, match: Match) -> list[Match]:
        """Return the innermost matches at or below `match` on which tasks can run."""
        if match.plan_node.is_far_end or match.plan_node.is_pool or match.spare:
            return []
        children = self._list_children(match)
        return [leaf for child in children for leaf in self._list_leaves(child)] or [match]

    def _iter_inner_slot_keys(self, parent_match: Match) -> Iterator[int]:
        """Yield the plan node's key for each copy of an explicit slot below `parent_match`."""
        for match in self._children.get(parent_match, ()):
            if match.plan_node.is_slot and not match.plan_node.is_implicit:
                yield match.plan_node.key
            else:
                yield from self._iter_inner_slot_keys(match)

    def _count_resources(self, parent_match: Match, resource_type: str) -> int:
        """Return how many resources of `resource_type` the tasks below `parent_match` can use."""
        if resource_type == PER_INNER_SLOT:
            keys = list(self._iter_inner_slot_keys(parent_match))
            return keys.count(min(keys)) if keys else 1
        total = 0
        for match in self._list_children(parent_match):
            if match.plan_node.is_far_end or match.plan_node.is_pool or match.spare:
                continue
            if match.plan_node.type == resource_type:
                total += match.size
            elif nested_count := self._count_resources(match, resource_type):
                total += nested_count
            elif match.anchor and match.plan_node.is_job_exclusive:
                anchor = match.anchor
                descendants = [
                    (descendant, -1)
                    for descendant in self._candidates.working_set.list_descendants(anchor)
                ]
                for holder, mask in [
                    (anchor, anchor.blueprint.include_descendants(match.mask)),
                    *descendants,
                ]:
                    usable = mask & ~holder.blueprint.include_descendants(holder.down)
                    total += (
                        holder.blueprint.parts_by_type.get(resource_type, 0) & usable
                    ).bit_count()
        return total

    def _describe_ranges(self) -> list[dict[str, Any]]:
        """Return a description of each range, with its count below each parent match."""
        ranges = []
        for plan_node in sorted(list_all_ranges(self._plan), key=lambda plan_node: plan_node.key):
            sizes: dict[Match | None, float] = {}
            counted_node = self._plan.totals.get(plan_node, plan_node)
            for match in self._matches:
                if match.plan_node is counted_node and not match.spare:
                    size = (
                        self._pool_allocator.debits[match].amount / plan_node.unit_scale
                        if plan_node.is_pool
                        else match.size
                    )
                    sizes[match.parent_match] = round_amount(
                        sizes.get(match.parent_match, 0) + size
                    )
            label, counts = plan_node.origins[0].label, list(sizes.values())
            if counted_node is not plan_node:
                counts = [sum(counts)]
            ranges.append(
                {
                    "type": plan_node.type,
                    "label": label,
                    "range": str(plan_node.count),
                    "counts": counts,
                }
            )
        return ranges


def _get_record_key(match: Match) -> int:
    return (match.source or match.plan_node).key
