"""Reduces a job's matches to the minimal set of holds."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from graphmatch.model.anchors import Anchor, ResourceRef
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.jobs import Hold
from graphmatch.model.plans import Plan
from graphmatch.model.request import Phase
from graphmatch.model.resources import NODE_TYPES
from graphmatch.model.units import round_amount
from graphmatch.search.candidates import Candidates

type _Masks = dict[Phase | None, dict[Anchor, int]]

# Three times as fast as the generated constructor, which matters at one call for each hold.
_make_hold = partial(tuple.__new__, Hold)


def compute_holds(candidates: Candidates) -> list[tuple[ResourceRef, Hold]]:
    """Return `iter_holds` as a list."""
    return list(iter_holds(candidates))


def iter_holds(candidates: Candidates) -> Iterator[tuple[ResourceRef, Hold]]:
    """Yield the holds for the matches in `candidates.state`, each with its resource.

    A hold that an exclusive container or a held descendant implies is omitted.
    """
    if _is_whole_nodes(candidates.plan):  # the usual case of a large job
        nodes = {match.anchor: None for match in candidates.state.matches if match.anchor}
        for node in nodes:
            yield (node, 0), _make_hold((node.path, node.blueprint.type, 1, True, None))
        return
    for anchor, mask, phase, amount, exclusive in _iter_claims(candidates):
        path, parts = anchor.path, anchor.blueprint.parts
        for part in iter_bits(mask):
            hold = _make_hold(
                (path + parts[part].suffix, parts[part].type, amount, exclusive, None)
            )
            if phase is None:
                yield (anchor, part), hold
                continue
            for start, end in candidates.phase_views.views[phase].windows:
                during = (start, None if end == math.inf else end)
                yield (anchor, part), hold._replace(during=during)


def _iter_claims(candidates: Candidates) -> Iterator[tuple[Anchor, int, Phase | None, float, bool]]:
    """Yield an anchor, a mask of its parts to hold, and their phase, amount and exclusiveness."""
    pool_allocator, owns_above = candidates.pool_allocator, candidates.plan.owns_anchor_container
    owned: _Masks = defaultdict(dict)
    shared: _Masks = defaultdict(dict)
    debits: dict[Phase | None, dict[ResourceRef, float]] = defaultdict(dict)
    for match in candidates.state.matches:
        plan_node = match.plan_node
        if plan_node.is_pool:
            amounts = debits[plan_node.phase]
            for pool, draw in pool_allocator.debits[match].draws:
                amounts[pool] = amounts.get(pool, 0) + draw
                if plan_node.analysis.debits_upstream:
                    for upstream_pool in candidates.reachability.get_upstream_pools(pool):
                        amounts[upstream_pool] = amounts.get(upstream_pool, 0) + draw
        elif match.anchor and not plan_node.is_slot:
            masks = (owned if plan_node.is_job_exclusive else shared)[plan_node.phase]
            masks[match.anchor] = masks.get(match.anchor, 0) | match.mask
    phases = dict.fromkeys([None, *owned, *debits, *shared])
    # A hold implies shared use of its containers, so they need no hold of their own.
    implied = {phase: dict(owned[phase]) for phase in phases}

    def get_covered_mask(anchor: Anchor, phase: Phase | None) -> int:
        """Return the parts of `anchor` that an exclusive hold already covers in `phase`."""
        if owns_above and any(
            container in owned[phase] or container in owned[None]
            for container in anchor.list_ancestors()[1:]
        ):
            return -1
        blueprint, mask = anchor.blueprint, owned[phase].get(anchor, 0)
        mask = blueprint.get_descendants(mask) if mask & (blueprint.containers | 1) else 0
        if phase:  # not recursive: a closure that names itself is freed only by the collector
            mask |= blueprint.include_descendants(owned[None].get(anchor, 0))
        return mask

    for phase in phases:
        for anchor, mask in owned[phase].items():
            mask &= ~get_covered_mask(anchor, phase)
            yield anchor, mask, phase, 1, True
            if shared:
                _mark_containers(implied[phase], anchor, mask)
    for phase in phases:
        for (anchor, part), amount in debits[phase].items():
            if not get_covered_mask(anchor, phase) >> part & 1:
                amount = round_amount(amount / pool_allocator.get_scale(anchor, part))
                yield anchor, 1 << part, phase, amount, False
                if shared:
                    _mark_containers(implied[phase], anchor, 1 << part)
    for phase, masks in shared.items():
        for anchor, mask in masks.items():
            _mark_containers(implied[phase], anchor, mask)
    for phase, masks in shared.items():
        for anchor, mask in masks.items():
            if mask := mask & ~(implied[phase][anchor] | implied[None].get(anchor, 0)):
                yield anchor, mask & ~get_covered_mask(anchor, phase), phase, 1, False


def _mark_containers(masks: dict[Anchor, int], anchor: Anchor, held_mask: int) -> None:
    """Add to `masks` the strict ancestors of the parts of `anchor` in `held_mask`."""
    mask, ancestor_masks = masks.get(anchor, 0), anchor.blueprint.ancestor_masks
    if held_mask and not mask & 1:
        masks |= dict.fromkeys(anchor.list_ancestors()[1:], 1)
    for part in iter_bits(held_mask):
        mask |= ancestor_masks[part] ^ 1 << part
    masks[anchor] = mask


def _is_whole_nodes(plan: Plan) -> bool:
    """Return whether each match of `plan` is a node of its own, or a slot without a resource."""
    return all(
        (node.type in NODE_TYPES and node.is_exclusive and not (node.children or node.phase))
        or (node.is_slot and not (node.is_node_scoped or node.colocated_types))
        or node is plan.root
        for node in plan.nodes
    )
