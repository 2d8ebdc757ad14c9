"""Check whether a running server's database accepts transactions."""

from graphmatch.embedded.home import Address
from graphmatch.embedded.queries import run_statement

_PANIC_MESSAGE = "needs to be restarted"
_PANIC_TIMEOUT_SECONDS = 2
_STATUS_TIMEOUT_SECONDS = 10


def has_panicked(address: Address) -> bool:
    """Return whether Neo4j rejects all transactions until a restart, as after a failed write.

    A timeout or a rejected login is not a panic, and must not cause a restart.
    """
    return _PANIC_MESSAGE in (_get_query_error(address, _PANIC_TIMEOUT_SECONDS) or "")


def describe_query_failure(address: Address) -> str | None:
    """Return an error message if a trivial query fails, otherwise None."""
    error = _get_query_error(address, _STATUS_TIMEOUT_SECONDS)
    if error is None:
        return None
    if _PANIC_MESSAGE in error:
        return "It rejects all transactions after a critical error. The next command restarts it."
    return f"A test query failed: {error:.300}"


def _get_query_error(address: Address, timeout_seconds: int) -> str | None:
    try:
        run_statement(address, "RETURN 1", {}, timeout_seconds)
    except OSError as error:
        return str(error)
    return None
