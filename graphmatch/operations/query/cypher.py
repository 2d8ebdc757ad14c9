"""Runs a user's Cypher or a named query of the cookbook."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from graphmatch.formats.documents import format_unknown_word
from graphmatch.formats.rows import Rows
from graphmatch.model.errors import InputError, NoCluster
from graphmatch.model.resources import normalize_type_name
from graphmatch.operations.query.cookbook import NamedQuery, find_named_query
from graphmatch.operations.query.validation import (
    validate_row_limit,
    validate_text,
    validate_timeout,
)
from graphmatch.operations.selectors import resolve_selectors
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.store.database import Transaction
from graphmatch.store.queries import MAX_ROWS, QueryLimits, run_trusted_query, run_user_query


def run_query(
    transactions: TransactionManager,
    text: str,
    parameters: Mapping[str, Any] | None,
    max_rows: int | None,
    timeout: float | None,
) -> Rows:
    """Run `text`, which is read-only Cypher or a query's name, within `max_rows` and `timeout`."""
    text = validate_text(text, "a query")
    arguments = {} if parameters is None else parameters
    if not isinstance(arguments, Mapping) or not all(isinstance(name, str) for name in arguments):
        raise InputError("parameters are a mapping of names to values.")
    row_limit = MAX_ROWS if max_rows is None else validate_row_limit(max_rows, "max_rows")
    limits = QueryLimits(row_limit, validate_timeout(timeout))
    if named_query := find_named_query(text):
        return transactions.run_read_transaction(
            lambda uow: _run_named_query(uow, named_query, arguments, limits),
            timeout=limits.seconds,
        )
    with suppress(NoCluster):
        transactions.run_read_transaction(lambda *_: None)  # releases lapsed jobs

    def read_rows(transaction: Transaction) -> Rows:
        transaction.should_commit = False
        return run_user_query(transaction, text, arguments, limits)

    return transactions.database.run_transaction(read_rows, limits.seconds, read=True)


def _run_named_query(
    uow: UnitOfWork, named_query: NamedQuery, arguments: Mapping[str, Any], limits: QueryLimits
) -> Rows:
    values = named_query.bind_arguments(arguments, uow.now)
    for name, value in values.items():
        if value is not None:
            values[name] = _resolve_argument(uow, named_query.parameters[name].type, value)
    if "$now" in named_query.text:
        values["now"] = uow.now
    return run_trusted_query(uow.transaction, named_query.text, values, limits)


def _resolve_argument(uow: UnitOfWork, parameter_type: str, value: Any) -> Any:
    """Resolve a selector, job id or type name. An unknown one raises, rather than match no rows."""
    if parameter_type == "resources":
        return list(resolve_selectors(uow, value))
    if parameter_type == "job":
        return uow.get_job(value).id
    if (
        parameter_type == "type"
        and (value := normalize_type_name(value)) not in uow.ledger.catalog.types
    ):
        raise InputError(format_unknown_word("type", value, uow.ledger.catalog.types))
    return value
