"""Constraints on all matches of one request in the job: `total`, `at-least` and `contiguous`."""

from collections import defaultdict
from itertools import combinations

from graphmatch.model.filters import matches_filter
from graphmatch.model.request import THREAD
from tests.reference.formulas import (
    make_and,
    make_at_most,
    make_exact_count,
    make_implication,
    make_not,
    make_or,
    make_real,
    make_sum,
)


def require_job_wide_counts(encoding):
    origins_by_id, choices_by_id = {}, defaultdict(list)
    for origin, _, choices in encoding.choice_sets:
        origins_by_id[id(origin)] = origin
        choices_by_id[id(origin)] += choices
    for origin_id, origin in origins_by_id.items():
        choices = choices_by_id[origin_id]
        if origin.total:
            encoding.formula.require(_make_total(origin, choices))
        for minimum, condition in origin.at_least:
            passing_terms = [
                pick.selected
                for pick in choices
                if matches_filter(condition, encoding.graph.get_properties(pick.path))
            ]
            encoding.formula.require(make_not(make_at_most(minimum - 1, passing_terms)))
        if origin.contiguous:
            _require_consecutive_ranks(encoding, choices)


def _make_total(origin, choices):
    if origin.unit == THREAD:
        total = make_sum(pick.thread_count for pick in choices)
        values = origin.total.list_values_up_to(origin.total.max)
        return make_or(f"(= {total} {make_real(value)})" for value in values)
    terms = [choice.selected for choice in choices]
    values = origin.total.list_values_up_to(len(terms))
    return make_or(make_exact_count(value, terms) for value in values)


def _require_consecutive_ranks(encoding, picks):
    terms_by_rank = defaultdict(list)
    for pick in picks:
        terms_by_rank[encoding.graph.resources_by_path[pick.path].rank].append(pick.selected)
    for low, high in combinations(sorted(terms_by_rank), 2):
        has_ends = make_and(make_or(terms_by_rank[rank]) for rank in (low, high))
        has_all = make_and(make_or(terms_by_rank.get(rank, ())) for rank in range(low, high))
        encoding.formula.require(make_implication(has_ends, has_all))
