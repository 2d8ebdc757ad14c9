"""Converts a link pattern to a PatternQuery: resolves its names and validates its filters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphmatch.formats.documents import describe_value, format_unknown_word, wrap_value
from graphmatch.jobspecs import filters
from graphmatch.jobspecs.drafts import ResourceDraft
from graphmatch.jobspecs.path_patterns import SELF
from graphmatch.jobspecs.pattern_drafts import make_node_draft
from graphmatch.model.catalog import Catalog
from graphmatch.model.errors import InputError, Position, format_suggestion
from graphmatch.model.filters import Filter, iter_comparisons, reject_references
from graphmatch.model.pattern_queries import HOLD, JOB, PatternQuery, QueryJoin, QueryTerm
from graphmatch.model.patterns import Pattern, PatternEdge, PatternNode
from graphmatch.model.resources import NODE_TYPES, PropertyRule, normalize_type_name
from graphmatch.model.units import get_unit_ratio
from graphmatch.operations.name_resolution import look_up_hostlists
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.planner.filter_validation import check_filter

MAX_PATTERN_NODES = 32
_ANY_TYPE = "resource"
_PROPERTY_TYPES: Mapping[str | None, Mapping[str, Any]] = {
    JOB: dict.fromkeys(
        ("id", "state", "owner", "kind", "parent", "policy", "reservation", "account", "alias"),
        "string",
    )
    | {"owner_exclusive": "boolean"}
    | dict.fromkeys(("start", "end", "released", "lease", "expires"), "number"),
    HOLD: {"amount": "number", "exclusive": "boolean", "start": "number", "end": "number"},
}


def build_pattern_query(uow: UnitOfWork, pattern: Pattern) -> PatternQuery:
    if max(len(pattern.nodes), len(pattern.edges)) > MAX_PATTERN_NODES:
        raise InputError(f"a search has at most {MAX_PATTERN_NODES} nodes, and as many links.")
    catalog, query = uow.ledger.catalog, PatternQuery()
    job_indexes = {
        edge.source for edge in pattern.edges if edge.kind in ("holds", "held", "within")
    }
    job_indexes |= {edge.target for edge in pattern.edges if edge.kind == "within"}
    for condition in (pattern.where, *(node.where for node in pattern.nodes)):
        reject_references(condition, {node.variable for node in pattern.nodes} - {None})
    terms = [
        _build_term(uow, node, index in job_indexes) for index, node in enumerate(pattern.nodes)
    ]
    query.terms = [term for term in terms if term]
    terms_by_name = {
        n.variable or n.word: term for n, term in zip(pattern.nodes, terms, strict=True)
    }
    for edge in pattern.edges:
        source, targets = terms[edge.source], _list_member_terms(pattern, terms, edge.target)
        for target in targets if source else ():
            assert source is not None
            query.joins.append(join := _build_join(edge, source, target))
            if edge.describes:
                (source if edge.incoming else target).parent = target if edge.incoming else source
            if join.hold and terms_by_name.setdefault(join.hold.column, join.hold) is not join.hold:
                raise InputError(f"{describe_value(edge.variable)} is used twice.", edge.position)
            query.terms += [join.hold] if join.hold else []
    for slot in reversed([index for index, term in enumerate(terms) if term is None]):
        _add_enclosing_node(query, _list_member_terms(pattern, terms, slot), catalog)
    if pattern.where is not None:
        query.where = _resolve_where_clause(
            pattern.where, terms_by_name, query, catalog, pattern.nodes[0].position
        )
    _assign_column_names(query.terms, pattern.nodes[0].position)
    return query


def _build_term(uow: UnitOfWork, node: PatternNode, is_job: bool) -> QueryTerm | None:
    """Return the term for `node`, or None for a slot, which matches no resource."""
    catalog, position = uow.ledger.catalog, node.position
    if node.word == SELF:
        raise InputError("a search begins with a node of its own, such as (:Node).", position)
    if node.word and normalize_type_name(node.word) in (*catalog.types, JOB, _ANY_TYPE):
        node = replace(node, word=None, type=normalize_type_name(node.word))
    if node.type == JOB or (is_job and node.type is None):
        term = _build_job_term(uow, node)
    else:
        draft = make_node_draft(
            replace(node, type=node.type or (None if node.word else _ANY_TYPE)), None
        )
        if draft.is_slot:
            return None
        term = _build_resource_term(uow, node, draft)
    for comparison in iter_comparisons(term.where):
        _validate_comparison(comparison, comparison.key, term, catalog, position)
    term.column, term.is_variable = node.variable or term.column, node.variable is not None
    return term


def _build_job_term(uow: UnitOfWork, node: PatternNode) -> QueryTerm:
    if node.word and not uow.jobs.exists(node.word):
        suggestion = "For any job, write (j:Job)."
        raise InputError(
            f"there is no job {describe_value(node.word)}. {suggestion}", node.position
        )
    equalities = []
    for key, value in node.properties.items():
        text = str(value) if key in ("id", "owner") and type(value) is int else value
        try:
            equalities.append(filters.make_equality_filter(key, wrap_value(text, "")))
        except InputError as error:
            raise InputError(error.message, node.position) from None
    keys = [node.word] if node.word else None
    return QueryTerm(JOB, JOB, keys=keys, where=filters.join_conjuncts(*equalities, node.where))


def _build_resource_term(uow: UnitOfWork, node: PatternNode, draft: ResourceDraft) -> QueryTerm:
    catalog, resource_type = uow.ledger.catalog, None if draft.type == _ANY_TYPE else draft.type
    if resource_type and resource_type not in catalog.types:
        raise draft.make_error(format_unknown_word("type", resource_type, catalog.types))
    term = QueryTerm(
        _ANY_TYPE, types=frozenset([resource_type] if resource_type else ()), where=draft.where
    )
    if draft.name:
        matches_by_name = look_up_hostlists(uow, [draft.name], resource_type)
        if missing_names := [word for word, matches in matches_by_name.items() if not matches]:
            if (
                len(matches_by_name) == 1
                and not resource_type
                and uow.jobs.exists(missing_names[0])
            ):
                return _build_job_term(uow, replace(node, word=missing_names[0]))
            suggestion = "" if resource_type else format_suggestion(missing_names[0], catalog.types)
            suggestion = suggestion or " A variable needs a type, as in (r:Resource)." * (
                not resource_type
            )
            raise draft.make_error(
                f"the cluster has no {resource_type or _ANY_TYPE} "
                f"{describe_value(missing_names[0])}.{suggestion}"
            )
        term.keys = list(
            {named.path: None for matches in matches_by_name.values() for named in matches}
        )
        term.types = frozenset(
            named.type for matches in matches_by_name.values() for named in matches
        )
    if len(term.types) == 1:
        (term.column,) = term.types
    type_info = catalog.get_type_info(term.column)
    if type_info.is_pool and (draft.unit or draft.count.min != 1):
        ratios = {
            unit or "": get_unit_ratio(unit, draft.unit or type_info.units[0])
            for unit in type_info.units
        }
        if not any(ratios.values()) or (len(ratios) > 1 and not draft.unit):
            units = " or ".join(unit or "no unit" for unit in type_info.units)
            raise draft.make_error(f"give the amount of {term.column} in {units}.")
        term.minimum, term.unit_factors = (
            draft.count.min,
            {u: float(r or 0) for u, r in ratios.items()},
        )
    elif draft.unit:
        raise draft.make_error(f"{term.column} is not a pool: its count has no unit.")
    elif draft.count.min > 1:
        term.minimum = draft.count.min
    return term


def _build_join(edge: PatternEdge, source: QueryTerm, target: QueryTerm) -> QueryJoin:
    is_hold = edge.kind in ("holds", "held")
    ends = (JOB, None) if is_hold else (JOB, JOB) if edge.kind == "within" else (None, None)
    if (source.record, target.record) != ends:
        first, second = (end or _ANY_TYPE for end in ends)
        raise InputError(f"{edge.kind} leads from a {first} to a {second}.", edge.position)
    if source is target:
        raise InputError("nothing is linked to itself.", edge.position)
    hold = QueryTerm(edge.variable, HOLD, is_variable=True) if edge.variable and is_hold else None
    return QueryJoin(edge.kind, source, target, edge.hops, hold)


def _list_member_terms(
    pattern: Pattern, terms: Sequence[QueryTerm | None], index: int
) -> list[QueryTerm]:
    """Return the term at `index` or, if that is a slot, the terms of its members."""
    reached = [index]
    for reached_index in (
        reached_index for reached_index in reached if terms[reached_index] is None
    ):
        reached += {edge.target for edge in pattern.edges if edge.source == reached_index} - {
            *reached
        }
    return [term for reached_index in sorted(reached) if (term := terms[reached_index])]


def _add_enclosing_node(query: PatternQuery, members: list[QueryTerm], catalog: Catalog) -> None:
    """Add a node term that contains those `members` of a slot that exist only inside nodes."""

    def is_only_in_nodes(term: QueryTerm | None) -> bool:
        resource_types = term.types if term else ()
        return bool(resource_types) and all(
            catalog.get_type_info(resource_type).only_in_nodes for resource_type in resource_types
        )

    parts = (member for member in members if member.types.isdisjoint(NODE_TYPES))
    inner = [part for part in parts if is_only_in_nodes(part) and not is_only_in_nodes(part.parent)]
    if inner:
        node = QueryTerm("node", types=NODE_TYPES.intersection(catalog.types))
        query.terms.insert(min(map(query.terms.index, inner)), node)
        for member in inner:
            member.parent = node
            query.joins.append(QueryJoin("contains", node, member))


def _resolve_where_clause(
    where: Filter,
    terms_by_name: Mapping[str | None, QueryTerm | None],
    query: PatternQuery,
    catalog: Catalog,
    position: Position | None,
) -> Filter:
    """Validate `where`, and replace the variable in each key with the index of its term."""
    keys = {}
    for comparison in iter_comparisons(where):
        variable, _, key = comparison.key.partition(".")
        term = terms_by_name.get(variable)
        if term is None:
            raise InputError(f"{describe_value(variable)} is no resource, job or hold.", position)
        _validate_comparison(comparison, key, term, catalog, position)
        keys[comparison.key] = f"{query.terms.index(term)}.{key}"
    return filters.rename_filter_keys(where, keys.__getitem__)


def _validate_comparison(
    comparison: Filter, key: str, term: QueryTerm, catalog: Catalog, position: Position | None
) -> None:
    """Validate a comparison on `key`, which may also be a job, hold, status or free-count field."""
    counts = dict.fromkeys((f"free_{resource_type}" for resource_type in catalog.types), "number")
    property_types: Mapping[str, Any] = (
        _PROPERTY_TYPES.get(term.record) or {"status": "string"} | counts
    )
    if key in property_types:
        catalog = Catalog(schema=(PropertyRule(key, property_types[key]),))
    elif term.record or key.startswith(("_", "free_")):
        raise InputError(
            format_unknown_word(f"property of a {term.record or _ANY_TYPE}:", key, property_types),
            position,
        )
    check_filter(filters.rename_filter_keys(comparison, lambda _: key), catalog, position)


def _assign_column_names(terms: list[QueryTerm], position: Position | None) -> None:
    """Make the column of each term without a variable unique with a numeric suffix."""
    taken = {term.column for term in terms if term.is_variable}
    for term in (term for term in terms if not term.is_variable):
        stem, number = term.column, 1
        while term.column in taken:
            term.column = f"{stem}{(number := number + 1)}"
        taken.add(term.column)
    if not any(term.is_shown for term in terms):
        raise InputError("the pattern leaves nothing to show.", position)
