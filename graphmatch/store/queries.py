"""Runs a query with limits on its duration, row count and result size."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from neo4j.exceptions import BrokenRecordError, DriverError, Neo4jError

from graphmatch.formats.rows import Rows
from graphmatch.model.errors import InputError
from graphmatch.store.database import Transaction, is_panic
from graphmatch.store.driver_internals import limit_response
from graphmatch.store.guard import check_plan, check_tokens, get_query_position
from graphmatch.store.values import ResultConverter

MAX_ROWS = 100_000
TIMEOUT = 30.0
_BYTES_PER_ROW = 640
_GRACE_PERIOD_SECONDS = 1.0  # lets the server terminate the query before the client disconnects
_RUN_PREFIX, _EXPLAIN_PREFIX = "CYPHER 5\n", "CYPHER 5 EXPLAIN\n"
_ERROR_POSITION = re.compile(r" \(line (\d+), column (\d+) \(offset: \d+\)\).*", re.DOTALL)
_USER_ERROR_CODES = (".Statement.", ".Procedure.", ".Request.", "StackOverFlow", "StartFailed")


class QueryLimits(NamedTuple):
    """The limits of one query, and the remedies that its error messages suggest."""

    rows: int = MAX_ROWS
    seconds: float = TIMEOUT
    row_limit_hint: str = "raise max_rows (--max-rows)"
    timeout_hint: str = ", or raise timeout (--timeout)"

    @property
    def max_bytes(self) -> int:
        """The maximum result size, in bytes received from the server."""
        return max(self.rows, MAX_ROWS) * _BYTES_PER_ROW


def run_user_query(
    transaction: Transaction, text: str, parameters: Mapping[str, Any], limits: QueryLimits
) -> Rows:
    """Validate and run the user's Cypher `text`. `transaction` should be read-only."""
    check_tokens(text)
    with _enforce_limits(transaction, text, limits):
        summary = transaction.driver_transaction.run(
            _EXPLAIN_PREFIX + text, dict(parameters)
        ).consume()
        check_plan(summary.query_type, summary.plan)
        return _fetch_result(
            transaction, text, parameters, limits, ResultConverter(include_private=True)
        )


def run_trusted_query(
    transaction: Transaction, text: str, parameters: Mapping[str, Any], limits: QueryLimits
) -> Rows:
    """Run Cypher `text` that graphmatch generated. Jobs have only their public properties."""
    with _enforce_limits(transaction, text, limits):
        return _fetch_result(
            transaction, text, parameters, limits, ResultConverter(include_private=False)
        )


def _fetch_result(
    transaction: Transaction,
    text: str,
    parameters: Mapping[str, Any],
    limits: QueryLimits,
    converter: ResultConverter,
) -> Rows:
    result = transaction.driver_transaction.run(_RUN_PREFIX + text, dict(parameters))
    rows = Rows((), result.keys(), text, converter.convert_value(parameters))
    for record in result:
        if len(rows) == limits.rows:
            raise InputError(
                f"the result has more than {limits.rows:,} rows. "
                f"Narrow it, or {limits.row_limit_hint}."
            )
        rows.append(dict(zip(rows.columns, map(converter.convert_value, record), strict=True)))
    if endpoint_ids := converter.list_missing_endpoints():
        converter.convert_value(transaction.fetch_value("nodes_by_element_id", ids=endpoint_ids))
    rows.graph = converter.build_graph()
    return rows


@contextmanager
def _enforce_limits(transaction: Transaction, text: str, limits: QueryLimits) -> Iterator[None]:
    """Enforce the time and size `limits`, and translate errors of the query `text`."""
    deadline = time.monotonic() + limits.seconds
    timeout_error = InputError(
        f"it took more than {limits.seconds:g} s. Narrow it{limits.timeout_hint}."
    )
    size_error = InputError(
        f"the result is larger than {limits.max_bytes // 10**6:,} MB. Return less, or "
        f"{limits.row_limit_hint}: each row above {MAX_ROWS:,} adds {_BYTES_PER_ROW} bytes."
    )
    try:
        with limit_response(
            transaction.driver_transaction,
            limits.max_bytes,
            size_error,
            deadline + _GRACE_PERIOD_SECONDS,
            timeout_error,
        ):
            yield
    except (DriverError, Neo4jError, TypeError, ValueError, OverflowError, RecursionError) as error:
        if time.monotonic() >= deadline or "TimedOut" in (getattr(error, "code", None) or ""):
            raise timeout_error from None
        raise _translate_error(error, text) from None


def _translate_error(error: Exception, text: str) -> Exception:
    """Return an `InputError` if the query `text` caused `error`, and otherwise `error`."""
    if isinstance(error, BrokenRecordError):
        return InputError("Python cannot hold a value of the result. Return it with toString().")
    if isinstance(error, DriverError) or is_panic(error):
        return error
    if not isinstance(error, Neo4jError):
        return InputError(f"a value cannot pass between Python and Neo4j: {error!s:.200}")
    code, message = error.code or "", error.message or ""
    if "OutOfMemory" in code:
        return InputError("the query needs more memory than the server gives one. Narrow it.")
    if "EntityNotFound" in code or not any(part in code for part in _USER_ERROR_CODES):
        return error
    if not (position_match := _ERROR_POSITION.search(message)):
        return InputError(_sanitize_message(message))
    lines = text.split("\n")[: max(1, int(position_match[1]) - 1)]  # line 1 is the prefix
    # Java counts a column in units of UTF-16.
    line_prefix = lines.pop().encode("utf-16-le")[: 2 * max(0, int(position_match[2]) - 1)]
    offset = len("\n".join([*lines, line_prefix.decode("utf-16-le", "ignore")]))
    return InputError(
        _sanitize_message(message[: position_match.start()]), get_query_position(text, offset)
    )


def _sanitize_message(message: str) -> str:
    return "".join(c if c.isprintable() else " " for c in message[:1000]).rstrip(" .") + "."
