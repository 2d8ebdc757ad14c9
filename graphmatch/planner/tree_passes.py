"""Passes that rewrite the tree of plan nodes without changing the meaning of the request."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from graphmatch.model.catalog import Catalog
from graphmatch.model.counts import Count
from graphmatch.model.plans import (
    CHILD,
    INSIDE,
    LinkConstraint,
    PlanNode,
    Relation,
    RequestOrigin,
    iter_plan_nodes,
)
from graphmatch.model.request import SLOT
from graphmatch.model.resources import NODE_TYPES
from graphmatch.planner.slot_pools import confine_slot_pools, needs_own_node


def nest_groupings(root: PlanNode) -> None:
    """Move each child of `root` below the job-level resource that groups it.

    This applies if all the child's members have the same incoming link from that resource.
    """
    for plan_node in list(root.children):
        members = plan_node.members
        for constraint in members[0].link_constraints if members else ():
            group, (kind, incoming, hops) = constraint.target, constraint.relation
            equal_constraints = [
                [
                    candidate
                    for candidate in member.link_constraints
                    if (candidate.relation, candidate.target) == (constraint.relation, group)
                ]
                for member in members
            ]
            if (
                incoming
                and kind != "uses"
                and all(equal_constraints)
                and group in root.children
                and group is not plan_node
                and group.count.max == 1
                and not (group.is_pool or group.phase or any(member.is_pool for member in members))
            ):
                for member, constraints in zip(members, equal_constraints, strict=True):
                    member.link_constraints.remove(constraints[0])
                    member.relation = Relation(kind, False, hops)
                root.children.remove(plan_node)
                group.children.append(plan_node)
                break


def simplify_relations(
    plan_node: PlanNode, catalog: Catalog, parent: PlanNode | None = None
) -> None:
    """Replace a relation with `INSIDE` where no HAS_A edge can lead to `plan_node`."""
    if not plan_node.is_slot:
        kind, incoming, hops = plan_node.relation
        plan_node.is_plain_child = plan_node.relation == CHILD
        is_unbounded = kind == "has-a" and not incoming and hops in (None, (1, None))
        grouped_types = catalog.get_grouped_types(parent.type) if parent else set()
        is_containment = is_unbounded and (
            not grouped_types or (hops is None and plan_node.type not in grouped_types)
        )
        if is_containment or plan_node.relation == INSIDE:
            plan_node.relation = INSIDE  # the search compares with `INSIDE` by identity
    for child in plan_node.children:
        simplify_relations(child, catalog, parent if plan_node.is_slot else plan_node)
    if plan_node.is_slot:
        plan_node.relation = _compute_covering_relation(
            [member.relation for member in plan_node.members]
        )


def scope_slots(root: PlanNode, catalog: Catalog) -> None:
    """Confine each copy of a slot to one compute node, or to one smallest container."""
    # Assign all scopes first: a restricted pool is no longer a member of the enclosing slots.
    for slot in list(_assign_scopes(root, catalog, None)):
        confine_slot_pools(slot, catalog)
        _restrict_pools_to_users(slot, catalog)


def _assign_scopes(
    plan_node: PlanNode, catalog: Catalog, parent: PlanNode | None
) -> Iterator[PlanNode]:
    """Set the scope of each slot, and yield the slots that have members outside compute nodes."""
    for child in plan_node.children:
        yield from _assign_scopes(child, catalog, parent if plan_node.is_slot else plan_node)
    if not plan_node.is_slot or plan_node.is_implicit:
        return
    if parent and catalog.get_type_info(parent.type).only_in_nodes and plan_node.relation == INSIDE:
        return
    members = plan_node.members
    has_whole_nodes = any(
        member.type in NODE_TYPES
        or NODE_TYPES & catalog.get_type_info(member.type).descendant_types
        for member in members
    )
    inside_members = [
        member for member in members if _is_inside_nodes(member, parent, has_whole_nodes, catalog)
    ]
    if has_whole_nodes and not needs_own_node(plan_node, inside_members):
        inside_members = []
    for member in members:
        member.is_outside_nodes = member not in inside_members
    if len(inside_members) == len(members):
        plan_node.is_node_scoped = bool(members)
        return
    types = frozenset(member.type for member in members)
    contents = (
        descendant_types
        for type_info in catalog.types.values()
        for descendant_types in type_info.descendant_type_sets
    )
    if len(types) > 1 and any(types.issubset(descendant_types) for descendant_types in contents):
        plan_node.colocated_types = types
    node_children = [
        c
        for c in plan_node.children
        if not c.is_far_end and not any(m.is_outside_nodes for m in c.members)
    ]
    if node_children:
        source = RequestOrigin(-2 - plan_node.key, None, 1)
        node_slot = PlanNode(
            SLOT, [source], children=node_children, is_node_scoped=True, is_implicit=True
        )
        node_slot.relation = _compute_covering_relation(
            [member.relation for member in node_slot.members]
        )
        plan_node.children = [
            node_slot,
            *(child for child in plan_node.children if child not in node_children),
        ]
    yield plan_node


def merge_equivalent_slots(plan_node: PlanNode) -> None:
    """Merge sibling slots that differ only in their labels into one with the summed count.

    The search then does not try their permutations.
    """
    targets = {
        constraint.target
        for descendant in iter_plan_nodes([plan_node])
        for constraint in descendant.link_constraints
    }
    for descendant in reversed(list(iter_plan_nodes([plan_node]))):
        merged: dict[Hashable, PlanNode] = {}
        for child in descendant.children:
            is_mergeable = child.is_slot and not any(
                member.count.is_range
                or member.spares
                or member.total
                or member.threads_per_core
                or member.contiguous
                or member.at_least
                or member in targets
                or member.value_constraints
                or (member.is_slot and member is not child and not member.is_implicit)
                for member in iter_plan_nodes([child])
            )
            first = merged.setdefault(_get_equivalence_key(child) if is_mergeable else child, child)
            if first is not child:
                first.count = Count.exactly(first.count.min + child.count.min)
                first.origins += child.origins
        descendant.children = list(merged.values())


def sort_children(plan_node: PlanNode) -> None:
    """Sort siblings: targets of link constraints first, then the most constrained."""
    targets = {
        constraint.target
        for descendant in iter_plan_nodes([plan_node])
        for constraint in descendant.link_constraints
    }

    def get_sort_key(child: PlanNode) -> tuple[object, ...]:
        subtree = list(iter_plan_nodes([child]))
        discrete_members = [member for member in child.members if not member.is_pool]
        return (
            bool(child.confinement and child.confinement.sources),
            targets.isdisjoint(subtree),
            not any(member.pinned_path or member.where for member in discrete_members),
            not any(member.type in NODE_TYPES or member.children for member in discrete_members),
            all(member.type == "core" for member in discrete_members) + (not discrete_members),
            -sum(descendant.count.min for descendant in subtree[1:] if not descendant.is_pool),
        )

    for descendant in iter_plan_nodes([plan_node]):
        if len(descendant.children) > 1:
            descendant.children.sort(key=get_sort_key)


def _compute_covering_relation(relations: list[Relation]) -> Relation:
    """Return a relation that reaches every resource that one of `relations` reaches."""
    if not all(relation.downward for relation in relations):
        return Relation("anywhere")
    has_a_hops = {relation.hops for relation in relations if relation.kind == "has-a"}
    if not has_a_hops:
        return INSIDE
    return CHILD if has_a_hops == {None} else Relation("has-a", False, (1, None))


def _is_inside_nodes(
    member: PlanNode, parent: PlanNode | None, has_whole_nodes: bool, catalog: Catalog
) -> bool:
    """Return whether the slot's `member` is to be matched inside a compute node."""
    type_info = catalog.get_type_info(member.type)
    if member.type in NODE_TYPES or not type_info.in_nodes:
        return False
    if type_info.only_in_nodes:
        return True
    # The type occurs both inside and outside compute nodes, so the context decides.
    if member.is_outside_nodes or has_whole_nodes:
        return False
    parent_info = catalog.get_type_info(parent.type) if parent else None
    if parent is None or parent_info is None:
        return True
    reachable_types = (
        parent_info.descendant_types | catalog.get_grouped_types(parent.type) | {parent.type}
    )
    return member.type not in parent_info.child_pool_types and not NODE_TYPES.isdisjoint(
        reachable_types
    )


