"""Builds the Cypher that finds one page of candidate anchors. Every value is a parameter."""

from typing import Any, NamedTuple

from graphmatch.model.anchors import DEFAULT_WEIGHT
from graphmatch.model.catalog import get_type_label
from graphmatch.model.node_tiers import WEIGHT, NodeTier
from graphmatch.model.plans import NEVER, NOW, CandidateFilter, CandidateQuery
from graphmatch.planner.filter_compiler import FilterCompiler, PropertyExpression, relax_filter

_TOLERANCE = 1e-6  # unit conversion introduces rounding errors


class CypherStatement(NamedTuple):
    text: str
    parameters: dict[str, Any]


def build_candidate_match(query: CandidateQuery, after: int, limit: int) -> CypherStatement:
    """Return clauses that bind `a` to up to `limit` anchors whose sort key exceeds `after`."""
    anchor_filter = query.filter
    sort_key = "_order" if query.uses_packing_order else "_position"
    compiler = FilterCompiler()
    parameters: dict[str, Any] = {"after": max(after, _get_lower_bound(query)), "limit": limit}
    predicates = [f"a.{sort_key} > $after"]
    if not query.uses_packing_order:
        predicates.append("a._position <= $last")
        parameters["last"] = anchor_filter.positions[1]
    predicates += _compile_predicates("a", anchor_filter, query.horizon, compiler)
    if query.tier:
        predicates += _compile_tier(query.tier, compiler)
    if anchor_filter.contained_nodes:
        parameters["nodes"], node_filter = anchor_filter.contained_nodes
        node_where = " AND ".join(_compile_predicates("n", node_filter, query.horizon, compiler))
        descent = "(a) ((:!Node&!StorageNode)-[:CONTAINS|HAS_A]->())+ (n)"
        predicates.append(f"COUNT {{ {descent}\n    WHERE {node_where} }} >= $nodes")
    where = "\n  AND ".join(predicates)
    text = (
        f"MATCH (a:Anchor) USING INDEX SEEK a:Anchor({sort_key})\nWHERE {where}\n"
        f"WITH a ORDER BY a.{sort_key} LIMIT $limit"
    )
    return CypherStatement(text, parameters | compiler.parameters)


def _get_lower_bound(query: CandidateQuery) -> int:
    """Return the exclusive lower bound of the index seek.

    The packing order starts with the fullest nodes, which a query for the current time skips.
    """
    if not query.uses_packing_order:
        return query.filter.positions[0] - 1
    return (query.filter.minimum_order if query.horizon == NOW else 0) - 1


def _compile_predicates(
    variable: str, anchor_filter: CandidateFilter, horizon: float, compiler: FilterCompiler
) -> list[str]:
    """Return the predicates on the type, the free counts and the properties of `variable`."""
    add_parameter = compiler.add_parameter
    # The type names are the catalog's, which were validated when the cluster was loaded.
    predicates = [f"{variable}:" + "|".join(map(get_type_label, anchor_filter.types))]
    if anchor_filter.minimum_free:
        uses_free_counts = horizon != NEVER
        has_capacity = " AND ".join(
            f"{variable}.`free_{resource_type}` >= "
            + add_parameter(_subtract_tolerance(amount) if uses_free_counts else 0)
            for resource_type, amount in anchor_filter.minimum_free
        )
        if uses_free_counts and horizon != NOW:
            has_capacity = f"({has_capacity} OR {variable}._next_end <= {add_parameter(horizon)})"
        predicates.append(has_capacity)

    def resolve_property(key: str) -> PropertyExpression:
        # With the key as a parameter, all keys share one cached Neo4j plan.
        return PropertyExpression(f"{variable}[{add_parameter(key)}]")

    if prefilter := relax_filter(anchor_filter.where):  # the search applies the exact filter
        predicates.append(compiler.compile_filter(prefilter, resolve_property))
    return predicates


def _compile_tier(tier: NodeTier, compiler: FilterCompiler) -> list[str]:
    """Return the predicates that restrict `a` to `tier`. All tiers of a cluster share one text."""
    present, absent = (
        compiler.add_parameter([f"free_{name}" for name in types])
        for types in (tier.present_types, tier.absent_types)
    )
    predicates = [
        f"all(key IN {present} WHERE a[key] IS NOT NULL)",
        f"all(key IN {absent} WHERE a[key] IS NULL)",
    ]
    if tier.weight is not None:
        predicates.append(
            f"CASE WHEN a.{WEIGHT} IS :: INTEGER NOT NULL | FLOAT NOT NULL "
            f"THEN toFloat(a.{WEIGHT})"
            f" ELSE {DEFAULT_WEIGHT} END = {compiler.add_parameter(tier.weight)}"
        )
    return predicates


def _subtract_tolerance(amount: float) -> float:
    return float(amount) - _TOLERANCE if amount != int(amount) or amount > 2**53 else int(amount)
