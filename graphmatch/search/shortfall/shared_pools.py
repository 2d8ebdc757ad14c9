"""Finds the pools outside nodes, such as licences and PDUs, that alone cause a refusal.

The plan is solved with those pools relaxed. The pools that the solution overdraws are short, and
the solution proves that more of them would help.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

from graphmatch.model.anchors import Anchor, ResourceRef, get_path
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.plans import Plan
from graphmatch.model.refusals import Reason
from graphmatch.search.pool_allocator import TOLERANCE, PoolAllocator
from graphmatch.search.shortfall.stages import Stage
from graphmatch.search.solver import Solver, StepLimitError
from graphmatch.search.views import Availability, AvailabilityView, Window

_UNLIMITED_AMOUNT = 1e30
_MAX_STEPS = 50_000  # of backtracking, for one relaxed solution
_MAX_RETRIES = 8  # with more overdrawn pools than this, none is tested for being needless


@dataclass(eq=False, slots=True)
class RelaxedView(AvailabilityView):
    """A view in which `pools`, or else all pools outside nodes, are no cause for `reason`.

    They are unused if it is "busy", also up if it is "down", and also unlimited if "impossible".
    """

    reason: Reason = "busy"
    pools: Collection[ResourceRef] | None = None
    _relaxed_cache: dict[Anchor, Availability] = field(default_factory=dict, init=False)

    def get_availability(self, anchor: Anchor) -> Availability:
        availability = super().get_availability(anchor)
        if anchor.blueprint.is_node or not anchor.blueprint.pools:
            return availability
        if anchor not in self._relaxed_cache:
            self._relaxed_cache[anchor] = self._relax_pools(anchor, availability)
        return self._relaxed_cache[anchor]

    def _relax_pools(self, anchor: Anchor, availability: Availability) -> Availability:
        parts = [
            part
            for part in iter_bits(anchor.blueprint.pools)
            if self.pools is None or (anchor, part) in self.pools
        ]
        mask = sum(1 << part for part in parts)
        idle_view = replace(self.with_window(0, 0), windows=self.windows, idle=True)
        idle = replace(idle_view, status=self.reason == "busy").get_availability(anchor)
        taken = {part: amount for part, amount in availability.taken if part not in parts}
        taken |= {part: amount for part, amount in idle.taken if part in parts}
        if self.reason == "impossible":
            taken |= dict.fromkeys(parts, -_UNLIMITED_AMOUNT)
        closed = availability.closed & ~mask | idle.closed & mask
        return availability._replace(closed=closed, taken=tuple(sorted(taken.items())))


class Overdraft(NamedTuple):
    """A pool from which a solution draws `load` during `windows`, which is more than it has."""

    pool: ResourceRef
    windows: tuple[Window, ...]
    load: float
    is_upstream_overdrawn: bool = False


def has_shared_pools(plan: Plan) -> bool:
    return any(
        plan_node.is_pool and not plan_node.analysis.is_only_in_nodes for plan_node in plan.nodes
    )


def relax_view(
    view: AvailabilityView, reason: Reason, pools: Collection[ResourceRef] | None = None
) -> RelaxedView:
    settings = {each.name: getattr(view, each.name) for each in fields(view) if each.init}
    return RelaxedView(**settings, reason=reason, pools=pools)


def find_overdrafts(solver: Solver, stage: Stage, reason: Reason) -> list[Overdraft]:
    """Return pools whose relaxation makes the plan fit in `stage`, or none if no pools do."""
    overdrafts = _solve_relaxed(solver, stage, reason, None)
    # A limit on the way is blamed only if relaxing the pools upstream of it is not enough.
    downstream_first = sorted(overdrafts, key=lambda each: not each.is_upstream_overdrawn)
    for pool, *_ in downstream_first if len(overdrafts) <= _MAX_RETRIES else ():
        other_pools = {overdraft.pool for overdraft in overdrafts} - {pool}
        if 0 < len(other_pools) < len(overdrafts):
            overdrafts = _solve_relaxed(solver, stage, reason, other_pools) or overdrafts
    return overdrafts


def measure_capacity(stage: Stage, overdraft: Overdraft) -> float:
    """Return how much the pool of `overdraft` has in `stage`."""
    limit = (*overdraft.pool, replace(stage.view, windows=overdraft.windows))
    return stage.candidates.pool_allocator.get_uncommitted_amount(limit)


def _solve_relaxed(
    solver: Solver, stage: Stage, reason: Reason, pools: Collection[ResourceRef] | None
) -> list[Overdraft]:
    try:
        search = solver.solve(relax_view(stage.view, reason, pools), {}, _MAX_STEPS)
    except StepLimitError:
        search = None
    if search is None:
        return []
    overdrafts: dict[ResourceRef, Overdraft] = {}
    for load in sorted(_list_loads(search.candidates.pool_allocator), key=lambda each: each.load):
        is_shared = not load.pool[0].blueprint.is_node
        if is_shared and load.load > measure_capacity(stage, load) + TOLERANCE:
            overdrafts[load.pool] = load
    get_upstream_pools = search.candidates.reachability.get_upstream_pools
    return [
        overdraft._replace(is_upstream_overdrawn=bool(get_upstream_pools(pool) & overdrafts.keys()))
        for pool, overdraft in sorted(overdrafts.items(), key=lambda item: get_path(item[0]))
    ]


def _list_loads(allocator: PoolAllocator) -> list[Overdraft]:
    """Return the load on each pool in each time segment, whether or not it is too much."""
    return [
        Overdraft((anchor, part), view.windows, load)
        for (anchor, part, view), load in allocator.get_drawn_amounts().items()
    ]
