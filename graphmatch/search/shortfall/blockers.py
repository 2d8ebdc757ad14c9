"""Finds the jobs that hold what is short, and how far the release of each would go.

A job's *relief* is the fraction of a shortage that its release alone would remove, at most 1.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from graphmatch.model.anchors import ActiveHold, Anchor, ResourceRef
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.plans import NOW, PlanNode
from graphmatch.model.sorting import get_shortlex_sort_key
from graphmatch.search.conflicts import iter_overlapping_holds
from graphmatch.search.pool_allocator import TOLERANCE, iter_pools
from graphmatch.search.shortfall.needs import Need, NeedTable
from graphmatch.search.shortfall.stages import Stage, is_unscoped_slot
from graphmatch.search.state import Match
from graphmatch.search.views import AvailabilityView

type Relief = Mapping[str, float]  # by job id


class BlockerFinder:
    """Compares `free_stage` with `up_stage`, in which no job holds anything."""

    def __init__(self, up_stage: Stage, free_stage: Stage) -> None:
        self._up, self._free = up_stage, free_stage
        self._working_set = free_stage.candidates.working_set
        self._tables: dict[tuple[PlanNode, PlanNode], NeedTable] = {}
        self.shortage_counts: Counter[tuple[str, ...]] = Counter()  # anchors, by their short types

    def find_for_children(self, match: Match, multiplier: float = 1) -> Relief:
        """Return the relief for `multiplier` times the children of `match`.

        If each child fits by itself, they compete, and each is taken to need one match more.
        """
        children = match.plan_node.children
        failing = [child for child in children if not self._free.fits(child, match, multiplier)]
        return _combine_requirements(
            self.find(child, match, multiplier * self._free.bounds.get_requested_count(child))
            for child in failing or children
        )

    def find(self, plan_node: PlanNode, parent_match: Match, requested_count: float) -> Relief:
        """Return the relief for `requested_count` matches of `plan_node` below `parent_match`."""
        if plan_node.is_pool:
            return self._find_for_pool(plan_node, parent_match, requested_count)
        if is_unscoped_slot(plan_node):
            return self.find_for_children(Match(plan_node, parent_match), requested_count)
        before, after = (
            stage.count_matches(plan_node, parent_match) for stage in (self._up, self._free)
        )
        deficit = max(1, int(requested_count) - sum(after.values()))
        table = self._get_table(plan_node, plan_node)
        alternatives = []
        for anchor, idle_count in before.items():
            free_count = after.get(anchor, 0)
            if idle_count > free_count:
                gain = min(deficit, idle_count - free_count)
                arguments = (plan_node, parent_match, anchor, free_count + gain)
                if anchor.blueprint.is_node:
                    alternatives.append((gain, self._find_in_node(table, *arguments)))
                else:
                    alternatives += self._iter_group_alternatives(*arguments, gain)
        return _combine_alternatives(alternatives, deficit)

    def find_for_total(
        self, plan_node: PlanNode, counted: PlanNode, root_match: Match, deficit: int
    ) -> Relief:
        """Return the relief for `deficit` more of `counted`, in nodes that match `plan_node`."""
        table, alternatives = self._get_table(plan_node, counted), []
        up_view, free_view = self._up.view, self._get_view(plan_node)
        for anchor, fit_count in self._up.count_matches(plan_node, root_match).items():
            if fit_count and (availability := free_view.get_availability(anchor)).touched:
                free_count = table.count_matches(anchor, availability)
                idle_count = table.count_matches(anchor, up_view.get_availability(anchor))
                if (gain := min(deficit, idle_count - free_count)) > 0:
                    shortages = table.list_shortages(anchor, availability, free_count + gain)
                    alternatives.append((gain, self._find_holders(anchor, shortages, free_view)))
        return _combine_alternatives(alternatives, deficit)

    def _find_in_node(
        self, table: NeedTable, plan_node: PlanNode, parent_match: Match, node: Anchor, count: int
    ) -> Relief:
        """Return the relief for `count` matches of `plan_node` in `node`."""
        view = self._get_view(plan_node)
        is_whole = plan_node.is_job_exclusive and plan_node.type == node.blueprint.type
        if is_whole and (job_ids := {hold.job for hold in _list_holds(view, node)}):
            self.shortage_counts[plan_node.type,] += 1
            return dict.fromkeys(job_ids, 1 / len(job_ids))
        shortages = table.list_shortages(node, view.get_availability(node), count)
        if not shortages and not plan_node.analysis.is_self_contained:
            matches = self._up.bounds.iter_matches(plan_node, parent_match, node, 1)
            return _combine_alternatives([(1, self.find_for_children(m)) for m, _ in matches], 1)
        # With enough of everything, the free parts are in the wrong containers or have the wrong
        # values.
        needs = table.list_needs(node)
        shortages = shortages or [(need, need.fixed + need.scaled) for need in needs]
        return self._find_holders(node, shortages, view)

    def _find_holders(
        self, anchor: Anchor, shortages: Sequence[tuple[Need, float]], view: AvailabilityView
    ) -> Relief:
        """Return the relief for all of `shortages`, each a need and its missing amount."""
        self.shortage_counts[tuple({need.type: None for need, _ in shortages})] += 1
        blueprint, holds = anchor.blueprint, _list_holds(view, anchor)
        up_parts = ~self._up.view.get_availability(anchor).closed
        get_scale = self._free.candidates.pool_allocator.get_scale
        reliefs = []
        for need, missing in shortages:
            amounts: dict[str, float] = {}
            masks: dict[str, int] = {}
            for job_id, part, amount, is_exclusive, *_ in holds:
                mask = blueprint.subtree_masks[part] if is_exclusive else 0
                if need.is_whole:
                    mask |= blueprint.ancestor_masks[part]
                if mask := mask & need.mask & up_parts:
                    masks[job_id] = masks.get(job_id, 0) | mask
                elif need.is_pool and (need.mask & up_parts) >> part & 1:
                    amounts[job_id] = amounts.get(job_id, 0) + amount * get_scale(anchor, part)
            held = contested = 0  # a contested part is freed only by several jobs together
            for mask in masks.values():
                contested, held = contested | held & mask, held | mask
            for job_id, mask in masks.items():
                sole_count = missing if need.is_pool else (mask & ~contested).bit_count()
                amounts[job_id] = sole_count or 1 / len(masks)
            reliefs.append({job_id: min(1, amount / missing) for job_id, amount in amounts.items()})
        return _combine_requirements(reliefs)

    def _iter_group_alternatives(
        self, plan_node: PlanNode, parent_match: Match, anchor: Anchor, count: int, gain: int
    ) -> Iterator[tuple[int, Relief]]:
        """Yield a gain and its relief for each resource of `anchor` that only other jobs block."""
        free, view = self._free, self._get_view(plan_node)
        open_parts = free.candidates.get_parts(plan_node, parent_match, anchor)
        multiplier, gain = (count, gain) if plan_node.is_slot else (1, 1)
        for part in iter_bits(self._up.candidates.get_parts(plan_node, parent_match, anchor)):
            match = free.candidates.create_match(plan_node, parent_match, anchor, 1 << part)
            if not self._up.bounds.count_child_fits(match):
                continue
            if not open_parts >> part & 1:
                is_whole = plan_node.is_job_exclusive
                holds = iter_overlapping_holds(
                    self._working_set, (anchor, part), view.list_overlapping_holds, is_whole
                )
                job_ids = {hold.job for hold in holds if is_whole or hold.exclusive}
                self.shortage_counts[plan_node.type,] += 1
                yield gain, dict.fromkeys(job_ids, 1 / max(1, len(job_ids)))
            elif free.bounds.count_child_fits(match, multiplier) < multiplier:
                yield gain, self.find_for_children(match, multiplier)

    def _find_for_pool(self, plan_node: PlanNode, parent_match: Match, amount: float) -> Relief:
        """Return the relief for `amount` from the pools of `plan_node`, or from those upstream."""
        allocator = self._free.candidates.pool_allocator
        missing = amount - self._free.count_available(plan_node, parent_match)
        short_pools: dict[ResourceRef, None] = {}
        for pool in iter_pools(self._up.candidates.get_pools(plan_node, parent_match)):
            if not (plan_node.split or self._get_up_amount(plan_node, pool) >= amount - TOLERANCE):
                continue
            limits = allocator.list_limits(plan_node, pool)
            short_limits = [
                each for each in limits if allocator.get_uncommitted_amount(each) < amount
            ]
            short_pools |= {limit[:2]: None for limit in short_limits or limits}
        self.shortage_counts[plan_node.type,] += 1
        view = self._get_view(plan_node)
        return self.find_pool_holders(short_pools, missing if missing > 0 else amount, view)

    def _get_up_amount(self, plan_node: PlanNode, pool: ResourceRef) -> float:
        pools = ((pool[0], 1 << pool[1]),)
        return self._up.candidates.pool_allocator.get_available_amount(plan_node, pools)

    def find_pool_holders(
        self, pools: Iterable[ResourceRef], missing: float, view: AvailabilityView
    ) -> Relief:
        """Return the relief for the amount `missing` from `pools` together."""
        get_scale = self._free.candidates.pool_allocator.get_scale
        amounts: dict[str, float] = {}
        for pool in pools:
            size = pool[0].blueprint.parts[pool[1]].size or 0
            get_holds = view.list_overlapping_holds
            for hold in iter_overlapping_holds(self._working_set, pool, get_holds, inside=False):
                amount = (size if hold.exclusive else hold.amount) * get_scale(*pool)
                amounts[hold.job] = amounts.get(hold.job, 0) + amount
        return {job_id: min(1, amount / missing) for job_id, amount in amounts.items()}

    def _get_table(self, plan_node: PlanNode, counted: PlanNode) -> NeedTable:
        if (plan_node, counted) not in self._tables:
            self._tables[plan_node, counted] = NeedTable(self._up.candidates, plan_node, counted)
        return self._tables[plan_node, counted]

    def _get_view(self, plan_node: PlanNode) -> AvailabilityView:
        return self._free.candidates.phase_views.views[plan_node.phase]


def rank_jobs(relief: Relief) -> list[str]:
    """Return the jobs in `relief`, the most decisive first."""
    job_ids = sorted(relief, key=get_shortlex_sort_key)
    return sorted(job_ids, key=relief.__getitem__, reverse=True)


def _list_holds(view: AvailabilityView, anchor: Anchor) -> Sequence[ActiveHold]:
    """Return the holds in `anchor` that overlap `view`, and exclusive ones on its containers."""
    container = anchor.container
    if container and view.get_availability(container).closed:
        outer = (h for a in container.list_ancestors() for h in view.list_overlapping_holds(a))
        return [*view.list_overlapping_holds(anchor), *(hold for hold in outer if hold.exclusive)]
    if view.horizon == NOW and type(anchor.state or anchor.compute_state()) is tuple:
        return anchor.holds  # all are of running jobs
    return view.list_overlapping_holds(anchor)


def _combine_requirements(reliefs: Iterable[Relief]) -> Relief:
    """Return the relief for a shortage that consists of all the shortages of `reliefs`."""
    reliefs = list(reliefs)
    if len(reliefs) == 1:
        return reliefs[0]
    combined: dict[str, float] = {}
    for relief in reliefs:
        for job_id, fraction in relief.items():
            combined[job_id] = combined.get(job_id, 0) + fraction / len(reliefs)
    return combined


def _combine_alternatives(alternatives: Iterable[tuple[int, Relief]], deficit: int) -> Relief:
    """Return the relief for `deficit` matches. Each alternative, once relieved, gives its gain."""
    whole_gains: dict[str, int] = {}
    partial_gains: dict[str, float] = {}  # parts of matches in different anchors do not add up
    for gain, relief in alternatives:
        for job_id, fraction in relief.items():
            job_gain = fraction * gain + TOLERANCE
            if job_gain >= 1:
                whole_gains[job_id] = whole_gains.get(job_id, 0) + int(job_gain)
            elif job_gain > partial_gains.get(job_id, 0):
                partial_gains[job_id] = job_gain
    return {
        job_id: min(1, (whole_gains.get(job_id, 0) + partial_gains.get(job_id, 0)) / deficit)
        for job_id in whole_gains.keys() | partial_gains.keys()
    }
