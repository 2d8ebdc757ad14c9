"""Estimates the selectivity of a query's terms, so that it can begin with the most selective."""

import math

from graphmatch.model.catalog import Catalog
from graphmatch.model.filters import Comparison, Filter, list_conjuncts
from graphmatch.model.pattern_queries import HOLD, QueryTerm

_FILTERED_FRACTION, _UNFILTERED_FRACTION = (
    1,
    2,
)  # both sort after the fraction that a list selects


def estimate_selectivity(term: QueryTerm, catalog: Catalog) -> tuple[float, float]:
    """Return the fraction of its types that `term` may match, and their resource count.

    Lower values are more selective. The count of a job term is 0.
    """
    if term.record == HOLD:
        return math.inf, 0  # a hold can be bound only through its join
    resource_count = (
        0
        if term.record
        else sum(catalog.get_type_info(t).count for t in term.types or catalog.types)
    )
    list_sizes = [
        size for conjunct in list_conjuncts(term.where) if (size := _count_listed_values(conjunct))
    ]
    list_sizes += [] if term.keys is None else [len(term.keys)]
    if list_sizes:
        return min(
            min(list_sizes) / (resource_count or math.inf), _UNFILTERED_FRACTION
        ), resource_count
    return _FILTERED_FRACTION if term.where else _UNFILTERED_FRACTION, resource_count


def _count_listed_values(condition: Filter) -> int:
    """Return the number of identifiers that `condition` lists, or 0 if it is not such a list."""
    if not isinstance(condition, Comparison) or condition.key not in ("name", "path", "rank", "id"):
        return 0
    value = condition.value
    return len(value) if isinstance(value, frozenset) else int(condition.operator == "=")
