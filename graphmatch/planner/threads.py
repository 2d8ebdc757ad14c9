"""Binds amounts that depend on the chosen node: hardware threads, and all of a pool."""

from collections.abc import Mapping

from graphmatch.model.blueprints import get_thread_count
from graphmatch.model.catalog import Catalog
from graphmatch.model.errors import InputError
from graphmatch.model.plans import INSIDE, PlanNode, iter_plan_nodes
from graphmatch.model.request import THREAD, ResourceRequest


def bind_threads(plan_node: PlanNode, request: ResourceRequest, catalog: Catalog) -> None:
    """Count the cores of `plan_node` in threads, or raise `InputError`."""
    if request.children or request.links or request.sharing != "exclusive":
        raise InputError(
            "cores that are counted in threads are exclusive, and have no children or links.",
            request.position,
        )
    most_threads = max(map(get_thread_count, catalog.threads), default=1)
    plan_node.threads_per_core = min(most_threads, request.threads_per_core or most_threads)


def bind_thread_pools(children: Mapping[PlanNode, ResourceRequest], catalog: Catalog) -> None:
    """Attach each of `children` that is debited per thread to the sibling that has threads."""
    for child, child_request in children.items():
        if child_request.per != THREAD:
            continue
        siblings = [sibling for sibling in children if sibling.threads_per_core]
        if len(siblings) != 1 or child.count.is_range or child.takes_all or child_request.links:
            raise InputError(
                f'"per: {THREAD}" needs an exact amount with no links, beside exactly one want '
                f'of cores with "unit: {THREAD}".',
                child_request.position,
            )
        if child.is_pool:
            child.is_per_thread = True
            siblings[0].thread_pools.append(child)
        elif child.type in catalog.types:
            message = f'{child.type} is not a pool, so it cannot be "per: {THREAD}".'
            raise InputError(message, child_request.position)


def check_node_local_amounts(root: PlanNode, catalog: Catalog) -> None:
    """Raise `InputError` unless threads, and pools that are taken whole, lie in one node."""
    link_targets = {
        constraint.target
        for plan_node in iter_plan_nodes([root])
        for constraint in plan_node.link_constraints
    }

    def check_children(parent: PlanNode, is_in_node: bool) -> None:
        for child in parent.children:
            is_local = (
                is_in_node and not child.is_far_end and (parent.is_slot or child.relation is INSIDE)
            )
            is_linked = child in link_targets or child.link_constraints
            if (child.threads_per_core or child.is_per_thread) and (is_linked or not is_local):
                raise InputError(
                    "threads are counted on one node: put them, and a pool that is debited per "
                    "thread, below a node or in a slot, with no link to or from them."
                )
            if child.takes_all and (is_linked or not is_local):
                raise InputError(
                    f'"count: all" needs a pool inside a node: put {child.type} below a node or '
                    "in a slot, with no link to or from it."
                )
            type_info = catalog.get_type_info(child.type)
            check_children(
                child,
                is_local or child.is_node_scoped if child.is_slot else type_info.only_in_nodes,
            )

    # A request for a type that the cluster lacks is refused, with a suggestion.
    if all(node.is_slot or node.type in catalog.types for node in iter_plan_nodes([root])):
        check_children(root, False)


def simplify_threads(root: PlanNode) -> None:
    """Count in plain cores wherever a core gives one thread and the count is exact."""
    for plan_node in iter_plan_nodes([root]):
        if plan_node.threads_per_core == 1 and not (
            plan_node.thread_pools and plan_node.count.is_range
        ):
            for pool in plan_node.thread_pools:
                pool.unit_scale *= plan_node.count.min
                pool.is_per_thread = False
            plan_node.threads_per_core, plan_node.thread_pools = 0, []
