"""The rules for cores that are counted in hardware threads, and for pools debited per thread."""

from collections import defaultdict

from graphmatch.model.request import THREAD
from graphmatch.model.units import get_unit_ratio
from tests.reference.formulas import (
    make_at_most,
    make_exact_count,
    make_implication,
    make_indicator,
    make_or,
    make_real,
    make_sum,
)


def require_thread_rules(encoding):
    graph, formula = encoding.graph, encoding.formula
    users = defaultdict(list)  # the picks of one core for one request
    for pick in encoding.picks:
        if pick.thread_count:
            users[id(pick.origin), pick.path].append(pick)
    is_payer, is_partly_used = {}, {}
    for picks in users.values():
        capacity = _count_threads(graph, picks[0])
        used = make_sum(pick.thread_count for pick in picks)
        formula.require(f"(<= {used} {make_real(capacity)})")
        for pick in picks:
            is_payer[pick] = formula.declare_variable()
            formula.require(make_implication(is_payer[pick], pick.selected))
            is_partly_used[pick] = f"(< 0.0 {used} {make_real(capacity)})"
            if pick.resource_request.distinct:
                is_partly_used[pick] = f"(< 0 {pick.thread_count} {capacity})"
        has_one_payer = make_exact_count(1, [is_payer[pick] for pick in picks])
        formula.require(make_implication(make_or(pick.selected for pick in picks), has_one_payer))

    cores_by_parent = {}
    for origin, context, picks in encoding.choice_sets:
        if origin.unit == THREAD:
            cores_by_parent[context.selected] = picks
            for node in graph.nodes:
                # No core is taken while another one in reach has threads left.
                terms = [
                    is_partly_used[pick] for pick in picks if graph.find_node(pick.path) == node
                ]
                formula.require(make_implication(context.selected, make_at_most(1, terms)))
    for origin, context, pools in encoding.choice_sets:
        if origin.per == THREAD:
            debit = make_sum(_convert_amount(graph, pool) for pool in pools)
            price = make_sum(
                make_indicator(is_payer[core], origin.count.min * _count_threads(graph, core))
                for core in cores_by_parent[context.selected]
            )
            formula.require(f"(= {debit} {price})")


def _count_threads(graph, pick):
    return graph.count_threads(pick.path, pick.resource_request.threads_per_core)


def _convert_amount(graph, pick):
    """Return the debit of `pick` in the unit of its request."""
    pool_unit = graph.resources_by_path[pick.path].unit
    return f"(* {make_real(get_unit_ratio(pool_unit, pick.resource_request.unit))} {pick.amount})"
