"""Binds the comparisons between wants to plan nodes, and finds the scope of each."""

from collections.abc import Sequence

from graphmatch.model.catalog import Catalog
from graphmatch.model.errors import InputError
from graphmatch.model.filters import Comparison, reject_references
from graphmatch.model.plans import Operand, Plan, PlanNode, ValueConstraint, iter_plan_nodes
from graphmatch.model.request import THREAD, Alternative, iter_resource_requests
from graphmatch.model.resources import RESERVED_PREFIXES
from graphmatch.planner.filter_validation import check_filter


def bind_comparisons(alternatives: Sequence[Alternative], root: PlanNode, catalog: Catalog) -> None:
    """Add each comparison in `alternatives` to the `value_constraints` of both its sides."""
    nodes_by_key = {plan_node.key: plan_node for plan_node in iter_plan_nodes([root])}
    first_key = 0
    for alternative in alternatives:
        requests = dict(enumerate(iter_resource_requests(alternative.resources), first_key))
        first_key += len(requests)
        keys_by_label = {r.label: key for key, r in requests.items() if r.label is not None}
        for condition in (alternative.constraint, alternative.prefer):
            reject_references(condition, keys_by_label)
        for key, comparison in ((k, c) for k, r in requests.items() for c in r.comparisons):
            sides = {key: comparison.key, keys_by_label[comparison.label]: comparison.other_key}
            if not sides.keys() <= nodes_by_key.keys():
                message = "this compares a resource that the request names twice. Name it once."
                raise InputError(message, comparison.position)
            if any(requests[side].unit == THREAD for side in sides):
                message = "a want that is counted in threads cannot be compared. Count whole cores."
                raise InputError(message, comparison.position)
            if any(requests[side].takes_all for side in sides):
                message = 'a pool with "count: all" cannot be compared. Give an amount or a value.'
                raise InputError(message, comparison.position)
            operands = [Operand(nodes_by_key[side], name) for side, name in sides.items()]
            if all(operand.plan_node.is_pool for operand in operands):
                message = "a comparison needs a side that is not a pool. Compare each with that."
                raise InputError(message, comparison.position)
            for operand in operands:
                check_filter(Comparison(operand.key, "has"), catalog, comparison.position)
            constraint = ValueConstraint(comparison.is_equal, operands, root)
            for operand in operands:
                operand.plan_node.value_constraints.append(constraint)


def analyze_comparisons(plan: Plan) -> None:
    """Set the scope of each constraint, and withdraw the shortcuts that it invalidates."""
    constraints = list({c: None for plan_node in plan.nodes for c in plan_node.value_constraints})
    if not constraints:
        return
    lineages = {plan.root: [plan.root]}
    for plan_node in plan.nodes:
        lineages |= {child: [*lineages[plan_node], child] for child in plan_node.children}
    for constraint in constraints:
        constraint.scope = _find_scope([lineages[o.plan_node] for o in constraint.operands])
    plan.value_constraints = _merge_equalities(constraints)
    for plan_node in plan.nodes:
        plan_node.value_constraints.clear()
    for constraint in plan.value_constraints:
        scope, depth = constraint.scope, len(lineages[constraint.scope])
        scope.analysis.scoped_constraints.append(constraint)
        constraint.is_job_wide = not any(map(_is_repeated, lineages[scope]))
        constraint.operands = [
            operand._replace(descent=tuple(lineages[operand.plan_node][depth:]))
            for operand in constraint.operands
        ]
        # A result that is cached by blueprint must not depend on an anchor's own properties.
        reads_anchor = any(not o.descent or o.key == "path" for o in constraint.operands)
        for plan_node, key, descent in constraint.operands:
            if constraint not in plan_node.value_constraints:
                plan_node.value_constraints.append(constraint)
            plan_node.analysis.is_bulk_matchable = False
            plan_node.analysis.recorded_scopes |= {scope}
            dependents = lineages[plan_node] if reads_anchor or scope is plan.root else descent
            for dependent in dependents:
                dependent.analysis.has_link_constraints = True
                dependent.analysis.is_self_contained &= dependent is plan_node is not scope
            plan.reads_mutable_properties |= key == "status" or key.startswith(RESERVED_PREFIXES)


def _find_scope(lineages: Sequence[Sequence[PlanNode]]) -> PlanNode:
    """Return the plan node below each match of which the ends of `lineages` are compared."""
    first, last = lineages[0], lineages[-1]
    if len(lineages) > 1:
        return [a for a, b in zip(first, last, strict=False) if a is b][-1]
    repeated = (index for index, node in enumerate(first) if _is_repeated(node))
    return first[max(repeated, default=1) - 1]


def _is_repeated(plan_node: PlanNode) -> bool:
    return plan_node.count.max != 1 or bool(plan_node.spares)


def _merge_equalities(constraints: Sequence[ValueConstraint]) -> list[ValueConstraint]:
    """Join the equalities of one scope that share a side, so that one bound sees all sides."""
    merged: list[ValueConstraint] = []
    for constraint in constraints:
        for other in list(merged) if constraint.is_equal else ():
            shared = [o for o in other.operands if o in constraint.operands]
            is_transitive = any(not operand.plan_node.is_pool for operand in shared)
            if other.is_equal and other.scope is constraint.scope and is_transitive:
                constraint.operands += [o for o in other.operands if o not in shared]
                merged.remove(other)
        merged.append(constraint)
    return merged
