"""Keeps the pools of a slot out of the compute nodes that its copy does not have."""

from collections.abc import Sequence

from graphmatch.model.catalog import Catalog
from graphmatch.model.plans import INSIDE, PlanNode, PoolConfinement
from graphmatch.model.resources import NODE_TYPES


def needs_own_node(slot: PlanNode, inside_members: Sequence[PlanNode]) -> bool:
    """Return whether the members of `slot` inside nodes get a node beside its whole nodes."""
    return not all(member.is_pool and member in slot.children for member in inside_members)


def confine_slot_pools(slot: PlanNode, catalog: Catalog) -> None:
    """Confine each pool of `slot`, which is not node-scoped, whose type occurs inside nodes."""
    members = _list_node_members(slot, catalog)
    for pool in [child for child in slot.children if child.is_pool] if members else ():
        type_info = catalog.get_type_info(pool.type)
        if pool.is_far_end or pool.pinned_path or not type_info.in_nodes:
            continue
        node = members[0]
        is_single_node = members == [node] and node in slot.children and node.type in NODE_TYPES
        if type_info.only_in_nodes and is_single_node and node.count.max == 1:
            slot.children.remove(pool)
            node.children.append(pool)
            pool.relation = INSIDE
            continue
        # An exclusive member keeps its siblings out, unless they can come from nowhere else.
        sources = [m for m in members if type_info.only_in_nodes or not m.is_exclusive]
        pool.confinement = PoolConfinement(slot, sources, type_info.only_in_nodes)
        for source in sources:
            source.analysis.recorded_scopes |= {slot}


def _list_node_members(slot: PlanNode, catalog: Catalog) -> list[PlanNode]:
    """Return the topmost plan nodes of `slot` that match a node or a container of nodes."""
    members = []
    for child in slot.children:
        types = {child.type} | catalog.get_type_info(child.type).descendant_types
        if child.is_far_end:
            continue
        if child.is_node_scoped or types & NODE_TYPES:
            members.append(child)
        elif child.is_slot:
            members += _list_node_members(child, catalog)
    return members
