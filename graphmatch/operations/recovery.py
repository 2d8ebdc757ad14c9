"""Waits for an unfinished load, import or reset, and completes it if its process has died."""

from graphmatch.model.errors import GraphmatchError, Unavailable
from graphmatch.operations.backup.importer import restore_staged_backup
from graphmatch.store import staging
from graphmatch.store.database import Database
from graphmatch.store.ledger import read_load_state
from graphmatch.store.loader import Loader
from graphmatch.store.loader_lock import run_with_loader_lock, wait_for_loader


def finish_pending_load(database: Database) -> None:
    """Wait for the current loader, and recover its load if its process has died.

    A staged backup is restored. An interrupted first load or reset ends with no cluster.
    """
    wait_for_loader(database)
    state = read_load_state(database)
    if state and state.token:
        backup_size = (state.chunk_count or 0) * staging.CHUNK_BYTES
        run_with_loader_lock(database, lambda: _recover_abandoned_load(database), backup_size)


def _recover_abandoned_load(database: Database) -> None:
    state = read_load_state(database)  # another process may have recovered it first
    if not (state and state.token):
        return
    loader = Loader(database)
    if state.backup is None:
        if loader.claim_ledger(abandoned_token=state.token):
            loader.abandon_load()
        return
    try:
        restore_staged_backup(database, state.backup, state.token)
    except (GraphmatchError, OSError) as error:
        raise Unavailable(
            f"An interrupted import could not be completed: {error} The next operation tries "
            "again. `import --replace` or `reset` discards it."
        ) from error
