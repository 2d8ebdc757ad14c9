"""Detects resources that are interchangeable for a request, so that only one is tried."""

from collections.abc import Hashable, Iterator, Mapping

from graphmatch.model.anchors import Anchor
from graphmatch.model.blueprints import EdgeFlags, iter_bits
from graphmatch.model.plans import WATTS
from graphmatch.search.candidates import Candidates
from graphmatch.search.state import UNUSED_PARTS


class SymmetryClasses:
    """Computes keys that are equal only for interchangeable resources, in the current state."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        plan = self._plan = candidates.plan
        phase_views = candidates.phase_views
        self._views = list({*phase_views.views.values(), *phase_views.segments[None]})
        self._follows_edges = plan.follows_edges
        # A pool that is eligible because it lies directly below its parent is distinguished by its
        # container.
        offered = any(
            plan.types.intersection(plan.catalog.get_type_info(resource_type).child_pool_types)
            for resource_type in plan.types
        )
        self._scoped = (
            plan.follows_edges
            or offered
            or any(plan_node.colocated_types for plan_node in plan.nodes)
        )
        self._operands = [o for constraint in plan.value_constraints for o in constraint.operands]
        self._compares_pools = any(operand.plan_node.is_pool for operand in self._operands)
        self._has_links = any(
            plan_node.link_constraints or plan_node.is_far_end for plan_node in plan.nodes
        )
        pins = [plan_node.pinned_path for plan_node in plan.nodes if plan_node.pinned_path]
        self._pinned = list(candidates.working_set.locate(pins).values())

    def get_anchor_key(self, anchor: Anchor) -> Hashable:
        """Return the symmetry key of `anchor`: the anchor itself if it has no equivalent."""
        candidates, blueprint = self._candidates, anchor.blueprint
        candidates.spend(2)
        is_used = (
            anchor in candidates.state.part_usage or anchor in candidates.pool_allocator.committed
        )
        is_unique = self._get_linked_mask(anchor) & ~1 or any(
            pinned_anchor is anchor for pinned_anchor, _ in self._pinned
        )
        if (
            blueprint.contains_anchors
            or is_unique
            or any(plan_node.contiguous for plan_node in self._plan.conditional_nodes)
            or (is_used and (self._follows_edges or self._compares_pools))
        ):
            return anchor
        edges: tuple[Hashable, ...] = ()
        if self._follows_edges:
            if blueprint.parts[0].edge_flags & (EdgeFlags.HAS | EdgeFlags.USED):
                return anchor
            edge_types = (EdgeFlags.GROUPED, EdgeFlags.USES)
            edges = tuple(
                tuple(candidates.working_set.list_edge_targets((anchor, 0), edge_type))
                for edge_type in edge_types
            )
        commitments = frozenset(
            (pools[0][1] if len(pools) == 1 else pools, phase, amount)
            for (pools, phase), amount in candidates.pool_allocator.committed.get(
                anchor, {}
            ).items()
        )
        watts = self._plan.power and candidates.working_set.get_properties((anchor, 0)).get(WATTS)
        values = tuple(tuple(masks) for masks in self._iter_masks_by_value(anchor))
        availabilities = tuple(view.get_availability(anchor) for view in self._views)
        masks = tuple(self._iter_state_masks(anchor))
        return (
            blueprint,
            self._get_relevant_container(anchor),
            availabilities,
            masks,
            edges,
            commitments,
            candidates.state.open_cores.get(anchor),
            watts,
            values,
        )

    def get_part_keys(self, anchor: Anchor, mask: int) -> dict[int, Hashable]:
        """Return the symmetry key of each part of `anchor` in `mask`."""
        candidates, blueprint = self._candidates, anchor.blueprint
        candidates.spend(1 + mask.bit_count() // 2)
        masks = list(self._iter_state_masks(anchor))
        availabilities = [view.get_availability(anchor) for view in self._views]
        masks += [
            state_mask
            for availability in availabilities
            for state_mask in (availability.closed, availability.touched)
        ]
        unique = self._get_linked_mask(anchor) | sum(
            1 << part_index for pinned_anchor, part_index in self._pinned if pinned_anchor is anchor
        )
        if self._has_links:
            unique |= candidates.state.part_usage.get(anchor, UNUSED_PARTS)[1]
        for _, part, _ in candidates.state.open_cores.get(anchor, ()):
            unique |= 1 << part
        for pools, _ in candidates.pool_allocator.committed.get(anchor, ()):
            unique |= dict(pools)[anchor]
        requested_mask = 1 | sum(
            blueprint.parts_by_type.get(resource_type, 0) for resource_type in self._plan.types
        )
        keys: dict[int, Hashable] = {}
        for part in iter_bits(mask):
            subtree = blueprint.subtree_masks[part]
            if subtree & unique or not part:
                keys[part] = part
                continue
            # Parts differ by container only if the request can distinguish that container from
            # others.
            ancestors = blueprint.ancestor_masks[blueprint.parents[part]]
            container = (ancestors if self._scoped else ancestors & requested_mask).bit_length()
            taken = tuple(
                tuple(
                    (part_index - part, amount)
                    for part_index, amount in availability.taken
                    if subtree >> part_index & 1
                )
                for availability in availabilities
            )
            state = tuple((state_mask & subtree) >> part for state_mask in masks)
            keys[part] = container, blueprint.structure_ids[part], state, taken
        return keys

    def _get_linked_mask(self, anchor: Anchor) -> int:
        """Return the mask of the parts of `anchor` whose edges may affect the result."""
        edge_masks = anchor.blueprint.parts_by_edge_flag.values() if self._follows_edges else ()
        return sum({1 << part for mask in edge_masks for part in iter_bits(mask)})

    def _iter_state_masks(self, anchor: Anchor) -> Iterator[int]:
        """Yield the usage masks and filter results of `anchor`."""
        yield from self._candidates.state.part_usage.get(anchor, UNUSED_PARTS)
        if self._plan.constraint and anchor.blueprint.is_node:
            yield self._candidates.filter_parts(self._plan.constraint, anchor, 1)
        for plan_node in self._plan.nodes:
            for _, condition in plan_node.at_least:
                yield self._candidates.filter_parts(condition, anchor, 1)
            if plan_node.threads_per_core:
                yield from anchor.blueprint.cores_by_threads.values()
            if plan_node.where:
                mask = anchor.blueprint.parts_by_type.get(plan_node.type, 0)
                yield self._candidates.filter_parts(plan_node.where, anchor, mask)
        for masks in self._iter_masks_by_value(anchor):
            yield from masks.values()

    def _iter_masks_by_value(self, anchor: Anchor) -> Iterator[Mapping[Hashable, int]]:
        for operand in self._operands:
            yield self._candidates.comparisons.get_masks_by_value(operand, anchor)

    def _get_relevant_container(self, anchor: Anchor) -> Anchor | None:
        """Return the nearest container of `anchor` that the request can distinguish, or None."""
        if self._scoped:
            return anchor.container
        for container in anchor.list_ancestors()[1:]:
            if container.blueprint.type in self._plan.types:
                return container
        return None
