"""The lock that a first load, an import or a reset holds across its many transactions.

It is held by an open transaction, so Neo4j releases it when the holder's connection closes. It
signals liveness only. A holder can lose it to a timeout or a server restart, so every write of a
loader also checks the loader's token in the ledger.
"""

from collections.abc import Callable
from concurrent.futures import Future

from graphmatch.model.errors import Unavailable
from graphmatch.store import staging
from graphmatch.store.database import LONG_TIMEOUT, Database, Transaction

# A restore must finish before its lock times out, or each waiting process would start it again.
_SECONDS_PER_BACKUP_BYTE = 1e-5


def run_with_loader_lock[T](database: Database, work: Callable[[], T], backup_size: int = 0) -> T:
    """Wait for the lock, and call `work` once. `work` opens its own transactions."""
    outcome = Future[T]()

    def hold_lock(transaction: Transaction) -> None:
        transaction.should_commit = False
        if outcome.done():  # a retry after a failed rollback
            return
        _acquire_lock(transaction)
        try:
            outcome.set_result(work())
        except Exception as error:  # `run_transaction` must not retry it
            outcome.set_exception(error)

    try:
        database.run_transaction(hold_lock, LONG_TIMEOUT + backup_size * _SECONDS_PER_BACKUP_BYTE)
    except Unavailable:
        if not outcome.done():
            raise
    return outcome.result()


def wait_for_loader(database: Database) -> None:
    """Return when no process holds the lock. The connection's timeout limits the wait."""
    try:
        database.run_transaction(_acquire_lock)
    except Unavailable as error:
        raise Unavailable(
            "A load, import or reset has not finished, and waiting for it failed "
            f"(timeout={database.timeout:g} s). {error}"
        ) from error


def delete_abandoned_chunks(database: Database) -> None:
    """Delete the chunks that an interrupted import staged and that no restore needs."""
    if staging.has_staged_chunks(database):
        wait_for_loader(database)
        run_with_loader_lock(database, lambda: staging.delete_unused_chunks(database))


def _acquire_lock(transaction: Transaction) -> None:
    transaction.should_commit = False
    transaction.fetch_rows("lock_loader")
