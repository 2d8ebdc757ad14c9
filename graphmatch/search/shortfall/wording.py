"""Describes plan nodes and shortages in words."""

import math
from collections.abc import Iterable

from graphmatch.model.anchors import Anchor
from graphmatch.model.errors import format_suggestion
from graphmatch.model.filters import Comparison, iter_comparisons, list_conjuncts
from graphmatch.model.plans import Plan, PlanNode
from graphmatch.model.refusals import Reason
from graphmatch.model.resources import NODE_TYPES, get_base_name
from graphmatch.search.candidates import Candidates

_PREDICATES_BY_REASON = {
    "impossible": ("exists", "exist"),
    "down": ("is up", "are up"),
    "busy": ("is free", "are free"),
    "undecided": ("is free", "are free"),
}
_MAX_DEPTH, _MAX_CHILDREN = 2, 4  # of a description
_MAX_CONDITIONS = 8  # each is tested on the whole cluster


def describe_plan_node(
    plan_node: PlanNode, plan: Plan, count: float | None = None, depth: int = 0
) -> str:
    """Return a phrase such as "4 nodes with 2 GPUs each"; `count` defaults to the minimum."""
    is_total = count is None and plan_node.total is not None
    if count is None:
        count = (plan_node.total or plan_node).count.min * plan_node.unit_scale
    is_whole = plan_node.is_job_exclusive and plan_node.children
    # The funnel has a step for the outermost filter only.
    is_filtered = depth and plan_node.where and not plan_node.is_pool
    adjectives = "whole " * bool(is_whole) + "matching " * bool(is_filtered)
    text = f"{count:.15g} {adjectives}{format_noun(plan_node, plan, count)}"
    if plan_node.takes_all:
        text = f"all {plan_node.type}"
    if plan_node.pinned_path:
        text += f" ({plan_node.pinned_path})"
    text += " in all" if is_total else ""
    contents = describe_contents(plan_node, plan, depth)
    if not contents:
        return text
    is_each = count != 1 and not plan_node.analysis.share_bounds
    if is_each:
        contents = f"{contents.removesuffix(' each')} each"
    return f"{text} {'of' if plan_node.is_slot else 'with'} {contents}"


def describe_contents(plan_node: PlanNode, plan: Plan, depth: int = 0) -> str:
    """Return a phrase for the children of `plan_node` and its links' far ends, if it has any."""
    children = plan_node.children
    while len(children) == 1 and children[0].is_slot and children[0].count.max == 1:
        children = children[0].children
    phrases = (
        ("a link to " if child.is_far_end and not child.is_pool else "")
        + describe_plan_node(child, plan, depth=depth + 1)
        for child in children[:_MAX_CHILDREN]
    )
    return " and ".join(phrases) if depth <= _MAX_DEPTH else ""


def describe_hosts(counted: PlanNode, plan: Plan) -> str:
    """Return a clause such as ", on 2 nodes" for the ancestors that bound the total `counted`."""
    assert counted.total
    clauses: list[str] = []
    fewest, most = 1.0, 1.0  # matches of `host` in the whole job
    for host in (node for node in plan.nodes if counted in node.analysis.share_bounds):
        fewest, most = fewest * host.count.min, most * (host.count.max or math.inf)
        if host.total:
            fewest, most = host.total.count.min, min(most, host.total.count.max or math.inf)
        if most < counted.total.count.min and not (host.is_slot or host.pinned_path):
            number = f"{'at most ' if fewest < most else ''}{most:.15g}"
            preposition = "under" if host.type == "switch" else "on"
            clauses.insert(0, f", {preposition} {number} {format_noun(host, plan, most)}")
    return "".join(clauses)


def describe_unmet_condition(plan_node: PlanNode, candidates: Candidates) -> str:
    """Return a sentence about a condition of `plan_node` that no resource meets, if any."""
    anchors = candidates.working_set.anchors.values()
    for condition, types in (
        (plan_node.where, [plan_node.type]),
        (candidates.plan.constraint, NODE_TYPES),
    ):
        for term in list_conjuncts(condition)[:_MAX_CONDITIONS]:
            if not isinstance(term, Comparison) or isinstance(term.value, frozenset):
                continue
            masks = ((a, a.blueprint.parts_by_type.get(name)) for a in anchors for name in types)
            if not any(candidates.filter_parts(term, a, mask) for a, mask in masks if mask):
                test = "" if term.operator == "has" else f" {term.operator} {term.value}"
                return f" No {min(types)} has {term.key}{test}."
    return ""


def format_noun(plan_node: PlanNode, plan: Plan, count: float) -> str:
    if plan_node.is_pool:
        return format_pool_noun(plan_node.type, plan)
    noun = "thread" if plan_node.threads_per_core else plan_node.type
    noun = "GPU" if noun == "gpu" else noun
    return noun if count == 1 else noun + ("es" if noun.endswith(("s", "ch")) else "s")


def format_pool_noun(resource_type: str, plan: Plan) -> str:
    unit = plan.units[resource_type]
    return f"{unit} of {resource_type}" if unit else f"of {resource_type}"


def format_available(count: float, reason: Reason) -> str:
    """Return a clause such as "3 are free"."""
    return f"{count:.15g} {_PREDICATES_BY_REASON[reason][count != 1]}"


def describe_obstacle(plan: Plan, reason: Reason) -> str:
    """Return the clause that explains a refusal although enough candidates are available."""
    if reason == "undecided":
        return "but the search reached its limit before it could place them"
    if plan.power is not None:
        return f"but not within {plan.power:.15g} W"
    if plan.value_constraints:
        return "but not with the values that the request compares"
    return "but not together with the request's other wants, links and shared pools"


def describe_unknown_name(plan_node: PlanNode, plan: Plan, anchors: Iterable[Anchor]) -> str | None:
    """Return a summary if none of `anchors` has the type or the name that `plan_node` asks for."""
    if plan_node.is_slot or plan_node.pinned_path:
        return None
    if plan_node.type not in plan.catalog.types:
        names = [*_list_names(anchors, None)] if plan_node.is_named else []
        hint = format_suggestion(plan_node.type, [*plan.catalog.types, *names])
        return f'The cluster has no type or resource "{plan_node.type}".{hint}'
    comparison = next(iter_comparisons(plan_node.where), None) if plan_node.is_named else None
    if isinstance(comparison, Comparison):  # the planner puts the name first
        name, names = str(comparison.value), _list_names(anchors, plan_node.type)
        if name not in names:
            hint = format_suggestion(name, names)
            return f'The cluster has no {plan_node.type} named "{name}".{hint}'
    return None


def _list_names(anchors: Iterable[Anchor], resource_type: str | None) -> list[str]:
    """Return the distinct names of the resources of `resource_type`, or of all if it is None."""
    names, blueprints = set(), set()
    for anchor in anchors:
        blueprints.add(anchor.blueprint)
        if resource_type in (None, anchor.blueprint.type):
            names.add(get_base_name(anchor.path))
    parts = (part for blueprint in blueprints for part in blueprint.parts[1:])
    return sorted(names | {part.name for part in parts if resource_type in (None, part.type)})