def _restrict_pools_to_users(slot: PlanNode, catalog: Catalog) -> None:
    """Require the compute nodes of `slot` to use its pools, where only some nodes do."""
    users = [child for child in slot.children if _list_node_scoped(child)]
    for pool in [child for child in slot.children if child.is_pool and not child.is_far_end]:
        if not (users and catalog.get_type_info(pool.type).is_used_by_non_pool):
            continue
        # Debiting an upstream pool directly would bypass the limits of the pools in between, so it
        # is allowed only if the request names that pool.
        serves = Relation("serves", hops=(1, None) if pool.is_named else None)
        user_nodes = [user_node for user in users for user_node in _list_node_scoped(user)]
        has_one_user = len(users) == 1 and users[0].count.max == 1 and user_nodes == users
        if has_one_user and not pool.value_constraints:
            # With one user, the pool is matched after it, so that the capacity bounds count only
            # the pools that this user can reach. Moving it would change a comparison's scope.
            slot.children.remove(pool)
            users[0].children.append(pool)
            pool.slot_member, pool.relation, pool.is_far_end = replace(pool), serves, True
        else:
            for member in user_nodes:
                member.link_constraints.append(LinkConstraint(serves, pool))


def _list_node_scoped(plan_node: PlanNode) -> list[PlanNode]:
    """Return the topmost plan nodes whose matches are compute nodes or are confined to one."""
    if plan_node.is_far_end:
        return []
    if plan_node.is_node_scoped or plan_node.type in NODE_TYPES:
        return [plan_node]
    return (
        [member for child in plan_node.children for member in _list_node_scoped(child)]
        if plan_node.is_slot
        else []
    )


def _get_equivalence_key(plan_node: PlanNode, is_root: bool = True) -> Hashable:
    """Return a key that is equal for subtrees that differ only in labels and the root's count."""
    constraints = tuple(
        (constraint.relation, constraint.target) for constraint in plan_node.link_constraints
    )
    return (
        (
            plan_node.type,
            None if is_root else plan_node.count,
            plan_node.unit_scale,
            plan_node.takes_all,
            plan_node.relation,
            plan_node.is_plain_child,
            plan_node.is_far_end,
        ),
        (
            plan_node.is_job_exclusive,
            plan_node.is_exclusive,
            plan_node.distinct,
            plan_node.split,
            plan_node.is_node_scoped,
            plan_node.colocated_types,
        ),
        (
            plan_node.where,
            plan_node.prefer,
            plan_node.pinned_path,
            plan_node.is_named,
            plan_node.phase,
            constraints,
        ),
        tuple(_get_equivalence_key(child, is_root=False) for child in plan_node.children),
    )
