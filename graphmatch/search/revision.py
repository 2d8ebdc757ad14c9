"""Replays a job's stored matches, so that matches can be removed, replaced or added."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from graphmatch.model.anchors import Anchor, ResourceRef
from graphmatch.model.errors import Conflict
from graphmatch.model.plans import PlanNode, RequestOrigin
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.capacity_bounds import UNBOUNDED_COUNT
from graphmatch.search.goals import SearchGoal
from graphmatch.search.placement import MatchRecord, StoredRecord
from graphmatch.search.records import PathPredicate, iter_records, list_record_paths, read_records
from graphmatch.search.solver import Solver
from graphmatch.search.state import Match
from graphmatch.search.threads import restore_open_cores
from graphmatch.search.total_growth import add_to_total, list_count_increments
from graphmatch.search.views import AvailabilityView, Window


class Gap(NamedTuple):
    """A missing match, which `Revision.fill_gaps` must find."""

    goal: SearchGoal
    source: RequestOrigin
    sibling_index: float
    record: MatchRecord  # the match that is replaced
    template: MatchRecord | None  # the match whose inner range counts the new one copies


class Revision:
    """A search that starts from `records`, with a gap for each path that `is_lost` accepts.

    `view` must exclude the job's own holds; retained matches are not checked against it. The plan
    of `solver` must not be shared, since its caches are filled for other range counts than usual.
    """

    def __init__(
        self,
        solver: Solver,
        view: AvailabilityView,
        span: Window,
        records: Sequence[StoredRecord],
        is_lost: PathPredicate,
        flows: bool = True,
    ) -> None:
        """If `flows` is False, `records` already list the debits on upstream pools."""
        self._solver, self._is_lost, self._flows = solver, is_lost, flows
        for plan_node in solver.plan.nodes:
            plan_node.cache.idle_fit_counts.clear()
        self._counts: dict[PlanNode, float] = {}
        self.search = solver.create_search(view, self._counts, span)
        self.search.recorder.is_revision = True
        self._resources = solver.working_set.locate(list_record_paths(records))
        self._last_records: dict[tuple[PlanNode, Match], MatchRecord] = {}
        self.gaps: list[Gap] = []
        self.successors: dict[Anchor, Anchor] = {}  # maps each new node to the one it replaces
        self._replay_records(self.search.root, records)
        restore_open_cores(self.search.candidates)
        self.kept_count = len(self.search.state.matches)

    def list_parent_matches(self, plan_node: PlanNode) -> list[Match]:
        """Return the matches that have `plan_node` as a child."""
        all_matches = [self.search.root, *self.search.state.matches]
        return [
            parent_match
            for parent_match in all_matches
            if plan_node in parent_match.plan_node.children
        ]

    def add_gap(
        self,
        plan_node: PlanNode,
        parent_match: Match,
        source: RequestOrigin,
        count: float,
        spare: bool = False,
    ) -> None:
        """Add a gap for `count` more matches of `plan_node` below `parent_match`."""
        record = MatchRecord(source.key, [], [], {"spare": True} if spare else {})
        template = self._last_records.get((plan_node, parent_match))
        goal = (
            self.search.make_divided_goal(plan_node, parent_match, parent_match.shares)
            if plan_node.is_divided and parent_match.shares
            else SearchGoal(plan_node, parent_match, count)
        )
        self.gaps.append(Gap(goal, source, float("inf"), record, template))

    def add_to_total(self, counted: PlanNode, amount: int) -> bool:
        """Add `amount` matches of `counted`, which has a total; return whether they fit."""
        return add_to_total(counted, amount, self.search, self._solver.try_extend) == amount

    def fill_gaps(self, preferred_anchors: Iterable[Anchor] = (), same_sizes: bool = True) -> bool:
        """Find matches for all gaps, trying `preferred_anchors` first; return whether all fit.

        If `same_sizes` is True, inner ranges keep the counts of each gap's template, and each
        replacement takes over the shares of totals that the lost match had.
        """
        search = self.search
        gaps = sorted(
            self.gaps, key=lambda gap: -sum(map(len, _list_counted_records(gap).values()))
        )
        for gap in gaps:
            if same_sizes and gap.template:
                self._copy_range_sizes(gap.goal.plan_node, gap.template.children)
        if quotas := dict.fromkeys(preferred_anchors, UNBOUNDED_COUNT):
            search.ordering.quotas = dict.fromkeys(self._solver.plan.nodes, quotas)
        # Merge the gaps of one plan node below one parent into one goal, so that they get distinct
        # resources.
        goals: dict[tuple[PlanNode, Match], float] = {}
        divided_gaps: dict[object, list[Gap]] = {}
        for index, gap in enumerate(gaps):
            key = (gap.goal.plan_node, gap.goal.parent_match)
            if gap.goal.plan_node.analysis.share_bounds:
                divided_gaps.setdefault(index if same_sizes else key, []).append(gap)
            else:
                goals[key] = goals.get(key, 0) + gap.goal.remaining
        divided_goals = [
            self._make_divided_goal(group, same_sizes) for group in divided_gaps.values()
        ]
        # Goals with different shares cannot be merged. Separate calls give distinct resources.
        batches = [[goal] for goal in divided_goals] or [[]]
        batches[-1] += [SearchGoal(*key, remaining) for key, remaining in goals.items()]
        if not all(self._solver.extend(search, batch) for batch in batches):
            return False
        new_matches: dict[tuple[PlanNode, Match | None], deque[Match]] = {}
        for match in search.state.matches[self.kept_count :]:
            new_matches.setdefault((match.plan_node, match.parent_match), deque()).append(match)
        for (plan_node, parent_match, remaining, *_), source, sibling_index, record, _ in gaps:
            while remaining > 0 and new_matches[plan_node, parent_match]:
                match = new_matches[plan_node, parent_match].popleft()
                remaining = 0 if plan_node.is_pool else remaining - match.size
                match.source, match.sibling_index = source, sibling_index
                self._copy_attributes(match, record, new_matches)
        self._copy_counted_attributes(gaps, new_matches)
        return True

    def _make_divided_goal(self, gaps: Sequence[Gap], same_sizes: bool) -> SearchGoal:
        """Return one goal for the shares of totals of `gaps`, which have one parent match."""
        goal = gaps[0].goal
        if goal.division:
            return goal
        plan_node, parent_match = goal.plan_node, goal.parent_match
        sizes: Counter[PlanNode] = Counter()
        for gap in gaps:
            for counted, records in _list_counted_records(gap).items():
                sizes[counted] += sum(map(_get_record_size, records))
        counts: Sequence[int] = (len(gaps),)
        if not (same_sizes or plan_node.total or _has_uncounted_slot(plan_node)):
            counts = list_count_increments(plan_node, parent_match, self.search) or counts
        shares = {counted: (sizes[counted],) for counted in plan_node.analysis.share_bounds}
        return self.search.make_divided_goal(plan_node, parent_match, shares, counts)

    def _copy_counted_attributes(
        self, gaps: Sequence[Gap], new_matches: dict[tuple[PlanNode, Match | None], deque[Match]]
    ) -> None:
        """Pair the lost and the new copies of each slot with a total, however they are divided."""
        records: dict[PlanNode, deque[MatchRecord]] = {}
        for gap in gaps:
            for counted, counted_records in _list_counted_records(gap).items():
                records.setdefault(counted, deque()).extend(counted_records)
        for match in self.search.state.matches[self.kept_count :] if records else ():
            queue = records.get(match.plan_node)
            if queue and match.plan_node.is_slot and match.sibling_index == math.inf:
                self._copy_attributes(match, queue.popleft(), new_matches)

    def grow_ranges(self, should_grow: Callable[[PlanNode], bool]) -> None:
        """Maximize the ranges whose plan node `should_grow` accepts."""
        matches = self.search.state.matches
        for plan_node in filter(should_grow, self._solver.plan.range_nodes):
            initial_count = len(matches)
            self._solver.grow_range(plan_node, self.search)
            for match in matches[initial_count:]:
                match.spare = False if match.plan_node is plan_node else None

    def _replay_records(self, parent_match: Match, records: Sequence[StoredRecord]) -> None:
        """Restore `records` below `parent_match`. Raise `Conflict` if a key is not in the plan."""
        sources_by_key = {
            source.key: (plan_node, source)
            for plan_node in parent_match.plan_node.children
            for source in plan_node.origins
        }
        for sibling_index, record in enumerate(read_records(records)):
            if record.key not in sources_by_key:
                raise Conflict(
                    f"the job's stored match for request key {record.key} no longer fits its "
                    "request, because the cluster has changed. Release the job and allocate again."
                )
            plan_node, source = sources_by_key[record.key]
            paths, attributes = record.paths, record.attributes
            self._last_records[plan_node, parent_match] = record
            lost = ["moves" in attributes or self._is_lost(path) for path in paths]
            pieces = [[path] for path in paths] if any(lost) and not plan_node.is_pool else [paths]
            for piece_index, piece in enumerate(pieces):
                piece_position = sibling_index + piece_index / len(pieces)
                if plan_node.is_pool:
                    match, missing = self._restore_debit(plan_node, parent_match, record, lost)
                else:
                    piece_slice = slice(piece_index, piece_index + len(piece))
                    threads = self._read_threads(plan_node, record)[piece_slice]
                    if any(lost[piece_slice]):
                        match, missing = None, sum(threads) or 1
                    else:
                        match, missing = self._restore_match(plan_node, parent_match, piece), 0
                        match.threads = threads
                if missing:
                    self.gaps.append(
                        Gap(
                            SearchGoal(plan_node, parent_match, missing),
                            source,
                            piece_position,
                            record,
                            record,
                        )
                    )
                if match:
                    match.source, match.sibling_index = source, piece_position
                    match.spare, match.tasks = "spare" in attributes, attributes.get("tasks")
                    if record.children:
                        self._replay_records(match, record.children)

    def _restore_match(
        self, plan_node: PlanNode, parent_match: Match, paths: Sequence[str]
    ) -> Match:
        resources = [self._resources[path] for path in paths]
        mask = sum(1 << part for _, part in resources)
        match = self.search.candidates.create_match(
            plan_node, parent_match, resources[0][0] if resources else None, mask
        )
        match.kept = True
        self.search.recorder.add_match(match)
        return match

    def _restore_debit(
        self, plan_node: PlanNode, parent_match: Match, record: MatchRecord, lost: Sequence[bool]
    ) -> tuple[Match | None, float]:
        """Restore the draws of `record` that are not `lost`; return (match, lost amount)."""
        draws = list(zip(self._read_draws(record), lost, strict=True))
        retained = [draw for draw, is_lost in draws if not is_lost]
        missing = sum(amount for (_, amount), is_lost in draws if is_lost)
        if not retained:
            return None, missing
        if not self._flows:
            plan_node = replace(
                plan_node, analysis=replace(plan_node.analysis, debits_upstream=False)
            )
        match = self._restore_match(plan_node, parent_match, [])
        self.search.candidates.pool_allocator.restore_debit(match, retained)
        return match, missing

    def _read_threads(self, plan_node: PlanNode, record: MatchRecord) -> tuple[int, ...]:
        """Return the number of threads from each path of `record`, if `plan_node` counts them."""
        if not plan_node.threads_per_core:
            return ()
        return tuple(record.attributes.get("threads") or [1] * len(record.paths))

    def _read_draws(self, record: MatchRecord) -> list[tuple[ResourceRef, float]]:
        get_scale = self.search.candidates.pool_allocator.get_scale
        amounts = zip(
            map(self._resources.__getitem__, record.paths),
            record.attributes["amounts"],
            strict=True,
        )
        return [(pool, amount * get_scale(*pool)) for pool, amount in amounts]

    def _copy_range_sizes(self, parent: PlanNode, records: Sequence[StoredRecord]) -> None:
        """Fix the counts of the ranges below `parent` to those in `records`."""
        for plan_node in parent.children:
            node_records = [
                record
                for record in read_records(records)
                if record.key == plan_node.key and "spare" not in record.attributes
            ]
            if node_records and plan_node.count.is_range and not plan_node.is_divided:
                if plan_node.is_pool:
                    size = (
                        sum(
                            amount
                            for record in node_records
                            for _, amount in self._read_draws(record)
                        )
                        / plan_node.unit_scale
                    )
                else:
                    size = sum(map(_get_record_size, node_records))
                self._counts[plan_node] = max(
                    size, self._counts.get(plan_node, plan_node.count.min)
                )
            if node_records:
                self._copy_range_sizes(plan_node, node_records[0].children)

    def _copy_attributes(
        self,
        match: Match,
        record: MatchRecord,
        new_matches: dict[tuple[PlanNode, Match | None], deque[Match]],
    ) -> None:
        """Copy the tasks and the spare flag from `record` to `match`, and to its descendants."""
        match.tasks, match.spare = record.attributes.get("tasks"), "spare" in record.attributes
        if match.anchor and match.plan_node.type in NODE_TYPES and record.paths:
            self.successors[match.anchor] = self._resources[record.paths[0]][0]
        for plan_node in match.plan_node.children:
            sources = {source.key: source for source in plan_node.origins}
            old_records = [
                child_record
                for child_record in read_records(record.children)
                if child_record.key in sources
            ]
            for index, child in enumerate(
                new_matches.get((plan_node, match), ()) if old_records else ()
            ):
                child.spare = False
                if index < len(old_records):
                    child.source = sources[old_records[index].key]
                    self._copy_attributes(child, old_records[index], new_matches)


def _get_record_size(record: MatchRecord) -> int:
    """Return the `Match.size` of the match that `record` stores."""
    return sum(record.attributes.get("threads", ())) or len(record.paths) or 1


def _list_counted_records(gap: Gap) -> dict[PlanNode, list[MatchRecord]]:
    """Return the lost records below `gap` of each plan node that has a total."""
    return {
        counted: [
            record
            for record in read_records(iter_records(gap.record.children))
            if record.key == counted.key
        ]
        for counted in gap.goal.plan_node.analysis.share_bounds
    }


def _has_uncounted_slot(plan_node: PlanNode) -> bool:
    """Return whether the number of slot copies depends on how many matches `plan_node` has."""
    return not plan_node.total and (
        plan_node.is_slot or any(map(_has_uncounted_slot, plan_node.children))
    )
