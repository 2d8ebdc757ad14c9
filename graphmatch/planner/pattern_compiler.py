"""Compiles a pattern query to Cypher: the most selective term first, then one join at a time."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from graphmatch.model.catalog import Catalog
from graphmatch.model.filters import Filter, iter_comparisons, list_conjuncts
from graphmatch.model.pattern_queries import HOLD, JOB, PatternQuery, QueryJoin, QueryTerm
from graphmatch.planner.filter_compiler import (
    FilterCompiler,
    PropertyExpression,
    PropertyResolver,
)
from graphmatch.planner.selectivity import estimate_selectivity
from graphmatch.planner.traversals import (
    ACTIVE_HOLD_PREDICATE,
    Traversal,
    TraversalBuilder,
    format_labels,
)

# Variables that are known not to be Cypher keywords, and so need no backticks.
_UNQUOTED_VARIABLE = re.compile(
    r"([a-z]|job|resource|cluster|rack|node|socket|core|gpu|memory|switch|power|license)[0-9]*"
)
_UNQUOTED_KEY = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
# By `Term.record`: the properties that have exactly one value on every resource or job.
_SCALAR_KEYS = {None: ("path", "name", "type", "status"), JOB: ("id", "state", "start", "kind")}
_TOLERANCE_FACTOR = 1 - 1e-9  # unit conversion introduces rounding errors

type StringFetcher = Callable[[str, Mapping[str, Any]], Sequence[str]]


class PatternCompiler:
    """The clauses and `parameters` of one query. The caller supplies `$at` and `$now`."""

    def __init__(
        self,
        query: PatternQuery,
        catalog: Catalog,
        has_explicit_time: bool,
        fetch_strings: StringFetcher,
    ) -> None:
        """Compile `query`. `fetch_strings(statement, parameters)` returns a statement's list."""
        self._query, self._catalog, self._has_explicit_time = query, catalog, has_explicit_time
        self._hold_edge_types = "HOLDS|HELD" if has_explicit_time else "HOLDS"
        self._filters = FilterCompiler(
            lambda value: fetch_strings(self._build_string_listing(value), self.parameters)
        )
        self.parameters = self._filters.parameters
        self._variables = _assign_variables(query.terms)
        self._bound_terms: list[QueryTerm] = []
        self._lines: list[str] = []
        joins = list(query.joins)
        while joins or len(self._bound_terms) < len(query.terms):
            connected_joins = [
                join for join in joins if {join.source, join.target} & {*self._bound_terms}
            ]
            if connected_joins:
                joins.remove(join := min(connected_joins, key=self._rank_join))
                self._emit_join(join)
            else:
                self._emit_match(min(set(query.terms) - {*self._bound_terms}, key=self._rank_term))
        if query.where is not None:
            self._emit_distinct(
                [self._filters.compile_filter(query.where, self._make_property_resolver(None))]
            )
        for term in reversed(query.terms):
            if term.minimum:
                self._emit_minimum_check(term)

    def build_rows_statement(self, terms: Iterable[QueryTerm]) -> str:
        """Return a statement that returns one row for each distinct match of `terms`."""
        return "\n".join([*self._lines, f"RETURN DISTINCT {self._format_variables(terms)}"])

    def build_paths_statement(self, term: QueryTerm) -> str:
        """Return a statement that returns the list of the paths that match `term`."""
        return "\n".join([*self._lines, f"RETURN collect(DISTINCT {self._variables[term]}.path)"])

    def _emit_match(self, term: QueryTerm) -> None:
        """Append a MATCH clause for `term`, which is not joined to any bound term."""
        label = "Job" if term.record else "Resource"  # the indexes are on these labels
        if term.types and term.keys is None:
            label += (
                f":{format_labels(term.types)}"
                if len(term.types) == 1
                else f"&({format_labels(term.types)})"
            )
        where = _format_where(self._compile_early_predicates(term))
        self._lines.append(f"MATCH ({self._variables[term]}:{label}){where}")
        self._bind_terms([term], [])

    def _emit_join(self, join: QueryJoin) -> None:
        """Append the clauses that follow `join` from its bound end."""
        ends = (join.source, join.target)
        new_terms = [term for term in (*ends, join.hold) if term and term not in self._bound_terms]
        if not new_terms:
            self._emit_join_check(join)
            return
        source, target = (self._format_endpoint(term) for term in ends)
        builder = TraversalBuilder(self._catalog, self._hold_edge_types, join.target in new_terms)
        traversals = builder.build_traversals(join, *(self._variables[term] for term in ends))
        predicates = [
            predicate
            for term in new_terms
            if term is not join.hold
            for predicate in self._compile_early_predicates(term)
        ]
        deferred_predicates: list[str] = []
        if join.source in new_terms and join.kind in ("contains", "has-a"):
            # Given a label or a predicate on the ancestor, Neo4j may start there and traverse all
            # its descendants, so both are applied after the match.
            source, predicates, deferred_predicates = (
                self._variables[join.source],
                [],
                [source, *predicates],
            )

        def format_match(traversal: Traversal) -> str:
            path = f"({source}){traversal.path}({target})"
            return f"MATCH {path}{_format_where([*traversal.conditions, *predicates])}"

        if len(traversals) == 1 and join.kind not in ("holds", "held"):
            self._lines.append(format_match(traversals[0]))
        else:
            far = self._format_variables(term for term in new_terms if term is not join.hold)
            branches = []
            for traversal in traversals:
                hold = f"{traversal.hold} AS {self._variables[join.hold]}" if join.hold else ""
                branches.append(
                    f"{format_match(traversal)}\nRETURN {', '.join(filter(None, [far, hold]))}"
                )
            body = "\nUNION\n".join(branches).replace("\n", "\n  ")
            near = self._format_variables(term for term in ends if term in self._bound_terms)
            self._lines.append(f"CALL ({near}) {{\n  {body}\n}}")
        self._bind_terms(new_terms, deferred_predicates)

    def _emit_join_check(self, join: QueryJoin) -> None:
        """Append a predicate for `join`, both of whose ends are bound.

        The subquery fixes the direction: Neo4j might otherwise start at the end with the higher
        degree.
        """
        source, target = self._variables[join.source], self._variables[join.target]
        far, ends = (
            (target, (source, "_far")) if join.kind == "uses" else (source, ("_far", target))
        )
        predicates = (
            f"{far} IN COLLECT {{ MATCH ({ends[0]}){traversal.path}({ends[1]})"
            f"{_format_where(traversal.conditions)} RETURN _far }}"
            for traversal in TraversalBuilder(
                self._catalog, self._hold_edge_types, False
            ).build_traversals(join, *ends)
        )
        self._emit_distinct([" OR ".join(predicates)])

    def _compile_early_predicates(self, term: QueryTerm) -> list[str]:
        """Return the predicates of `term` that can be part of the MATCH that binds it."""
        name, filters = self._variables[term], self._filters
        predicates = []
        if term.keys is not None:
            key = "id" if term.record else "path"
            predicates.append(f"{name}.{key} IN {filters.add_parameter(list(term.keys))}")
        early_conjuncts = (
            conjunct for conjunct in list_conjuncts(term.where) if not _is_deferred(conjunct, term)
        )
        predicates += [
            filters.compile_filter(conjunct, self._make_property_resolver(term))
            for conjunct in early_conjuncts
        ]
        edge_kinds = {join.kind for join in self._query.joins if join.source is term}
        if "holds" in edge_kinds:  # avoids expanding the holds of all past jobs
            predicates.append(
                f"coalesce({name}.released > $at, true)"
                if self._has_explicit_time
                else f"{name}.state IN ['allocated', 'reserved']"
            )
        elif term.record == JOB and self._has_explicit_time and "held" not in edge_kinds:
            active = ACTIVE_HOLD_PREDICATE.format(job=name)
            predicates.append(
                f"EXISTS {{ ({name})-[_h:{self._hold_edge_types}]->() WHERE {active} }}"
            )
        return predicates

    def _bind_terms(self, terms: Sequence[QueryTerm], predicates: Sequence[str]) -> None:
        """Mark `terms` as bound, and apply `predicates` and the terms' deferred conjuncts."""
        self._bound_terms += terms
        deferred_conjuncts = [
            (conjunct, t)
            for t in terms
            for conjunct in list_conjuncts(t.where)
            if _is_deferred(conjunct, t)
        ]
        predicates = [
            *predicates,
            *(
                self._filters.compile_filter(conjunct, self._make_property_resolver(t))
                for conjunct, t in deferred_conjuncts
            ),
        ]
        if predicates or 1 < len(self._bound_terms) < len(self._query.terms):
            self._emit_distinct(predicates)

    def _emit_distinct(self, predicates: Sequence[str]) -> None:
        self._lines.append(
            f"WITH DISTINCT {self._format_variables(self._bound_terms)}{_format_where(predicates)}"
        )

    def _emit_minimum_check(self, term: QueryTerm) -> None:
        """Append clauses that keep only the groups of rows that reach `term.minimum`."""
        name, add_parameter = self._variables[term], self._filters.add_parameter
        parent = f"{self._variables[term.parent]}, " if term.parent else ""
        if term.unit_factors is None:
            predicate = f"size(_all) >= {add_parameter(term.minimum)}"
        else:
            amount = f"_r.size * {add_parameter(term.unit_factors)}[coalesce(_r.unit, '')]"
            total = f"reduce(_sum = 0, _r IN _all | _sum + {amount})"
            predicate = f"{total} >= {add_parameter(term.minimum * _TOLERANCE_FACTOR)}"
        projections = ", ".join(
            f"_row[{n}] AS {self._variables[bound_term]}"
            for n, bound_term in enumerate(self._bound_terms)
        )
        self._lines += [
            f"WITH {parent}collect(DISTINCT {name}) AS _all, "
            f"collect([{self._format_variables(self._bound_terms)}]) AS _rows"
            + _format_where([predicate]),
            f"UNWIND _rows AS _row\nWITH {projections}",
        ]

    def _build_string_listing(self, expression: str) -> str:
        """Return a statement that lists the distinct strings of `expression` in the rows so far."""
        unwind_clause = f"UNWIND [] + {expression} AS _v\nWITH _v WHERE _v IS :: STRING"
        return "\n".join([*self._lines, unwind_clause, "RETURN collect(DISTINCT _v)"])

    def _make_property_resolver(self, owner: QueryTerm | None) -> PropertyResolver:
        """Return a resolver for the keys of `owner`, or for `index.property` keys if it is None."""

        def resolve_property(key: str) -> PropertyExpression:
            term = owner
            if term is None:
                index, _, key = key.partition(".")
                term = self._query.terms[int(index)]
            variable = self._variables[term]
            if _UNQUOTED_KEY.fullmatch(key):
                text = f"{variable}.{key}"
            else:
                text = f"{variable}[{self._filters.add_parameter(key)}]"
            if (term.record, key) == (JOB, "kind"):
                text = f"coalesce({text}, 'job')"
            return PropertyExpression(text, key in _SCALAR_KEYS.get(term.record, ()))

        return resolve_property

    def _format_endpoint(self, term: QueryTerm) -> str:
        label = "Job" if term.record else format_labels(term.types)
        return self._variables[term] + ("" if term in self._bound_terms else f":{label}")

    def _format_variables(self, terms: Iterable[QueryTerm]) -> str:
        return ", ".join(self._variables[term] for term in terms)

    def _rank_term(self, term: QueryTerm) -> tuple[float, float, int]:
        return *estimate_selectivity(term, self._catalog), self._query.terms.index(term)

    def _rank_join(self, join: QueryJoin) -> list[tuple[float, float, int]]:
        """Return the sort key of `join`: the rank of its unbound end, then of its bound end."""
        far, near = sorted((join.source, join.target), key=self._bound_terms.__contains__)
        return [] if far in self._bound_terms else [self._rank_term(far), self._rank_term(near)]


def _assign_variables(terms: Sequence[QueryTerm]) -> dict[QueryTerm, str]:
    """Return a unique variable for each term, made only of letters, digits and underscores."""
    names: dict[QueryTerm, str] = {}
    for term in terms:
        stem = re.sub(r"[^A-Za-z0-9_]", "_", term.column).strip("_")[:40] or "x"
        name, suffix = stem, 1
        while {name, f"`{name}`"} & {*names.values()}:
            name = f"{stem}{(suffix := suffix + 1)}"
        names[term] = name if _UNQUOTED_VARIABLE.fullmatch(name) else f"`{name}`"
    return names


def _is_deferred(condition: Filter, term: QueryTerm) -> bool:
    """Return whether `condition` can be evaluated only after `term` is bound."""
    return term.record == HOLD or any(
        comparison.operator == "=~" for comparison in iter_comparisons(condition)
    )


def _format_where(predicates: Sequence[str]) -> str:
    return "\nWHERE " + "\n  AND ".join(predicates) if predicates else ""
