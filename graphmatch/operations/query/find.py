"""Runs a link pattern as a query."""

from collections.abc import Mapping
from typing import Any

from graphmatch.formats import times
from graphmatch.formats.cells import abbreviate_value, format_cell
from graphmatch.formats.rows import Rows
from graphmatch.jobspecs import parse_path_pattern
from graphmatch.model.errors import InputError
from graphmatch.model.filters import iter_comparisons
from graphmatch.model.pattern_queries import PatternQuery, QueryTerm
from graphmatch.model.sorting import get_natural_sort_key
from graphmatch.operations.query.patterns import build_pattern_query
from graphmatch.operations.query.validation import validate_row_limit, validate_text
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.planner.pattern_compiler import PatternCompiler
from graphmatch.store.queries import MAX_ROWS, TIMEOUT, QueryLimits, run_trusted_query

_LIMITS = QueryLimits(row_limit_hint="give a limit (--limit)", timeout_hint="")


def find_pattern(
    transactions: TransactionManager, text: str, at: Any, limit: int | None, now: float | None
) -> Rows:
    """Return up to `limit` matches of the pattern `text` at the time `at`, in natural order."""
    pattern = parse_path_pattern(validate_text(text, "a pattern"))
    limits = _LIMITS._replace(
        rows=MAX_ROWS if limit is None else validate_row_limit(limit, "limit")
    )

    def find_rows(uow: UnitOfWork) -> Rows:
        query = build_pattern_query(uow, pattern)
        timestamp = None if at is None else times.parse_timestamp(at, uow.now)
        compiler = _build_compiler(uow, query, timestamp)
        shown_terms = [term for term in query.terms if term.is_shown]
        cypher = compiler.build_rows_statement(shown_terms) + (
            "" if limit is None else "\nLIMIT $limit"
        )
        rows = _run_statement(
            uow, cypher, {**compiler.parameters, "limit": limit}, timestamp, limits
        )
        rows.columns = [term.column for term in shown_terms]
        rows[:] = (dict(zip(rows.columns, row.values(), strict=True)) for row in rows)
        rows.sort(
            key=lambda row: [get_natural_sort_key(format_cell(value)) for value in row.values()]
        )
        rows.graph["edges"] = _build_edges(query, rows)
        return rows

    return transactions.run_read_transaction(find_rows, now, timeout=TIMEOUT)


def find_pattern_paths(uow: UnitOfWork, text: str) -> list[str]:
    """Return the paths that the pattern `text` selects, or raise InputError if there are none."""
    query = build_pattern_query(uow, parse_path_pattern(validate_text(text, "a pattern")))
    compiler = _build_compiler(uow, query, None)
    paths = _fetch_strings(
        uow, compiler.build_paths_statement(_select_subject_term(query)), compiler.parameters, None
    )
    if not paths:
        raise InputError("the pattern finds no resource.")
    return sorted(paths, key=get_natural_sort_key)


def _select_subject_term(query: PatternQuery) -> QueryTerm:
    """Return the resource term that has a variable, or else the one that is not given by name."""
    resources = [term for term in query.terms if term.record is None and term.is_shown]
    candidates = [term for term in resources if term.is_variable]
    if not candidates or any(map(_is_named, candidates)):
        candidates += [term for term in resources if not (term.is_variable or _is_named(term))]
    resources = candidates or resources
    if not resources:
        raise InputError("the pattern has no resource, as (j17)-[holds]->(:Node) has.")
    if len(resources) > 1:
        columns = " or ".join(term.column for term in resources)
        raise InputError(
            f"the pattern may mean {columns}. Give the others variables that begin with _, "
            "as in (_r:Rack)-[contains]->(n:Node)."
        )
    return resources[0]


def _is_named(term: QueryTerm) -> bool:
    return term.keys is not None or any(
        c.key in ("name", "path") for c in iter_comparisons(term.where)
    )


def _build_compiler(uow: UnitOfWork, query: PatternQuery, at: float | None) -> PatternCompiler:
    def fetch_strings(cypher: str, parameters: Mapping[str, Any]) -> list[str]:
        return _fetch_strings(uow, cypher, parameters, at)

    return PatternCompiler(query, uow.ledger.catalog, at is not None, fetch_strings)


def _fetch_strings(
    uow: UnitOfWork, cypher: str, parameters: Mapping[str, Any], at: float | None
) -> list[str]:
    (row,) = _run_statement(uow, cypher, parameters, at, _LIMITS)
    (strings,) = row.values()
    return list(strings)


def _run_statement(
    uow: UnitOfWork,
    cypher: str,
    parameters: Mapping[str, Any],
    at: float | None,
    limits: QueryLimits,
) -> Rows:
    available = {**parameters, "at": uow.now if at is None else at, "now": uow.now}
    used = {name: value for name, value in available.items() if f"${name}" in cypher}
    return run_trusted_query(uow.transaction, cypher, used, limits)


def _build_edges(query: PatternQuery, rows: Rows) -> list[dict[str, Any]]:
    """Return one edge per link of `query` in `rows`. Each may represent several stored edges."""
    ids = {
        (n["labels"][0], abbreviate_value(n["properties"])): n["id"] for n in rows.graph["nodes"]
    }
    links = {}
    for join in (join for join in query.joins if join.source.is_shown and join.target.is_shown):
        edge_type = join.kind.upper().replace("-", "_")
        for row in rows:
            source, target = (
                ids["Job" if term.record else "Resource", abbreviate_value(row[term.column])]
                for term in (join.source, join.target)
            )
            properties = row.get(join.hold.column, {}) if join.hold else {}
            link = {"source": source, "target": target, "type": edge_type, "properties": properties}
            links[source, target, edge_type] = link
    return list(links.values())
