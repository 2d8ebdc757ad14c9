"""Identifies what cannot be satisfied, and counts its candidates after each condition."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from graphmatch.model.anchors import Anchor, get_path
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.plans import PlanNode, iter_plan_nodes
from graphmatch.model.refusals import Reason, Shortfall, abbreviate_names
from graphmatch.model.units import round_amount
from graphmatch.search.capacity_bounds import UNBOUNDED_COUNT
from graphmatch.search.group_order import find_node_level_member
from graphmatch.search.pool_allocator import iter_pools
from graphmatch.search.shortfall import shared_pools, wording
from graphmatch.search.shortfall.blockers import BlockerFinder, rank_jobs
from graphmatch.search.shortfall.needs import NeedTable
from graphmatch.search.shortfall.stages import Stage, build_stages, is_unscoped_slot
from graphmatch.search.solver import Solver
from graphmatch.search.state import Match
from graphmatch.search.views import AvailabilityView
from graphmatch.search.working_set import BY_POSITION

_FILTER_STEP = "pass the filters"

type Funnel = list[tuple[str, float]]


class _Demand(NamedTuple):
    """`amount` matches of `plan_node` below `parent_match`, or that much of a pool."""

    plan_node: PlanNode
    parent_match: Match
    amount: float
    is_short: bool  # the bounds rule it out; otherwise it only competes with the rest


def compute_shortfall(solver: Solver, view: AvailabilityView, reason: Reason) -> Shortfall:
    """Explain why the plan of `solver`, whose working set is complete, was refused in `view`."""
    plan = solver.plan
    for plan_node in plan.nodes:
        anchors = solver.working_set.anchors.values()
        if summary := wording.describe_unknown_name(plan_node, plan, anchors):
            want = wording.describe_plan_node(plan_node, plan)
            return Shortfall(summary, want, plan_node.count.min)
    stages = build_stages(solver, view, reason)
    demand = _find_unsatisfied_demand(stages[-1], stages[-1].root, 1)
    is_own_limit = demand.plan_node.is_pool and not demand.plan_node.analysis.debits_upstream
    is_settled = reason == "undecided" or (demand.is_short and is_own_limit)
    if not is_settled and shared_pools.has_shared_pools(plan):
        if overdrafts := shared_pools.find_overdrafts(solver, stages[-1], reason):
            return _explain_overdrafts(stages, overdrafts, reason)
        # Something else is short too. It is counted as if the pools were not.
        relaxed = Stage(solver, shared_pools.relax_view(stages[-1].view, reason), stages[0].root)
        other_demand = _find_unsatisfied_demand(relaxed, relaxed.root, 1)
        if other_demand.is_short:
            stages, demand = [*stages[:-1], relaxed], other_demand
    # A total's minimum is also checked as the sum of its type, which would hide where it must fit.
    may_be_total = plan.totals and (not demand.is_short or demand.plan_node.key == -1)
    if may_be_total and (shortfall := _explain_total(stages, reason)):
        return shortfall
    return _explain_demand(stages, demand, reason)


def _explain_demand(stages: Sequence[Stage], demand: _Demand, reason: Reason) -> Shortfall:
    plan_node, parent_match, count, _ = demand
    plan = stages[0].candidates.plan
    totals = [stage.count_available(plan_node, parent_match) for stage in stages]
    totals = [count if total == UNBOUNDED_COUNT else total for total in totals]
    want = wording.describe_plan_node(plan_node, plan, count)
    available = wording.format_available(totals[-1], reason)
    is_short = totals[-1] < count
    summary = f"Wanted {want}; {available}."
    if not is_short:
        summary = f"Wanted {want}. {available}, {wording.describe_obstacle(plan, reason)}."
    contents = "" if plan_node.is_slot else wording.describe_contents(plan_node, plan)
    funnel = _build_static_funnel(stages[0], plan_node, totals[0], contents)
    if (_FILTER_STEP, 0) in funnel:
        summary += wording.describe_unmet_condition(plan_node, stages[0].candidates)
    stage_labels = ("are up", f"have {contents} free" if contents else "are free")
    funnel += zip(stage_labels, totals[1:], strict=False)
    job_ids: list[str] = []
    inner_demand = _find_closest_group(stages[-1], demand) if totals[-1] < 1 else None
    if inner_demand:
        summary += _describe_closest_group(stages[-1], inner_demand)
    short_types = (
        _find_short_types(stages[0], inner_demand or demand) if reason == "impossible" else ()
    )
    if stages[2:]:
        finder = BlockerFinder(*stages[1:])
        job_ids = rank_jobs(
            finder.find(plan_node, parent_match, count)
            if is_short
            else finder.find_for_children(stages[-1].root)
        )
        short_types = _select_fewest_types(finder.shortage_counts)
    short_types = short_types if is_short else ()
    leaf_types = {node.type for node in iter_plan_nodes([plan_node]) if not node.children}
    if short_types and set(short_types) < leaf_types:
        summary += f" Short of {' and '.join(short_types)}."
    down = _list_down_paths(stages, demand if is_short else None)
    requested = round_amount(count)
    return Shortfall(summary, want, requested, totals[-1], funnel, job_ids, down, short=short_types)


def _explain_overdrafts(
    stages: Sequence[Stage], overdrafts: Sequence[shared_pools.Overdraft], reason: Reason
) -> Shortfall:
    """Blame the overdrawn pools of one type, without those that only pass a load upstream."""
    plan = stages[0].candidates.plan
    types = {pool: pool[0].blueprint.parts[pool[1]].type for pool, *_ in overdrafts}
    blamed_type = types[overdrafts[0].pool]
    blamed = [o for o in overdrafts if types[o.pool] == blamed_type and not o.is_upstream_overdrawn]
    requested = round_amount(sum(overdraft.load for overdraft in blamed))
    totals = [
        round_amount(sum(shared_pools.measure_capacity(stage, overdraft) for overdraft in blamed))
        for stage in stages
    ]
    noun = wording.format_pool_noun(blamed_type, plan)
    want = f"{requested:.15g} {noun} ({abbreviate_names([get_path(o.pool) for o in blamed])})"
    summary = f"Wanted {want}; {wording.format_available(totals[-1], reason)}."
    if other_paths := [get_path(o.pool) for o in overdrafts if o not in blamed]:
        summary += f" Also short: {abbreviate_names(other_paths)}."
    funnel = list(zip((f"{noun} in reach", "are up", "are free"), totals, strict=False))
    relief: Counter[str] = Counter()
    for overdraft in overdrafts if stages[2:] else ():
        missing = overdraft.load - shared_pools.measure_capacity(stages[-1], overdraft)
        view = replace(stages[-1].view, windows=overdraft.windows)
        relief.update(BlockerFinder(*stages[1:]).find_pool_holders([overdraft.pool], missing, view))
    down = _collect_down_paths(anchor for anchor, _ in types) if reason == "down" else []
    short_types = list(dict.fromkeys(types.values()))
    return Shortfall(
        summary, want, requested, totals[-1], funnel, rank_jobs(relief), down, short=short_types
    )


def _explain_total(stages: Sequence[Stage], reason: Reason) -> Shortfall | None:
    """Return the shortfall of a total that the bounds rule out, the outermost first, or None."""
    plan, root = stages[0].candidates.plan, stages[-1].root
    for total, counted in plan.totals.items():
        requested = int(total.count.min)
        available = stages[-1].search.divider.count_capacity(counted, root, requested)
        if available < requested:
            break
    else:
        return None
    want = wording.describe_plan_node(counted, plan)
    hosts = wording.describe_hosts(counted, plan)
    summary = f"Wanted {want}{hosts}; {wording.format_available(available, reason)}."
    totals = [s.search.divider.count_capacity(counted, root, UNBOUNDED_COUNT) for s in stages[:-1]]
    labels = (f"{wording.format_noun(counted, plan, 2)} fit the idle cluster", "are up", "are free")
    funnel: Funnel = list(zip(labels, [*totals, available], strict=False))
    lineage = [node for node in plan.nodes if counted in node.analysis.share_bounds] + [counted]
    in_node = next((n for n in lineage if n.is_node_scoped or n.analysis.is_only_in_nodes), counted)
    job_ids: list[str] = []
    short_types: Sequence[str] = ()
    if stages[2:]:
        finder, deficit = BlockerFinder(*stages[1:]), requested - available
        job_ids = rank_jobs(
            finder.find(counted, root, 1)
            if in_node is counted
            else finder.find_for_total(in_node, counted, root, deficit)
        )
        short_types = _select_fewest_types(finder.shortage_counts)
    down = _list_down_paths(stages, None) if totals[1:] != totals[:1] or reason == "down" else []
    return Shortfall(summary, want, requested, available, funnel, job_ids, down, short=short_types)


def _find_unsatisfied_demand(stage: Stage, parent_match: Match, multiplier: float) -> _Demand:
    """Return the first plan node that fails its bound, or else the first of all.

    Descend through unscoped slots and through plan nodes that have a single candidate.
    """
    bounds, candidates = stage.bounds, stage.candidates
    checks = parent_match.plan_node.analysis.capacity_checks
    failed = next((c for c in checks if not stage.fits(c, parent_match, multiplier)), None)
    plan_node = failed or next((c for c in checks if c not in stage.fixed_nodes), checks[0])
    count = multiplier * bounds.get_requested_count(plan_node)
    if is_unscoped_slot(plan_node):
        return _find_unsatisfied_demand(stage, Match(plan_node, parent_match), count)
    is_unique = (
        plan_node.pinned_path or candidates.plan.catalog.get_type_info(plan_node.type).count == 1
    )
    if is_unique and count == 1 and plan_node.children and not plan_node.is_divided:
        for anchor in candidates.iter_anchors(plan_node, parent_match):
            if mask := candidates.get_parts(plan_node, parent_match, anchor):
                match = candidates.create_match(plan_node, parent_match, anchor, mask)
                return _find_unsatisfied_demand(stage, match, 1)
    if plan_node.is_node_scoped and len(plan_node.children) == 1:
        leaf = plan_node.children[0]
        if leaf.count.max == 1 and leaf.is_exclusive and not leaf.threads_per_core:
            plan_node = leaf
    return _Demand(plan_node, parent_match, count, failed is not None)


def _find_closest_group(stage: Stage, demand: _Demand) -> _Demand | None:
    """Return what is short in the switch or container that comes closest to `demand`, if any."""
    group, parent_match, _, _ = demand
    candidates = stage.candidates
    if not find_node_level_member(group, candidates):
        return None
    # The candidate filters would leave out the groups with too few nodes.
    filters = tuple(f._replace(contained_nodes=None) for f in group.analysis.candidate_filters)
    any_group = replace(group, analysis=replace(group.analysis, candidate_filters=filters))
    matches = (
        candidates.create_match(group, parent_match, anchor, 1 << part)
        for anchor in candidates.iter_anchors(any_group, parent_match, UNBOUNDED_COUNT)
        for part in iter_bits(candidates.get_parts(group, parent_match, anchor))
    )
    demands = (_find_unsatisfied_demand(stage, match, 1) for match in matches)
    return max(
        (each for each in demands if each.is_short),
        key=lambda each: stage.count_available(*each[:2]) / each.amount,
        default=None,
    )


def _describe_closest_group(stage: Stage, demand: _Demand) -> str:
    plan_node, parent_match, count, _ = demand
    assert parent_match.parent_resource
    available = stage.count_available(plan_node, parent_match)
    noun = wording.format_noun(plan_node, stage.candidates.plan, count)
    path = get_path(parent_match.parent_resource)
    return f" {path} comes closest, with {available:.15g} of {count:.15g} {noun}."


def _find_short_types(idle_stage: Stage, demand: _Demand) -> Sequence[str]:
    """Return the fewest types of which more would let one more match fit the idle cluster."""
    plan_node, parent_match, _, _ = demand
    if plan_node.is_pool or not plan_node.children:
        return (plan_node.type,)
    table = NeedTable(idle_stage.candidates, plan_node, plan_node)
    shortage_counts: Counter[tuple[str, ...]] = Counter()
    examples = {
        anchor.blueprint: (anchor, count)
        for anchor, count in idle_stage.count_matches(plan_node, parent_match).items()
        if anchor.blueprint.is_node and not (count and plan_node.type == anchor.blueprint.type)
    }
    for anchor, count in examples.values():
        if idle_stage.candidates.get_parts(plan_node, parent_match, anchor):
            availability = idle_stage.view.get_availability(anchor)
            shortages = table.list_shortages(anchor, availability, count + 1)
            shortage_counts[tuple({need.type: None for need, _ in shortages})] += 1
    return _select_fewest_types(shortage_counts)


def _select_fewest_types(shortage_counts: Counter[tuple[str, ...]]) -> Sequence[str]:
    """Return the smallest set of types in `shortage_counts`, and of those the commonest."""
    type_sets = (types for types, _ in shortage_counts.most_common() if types)
    return min(type_sets, key=len, default=())


def _list_down_paths(stages: Sequence[Stage], demand: _Demand | None) -> list[str]:
    """Return the paths that are down and reduce the capacity for `demand`, or all if it is None."""
    if len(stages) < 2 or stages[0] is stages[1]:
        return []
    candidates = stages[0].candidates
    anchors: Iterable[Anchor] = sorted(candidates.working_set.anchors.values(), key=BY_POSITION)
    if demand and demand.plan_node.is_pool:
        pools = iter_pools(candidates.get_pools(*demand[:2]))
        list_limits = candidates.pool_allocator.list_limits
        anchors = (limit[0] for pool in pools for limit in list_limits(demand.plan_node, pool))
    elif demand:
        before, after = (stage.count_matches(*demand[:2]) for stage in stages[:2])
        anchors = (
            member
            for anchor, count in before.items()
            if after.get(anchor, 0) < count
            for member in sorted(candidates.working_set.get_members(anchor), key=BY_POSITION)
        )
    return _collect_down_paths(anchors)


def _collect_down_paths(anchors: Iterable[Anchor]) -> list[str]:
    """Return the paths that are down in `anchors` or in their containers."""
    ancestors = {ancestor: None for anchor in anchors for ancestor in anchor.list_ancestors()}
    return [path for anchor in ancestors if anchor.down for path in anchor.get_paths(anchor.down)]


def _build_static_funnel(
    idle_stage: Stage, plan_node: PlanNode, fit_count: float, contents: str
) -> Funnel:
    """Return the funnel steps that ignore status and holds: type, filters and `contents`."""
    candidates, root = idle_stage.candidates, idle_stage.root
    plan = candidates.plan
    noun = wording.format_noun(plan_node, plan, 2)
    if plan_node.is_pool or plan_node.is_slot:
        condition = "in reach" if plan_node.is_pool else "fit the idle cluster"
        return [(f"{noun} {condition}", fit_count)]
    steps: Funnel = [(noun, plan.catalog.get_type_info(plan_node.type).count)]
    if plan_node.where or plan_node.pinned_path or plan.constraint:
        static_filters = tuple(
            candidate_filter._replace(minimum_free=(), contained_nodes=None, minimum_order=0)
            for candidate_filter in plan_node.analysis.candidate_filters
        )
        analysis = replace(plan_node.analysis, candidate_filters=static_filters)
        anchors = candidates.iter_anchors(replace(plan_node, analysis=analysis), root, 4096)
        masks = (candidates.get_parts(plan_node, root, anchor) for anchor in anchors)
        steps.append((_FILTER_STEP, sum(map(int.bit_count, masks))))
    if fit_count != steps[-1][1] or plan_node.children:
        steps.append((f"have {contents}" if contents else "are in reach", fit_count))
    return steps
