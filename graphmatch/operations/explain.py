"""Reports a request's plan, its Cypher statements and the result of a dry run."""

from dataclasses import dataclass, replace
from typing import Any

from graphmatch.formats.cells import format_parameter_line
from graphmatch.jobspecs import print_filter
from graphmatch.model.errors import GraphmatchError
from graphmatch.model.jobs import Job
from graphmatch.model.plans import NOW, CandidateQuery, Plan, PlanNode, Relation
from graphmatch.model.refusals import NoMatch
from graphmatch.model.resources import NODE_TYPES
from graphmatch.operations.allocate import submit_orders
from graphmatch.operations.orders import Order
from graphmatch.operations.planning import get_plan
from graphmatch.operations.transactions import TransactionManager
from graphmatch.planner.candidates import CypherStatement, build_candidate_match
from graphmatch.search.candidate_stream import list_tier_queries
from graphmatch.search.policies import get_policy
from graphmatch.search.working_set import get_first_page_size
from graphmatch.store.statements import read_statement


@dataclass(frozen=True)
class Explanation:
    """`trees` has one tree for each alternative. Each of `matches` runs as it is, in Neo4j."""

    wants: list[dict[str, Any]]
    matches: list[CypherStatement]
    job: Job | None
    refusal: NoMatch | None

    @property
    def tree(self) -> str:
        return "\n".join(line for root in self.wants for line in _format_tree_lines(root, "", ""))

    @property
    def cypher(self) -> str:
        """The whole transaction: lock, match, reserve."""
        matches = [
            f"{format_parameter_line(statement.parameters)}\n{statement.text}"
            for statement in self.matches
        ]
        return ";\n\n".join(
            t.strip() for t in [read_statement("lock"), *matches, read_statement("reserve")]
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "tree": self.tree,
            "wants": self.wants,
            "cypher": self.cypher,
            "matches": [match._asdict() for match in self.matches],
            "job": self.job.to_dict() if self.job else None,
            "refusal": self.refusal.to_dict() if self.refusal else None,
        }


def explain_order(transactions: TransactionManager, order: Order, now: float | None) -> Explanation:
    """Return the plans of `order`, its candidate queries and its dry-run result at `now`."""
    alternatives = order.request.alternatives
    plans = transactions.run_read_transaction(lambda uow: [get_plan(uow, a) for a in alternatives])
    result = submit_orders(transactions, [replace(order, dry_run=True, id=None)], now)[0].result
    if isinstance(result, GraphmatchError) and not isinstance(result, NoMatch):
        raise result
    job, refusal = (result, None) if isinstance(result, Job) else (None, result)
    packed = get_policy(order.policy or order.request.policy).packed
    plan_nodes = _list_fetched_nodes(plans[job.alternative if job else 0].root)
    nodes_by_filter = {
        candidate_filter: plan_node
        for plan_node in plan_nodes
        for candidate_filter in plan_node.analysis.candidate_filters
    }
    matches = []
    for candidate_filter, plan_node in nodes_by_filter.items():
        candidate_query = CandidateQuery(
            candidate_filter, packed and candidate_filter.types[0] in NODE_TYPES, NOW
        )
        candidate_query = list_tier_queries(candidate_query, plans[0].catalog.node_tiers)[0]
        text, parameters = build_candidate_match(
            candidate_query, -1, get_first_page_size(plan_node.count.min)
        )
        text = f"// Candidates for the {plan_node.type} want.\n{text}\n{read_statement('anchors')}"
        matches.append(CypherStatement(text, parameters))
    trees = [_build_tree(plan.root, plan) for plan in plans]
    for index, (tree, alternative) in enumerate(zip(trees, alternatives, strict=True)):
        tree["text"] = alternative.name or (f"alternative {index}" if trees[1:] else "request")
    return Explanation(trees, matches, job, refusal)


def _list_fetched_nodes(parent: PlanNode) -> list[PlanNode]:
    """Return the plan nodes below `parent`, except those matched inside an already fetched node."""
    return [
        plan_node
        for child in parent.children
        for plan_node in [
            child,
            *(
                []
                if child.analysis.is_self_contained and _is_in_one_node(child)
                else _list_fetched_nodes(child)
            ),
        ]
    ]


def _build_tree(plan_node: PlanNode, plan: Plan) -> dict[str, Any]:
    """Return `plan_node` and its descendants as an entry of `Explanation.wants`."""
    labels = [source.label for source in plan_node.origins if source.label]
    sharing = (
        "exclusive"
        if plan_node.is_exclusive
        else "job-exclusive"
        if plan_node.is_job_exclusive
        else "shared"
    )
    notes = [] if plan_node.is_slot else ["debited" if plan_node.is_pool else sharing]
    if plan_node.is_node_scoped:
        notes.append("each on one node")
    if plan_node.colocated_types:
        notes.append(
            f"each in one smallest container of {', '.join(sorted(plan_node.colocated_types))}"
        )
    notes += ["distinct"] * plan_node.distinct + [f"{plan_node.spares} spare"] * bool(
        plan_node.spares
    )
    notes += [f"is {plan_node.pinned_path}"] * bool(plan_node.pinned_path) + ["for a phase"] * bool(
        plan_node.phase
    )
    notes += [f"where {print_filter(plan_node.where)}"] if plan_node.where else []
    notes += [
        f"{_format_arrow(constraint.relation)} "
        f"{constraint.target.origins[0].label or constraint.target.type}"
        for constraint in plan_node.link_constraints
    ]
    amount = f"{plan_node.count}" + (
        f" × {plan_node.unit_scale:.15g}" if plan_node.unit_scale != 1 else ""
    )
    unit = (
        f" {plan.units[plan_node.type]}" if plan_node.is_pool and plan.units[plan_node.type] else ""
    )
    name = (
        "together" if plan_node.is_implicit else f"{plan_node.type} {', '.join(labels[:5])}".strip()
    )
    link = (
        _format_arrow(plan_node.relation) if plan_node.is_far_end or plan_node.relation.hops else ""
    )
    text = f"{link} {name} × {amount}{unit}".strip() + (f"  ({'; '.join(notes)})" if notes else "")
    link_kind = (
        plan_node.relation.kind if plan_node.relation.kind in ("contains", "has-a") else "uses"
    )
    children = [_build_tree(child, plan) for child in plan_node.children]
    return {
        "type": plan_node.type,
        "count": str(plan_node.count),
        "link": link_kind,
        "text": text,
        "children": children,
    }


def _format_arrow(relation: Relation) -> str:
    """Return `relation` in link pattern syntax, or an empty string if it is unconstrained."""
    link_kind, incoming, hops = relation
    if link_kind == "anywhere":
        return ""
    hop_range = "" if hops is None else "*" if hops == (1, None) else f"*{hops[0]}..{hops[1] or ''}"
    body = f"-[{'uses' if link_kind == 'serves' else link_kind}{hop_range}]-"
    return f"<{body}" if incoming else f"{body}>"


def _format_tree_lines(tree: dict[str, Any], first_prefix: str, child_prefix: str) -> list[str]:
    lines = [first_prefix + tree["text"]]
    for child in tree["children"]:
        is_last = child is tree["children"][-1]
        lines += _format_tree_lines(
            child,
            child_prefix + ("└─ " if is_last else "├─ "),
            child_prefix + ("   " if is_last else "│  "),
        )
    return lines


def _is_in_one_node(plan_node: PlanNode) -> bool:
    return plan_node.is_node_scoped or plan_node.analysis.is_only_in_nodes
