"""The connection to Neo4j, and transactions that are retried when a retry is safe."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import neo4j
from neo4j.exceptions import AuthError, DriverError, IncompleteCommit, Neo4jError

from graphmatch.model.errors import InputError, Unavailable
from graphmatch.store.driver_internals import begin_pipelined_transaction
from graphmatch.store.statements import read_statement

TIMEOUT = 30.0  # seconds; limits how long an unresponsive client can hold the ledger lock
LONG_TIMEOUT = 900.0  # seconds, for operations on the whole graph: a reload, an audit, a backup
_RETRY_TIMEOUT_SECONDS = 10.0  # covers a server restart or a leader election
# The lock holder deleted the ledger, or the wait for the lock timed out. Nothing was written.
_RETRYABLE_CODES = ("EntityNotFound", "LockClientStopped")
# A write failed during the commit. Recovery decides whether the transaction is committed.
_COMMIT_FAILURE_CODES = ("TransactionLogError", "TransactionCommitFailed")


class ConnectionConfig(NamedTuple):
    uri: str
    auth: Any
    database: str | None = None


class _ShortReprList(list[Any]):
    """A list with a short `repr`.

    The driver formats all parameters for its log even when logging is disabled, which takes longer
    than sending them.
    """

    def __repr__(self) -> str:
        return f"[{len(self)} items]"


class Transaction:
    def __init__(self, transaction: neo4j.Transaction) -> None:
        self.driver_transaction = transaction
        self.should_commit = True  # False rolls the transaction back
        # The parameters of receipt.cypher, which resolves a commit with an unknown outcome.
        self.commit_token: dict[str, Any] | None = None

    def run(self, text: str, parameters: Mapping[str, Any]) -> list[Any]:
        """Run the Cypher `text` with `parameters`, and return all records."""
        values = {k: _ShortReprList(v) if type(v) is list else v for k, v in parameters.items()}
        return list(self.driver_transaction.run("CYPHER 5 " + text, values))

    def fetch_rows(self, *names: str, **parameters: Any) -> list[Any]:
        """Run the concatenation of the statement files `names`, and return all records."""
        return self.run(read_statement(*names), parameters)

    def fetch_value(self, *names: str, **parameters: Any) -> Any:
        """Run the statement files `names`, and return the first field of the first record."""
        return self.fetch_rows(*names, **parameters)[0][0]


class Database:
    def __init__(
        self, get_config: Callable[[], ConnectionConfig], timeout: float = TIMEOUT
    ) -> None:
        """Call `get_config` now, and again after a lost connection or a database panic.

        It may start the server. `timeout` is the default transaction timeout in seconds.
        """
        self._get_config = get_config
        self.timeout = timeout
        self._reconnect_lock = threading.Lock()
        self._config = get_config()
        self._driver: neo4j.Driver | None = _create_driver(self._config)

    @property
    def config(self) -> ConnectionConfig:
        return self._config

    def close(self) -> None:
        driver, self._driver = self._driver, None
        if driver:
            driver.close()

    def run_transaction[T](
        self,
        work: Callable[[Transaction], T],
        timeout: float | None = None,
        read: bool = False,
        at_most_once: bool = False,
    ) -> T:
        """Call `work` in a transaction, and retry after a transient error.

        If `work` writes without setting a commit token, it must be idempotent or `at_most_once`
        must be true, which prevents a retry after a commit with an unknown outcome. Raise
        `Unavailable` if the error is permanent or `_RETRY_TIMEOUT_SECONDS` have elapsed.
        """
        deadline = None
        while True:
            try:
                return self._run_attempt(work, timeout or self.timeout, read)
            except (DriverError, Neo4jError, OSError) as error:
                if (
                    (at_most_once and _is_commit_in_doubt(error))
                    or not _is_transient_error(error)
                    or (deadline and time.monotonic() > deadline)
                ):
                    raise _make_unavailable_error(error, self._config) from error
                time.sleep(0.2)
                if not isinstance(error, Neo4jError) or is_panic(error):
                    self._reconnect()
                deadline = (
                    deadline or time.monotonic() + _RETRY_TIMEOUT_SECONDS
                )  # excludes the first restart

    def verify(self) -> None:
        """Run a trivial query. If it fails, close the connection and raise `Unavailable`."""
        try:
            self._run_attempt(
                lambda transaction: transaction.run("RETURN 1", {}), self.timeout, True
            )
        except (DriverError, Neo4jError, OSError, ValueError) as error:
            self.close()
            raise _make_unavailable_error(error, self._config) from error

    def _run_attempt[T](self, work: Callable[[Transaction], T], timeout: float, read: bool) -> T:
        driver = self._get_driver()
        # On a cluster a replica may lag. Bookmarks make it wait for this client's last write.
        is_routed = self._config.uri.startswith("neo4j")
        with driver.session(
            database=self._config.database,
            default_access_mode=neo4j.READ_ACCESS if read else neo4j.WRITE_ACCESS,
            bookmark_manager=driver.execute_query_bookmark_manager if is_routed else None,
        ) as session:
            # Not `with`: after a failure, that would roll back on a connection that the pool has
            # reassigned to another thread. Closing the session rolls back what is still open.
            driver_transaction = begin_pipelined_transaction(session, timeout)
            transaction = Transaction(driver_transaction)
            result = work(transaction)
            try:
                if transaction.should_commit:
                    driver_transaction.commit()
                else:
                    driver_transaction.rollback()
            except (IncompleteCommit, Neo4jError) as error:
                if not (
                    _is_commit_in_doubt(error) and self._was_committed(transaction.commit_token)
                ):
                    raise
            return result

    def _was_committed(self, commit_token: dict[str, Any] | None) -> bool:
        """Return whether the event identified by `commit_token` is stored."""

        def find_commit_token(transaction: Transaction) -> bool:
            transaction.fetch_rows("lock", stamp=None, ids=[])  # waits for the pending commit
            return bool(transaction.fetch_value("receipt", **(commit_token or {})))

        try:
            return commit_token is not None and self.run_transaction(find_commit_token)
        except Unavailable as error:
            raise Unavailable(
                f"{error}\nThe transaction may have been committed: check before you repeat it."
            ) from error

    def _get_driver(self) -> neo4j.Driver:
        if self._driver is None:
            raise Unavailable("The connection is closed.")
        return self._driver

    def _reconnect(self) -> None:
        with self._reconnect_lock:
            config = self._get_config()
            if config != self._config and self._driver:
                old_driver = self._driver
                self._config, self._driver = config, _create_driver(config)
                old_driver.close()


def is_reachable(config: ConnectionConfig) -> bool:
    """Return whether the server in `config` responds to a query."""
    try:
        with _create_driver(config) as driver, driver.session(database=config.database) as session:
            return session.run("RETURN 1").single() is not None
    except DriverError, Neo4jError, OSError:
        return False


def _create_driver(config: ConnectionConfig) -> neo4j.Driver:
    try:
        return neo4j.GraphDatabase.driver(
            config.uri,
            auth=config.auth,
            telemetry_disabled=True,
            notifications_min_severity="OFF",
            connection_timeout=_RETRY_TIMEOUT_SECONDS,
            fetch_size=-1,
        )
    except (DriverError, ValueError) as error:
        raise InputError("the database's address should look like bolt://host:7687.") from error


def is_panic(error: Exception) -> bool:
    """Whether Neo4j rejects all transactions until a restart, as it does after a failed write."""
    return isinstance(error, Neo4jError) and "needs to be restarted" in (error.message or "")


def _is_commit_in_doubt(error: Exception) -> bool:
    if isinstance(error, Neo4jError):
        return (error.code or "").endswith(_COMMIT_FAILURE_CODES)
    return isinstance(error, IncompleteCommit)


def _is_transient_error(error: Exception) -> bool:
    if is_panic(error) or _is_commit_in_doubt(error):
        return True
    if isinstance(error, Neo4jError):
        return error.is_retryable() or (error.code or "").endswith(_RETRYABLE_CODES)
    return isinstance(error, OSError) or (isinstance(error, DriverError) and error.is_retryable())


def _make_unavailable_error(error: Exception, config: ConnectionConfig) -> Unavailable:
    if isinstance(error, AuthError):
        return Unavailable(
            f"Neo4j at {config.uri} refused the login. Check NEO4J_USERNAME and NEO4J_PASSWORD."
        )
    if isinstance(error, Neo4jError):
        return Unavailable(f"Neo4j at {config.uri} failed: {error.message} ({error.code})")
    cause = str(error).splitlines()[0] if str(error) else type(error).__name__
    return Unavailable(f"Cannot reach Neo4j at {config.uri}: {cause}")
