"""Records the matches that a search has added to one node, and repeats them on other nodes."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from graphmatch.model.anchors import Anchor
from graphmatch.model.blueprints import Blueprint, iter_bits
from graphmatch.model.plans import PlanNode
from graphmatch.search.candidates import Candidates
from graphmatch.search.pool_allocator import Debit
from graphmatch.search.state import Match, Member, OpenCores


class _Step(NamedTuple):
    """One match. Its indexes count the filling's parent matches, and then its steps."""

    plan_node: PlanNode
    parent_index: int
    mask: int  # of a debit: the pools that may supply it
    amount: float = 0
    draws: tuple[tuple[int, float], ...] = ()
    threads: tuple[int, ...] = ()
    members: Sequence[Member] = ()
    first_copy_index: int | None = None


class NodeFilling(NamedTuple):
    steps: tuple[_Step, ...]
    draws: tuple[tuple[PlanNode, int, float], ...]  # the total from each pool, by its part index
    part_usage: tuple[int, int, int, int] | None
    open_cores: OpenCores | None


def get_filling_key(candidates: Candidates, node: Anchor) -> Hashable | None:
    """Return a key that is equal for nodes that take the same fillings, provided their draws fit.

    Return None if the job's debits in `node` may decide its filling.
    """
    closed, touched, taken, _ = candidates.phase_views.views[None].get_availability(node)
    if not _has_choice_of_pools(node.blueprint):
        taken = ()
    elif node in candidates.pool_allocator.committed:
        return None
    state = candidates.state
    usage, open_cores = state.part_usage.get(node), state.open_cores.get(node)
    return node.blueprint, closed, touched, taken, usage, open_cores


def record_filling(
    candidates: Candidates, node: Anchor, parent_matches: Sequence[Match], first_index: int
) -> NodeFilling:
    """Return the matches from `first_index` on, which lie in `node` below `parent_matches`."""
    state = candidates.state
    matches = state.matches[first_index:]
    indexes: dict[Match | None, int] = {
        match: index for index, match in enumerate([*parent_matches, *matches])
    }
    steps = []
    totals: dict[int, tuple[PlanNode, int, float]] = {}
    for match in matches:
        plan_node, parent_index = match.plan_node, indexes[match.parent_match]
        if plan_node.is_pool:
            pools, amount, _ = debit = candidates.pool_allocator.debits[match]
            part_draws = tuple([(part, draw) for (_, part), draw in debit.draws])
            steps.append(_Step(plan_node, parent_index, pools[0][1], amount, part_draws))
            for part, draw in part_draws:
                totals[part] = (plan_node, part, draw + (totals[part][2] if part in totals else 0))
        else:
            details = (match.threads, match.members, indexes.get(match.first_copy))
            steps.append(_Step(plan_node, parent_index, match.mask, 0, (), *details))
    usage, open_cores = state.part_usage.get(node), state.open_cores.get(node)
    return NodeFilling(tuple(steps), tuple(totals.values()), usage, open_cores)


def can_supply_draws(candidates: Candidates, filling: NodeFilling, node: Anchor) -> bool:
    """Return whether the pools of `node` have the amounts that `filling` draws."""
    count_debits = candidates.pool_allocator.count_undrawn_debits
    for plan_node, part, amount in filling.draws:
        if not count_debits(plan_node, ((node, 1 << part),), amount, 1):
            return False
    return True


def repeat_filling(
    candidates: Candidates, filling: NodeFilling, node: Anchor, parent_matches: Sequence[Match]
) -> None:
    """Add the matches of `filling` to `node`, below `parent_matches`, without checking them."""
    state, created = candidates.state, list(parent_matches)
    for plan_node, parent_index, mask, amount, draws, threads, members, copy_index in filling.steps:
        match = Match(
            plan_node, created[parent_index], node if mask and plan_node.children else None, mask
        )
        created.append(match)
        if plan_node.is_pool:
            match.mask = 0
            if mask.bit_count() == 1:
                candidates.pool_allocator.record_debits(((node, mask),), [match], amount)
                continue
            pool_draws = tuple([((node, part), draw) for part, draw in draws])
            candidates.pool_allocator.record_debit(
                match, Debit(((node, mask),), amount, pool_draws)
            )
        elif members:
            match.members = members
            if copy_index is not None:
                match.first_copy = created[copy_index]
        elif mask:
            match.anchor = node  # set afterwards, since a leaf needs no context for children
            if threads:
                match.threads = threads
    state.matches += created[len(parent_matches) :]
    candidates.spend(len(created))
    if filling.part_usage:
        state.set_value(state.part_usage, node, filling.part_usage)
    if filling.open_cores is not None:
        state.set_value(state.open_cores, node, filling.open_cores)


@lru_cache(maxsize=256)
def _has_choice_of_pools(blueprint: Blueprint) -> bool:
    """Return whether two pools have one type, or a pool is inside a part such as a socket."""
    pools = list(iter_bits(blueprint.pools))
    types = {blueprint.parts[part].type for part in pools}
    return len(types) < len(pools) or any(blueprint.parents[part] > 0 for part in pools)
