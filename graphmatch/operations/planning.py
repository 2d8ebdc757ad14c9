"""Caches one plan for each shape of request and each load of the cluster."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

from graphmatch.model.counts import ONE
from graphmatch.model.errors import InputError
from graphmatch.model.plans import Plan
from graphmatch.model.request import Alternative
from graphmatch.model.routes import DUPLEX_LINK, NETWORK_TYPES
from graphmatch.operations.name_resolution import look_up_name
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.planner.plan import make_plan
from graphmatch.search.layouts import get_layout


def get_plan(uow: UnitOfWork, *alternatives: Alternative) -> Plan:
    """Return the plan for one alternative, followed by those that its job has grown by."""
    cache = uow.connection_cache.plans
    key = (uow.ledger.stamp, *[(a.resources, a.tasks, _get_options(a)) for a in alternatives])
    plan = cache.get(key)
    if plan is None:
        get_layout(alternatives[0].layout)  # raises InputError for an unknown layout
        plan = make_plan(alternatives, uow.ledger.catalog, partial(look_up_name, uow))
        if DUPLEX_LINK in plan.catalog.types and (network_types := plan.types & NETWORK_TYPES):
            raise InputError(f"a {min(network_types)} is allocated only by a route.")
        cache.put(key, plan)
    return plan


def split_shape_and_size(plan: Plan, *alternatives: Alternative) -> tuple[Hashable, float]:
    """Return a shape and a size, such that a smaller size of that shape fits wherever this does."""
    if alternatives[0].routes:
        return plan, 0
    first, *others = alternatives[0].resources
    is_coupled = plan.totals or plan.conditional_nodes or plan.root.analysis.has_link_constraints
    if others or len(alternatives) > 1 or is_coupled:
        return plan, 0
    return (replace(first, count=ONE), _get_options(alternatives[0])), first.count.min


def _get_options(alternative: Alternative) -> Hashable:
    return (
        alternative.constraint,
        alternative.prefer,
        alternative.layout,
        alternative.spares,
        alternative.power,
        alternative.routes,
    )
