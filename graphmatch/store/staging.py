"""Stores a backup in Neo4j as compressed chunks, so that any process can finish its restore."""

import uuid
import zlib
from operator import methodcaller
from typing import IO, NamedTuple

from graphmatch.model.errors import Unavailable
from graphmatch.store.database import LONG_TIMEOUT, Database, Transaction

CHUNK_BYTES = 4 << 20  # before compression
_SWEEP_LIMIT = 16  # chunks per transaction


class StagedBackup(NamedTuple):
    backup_id: str
    chunk_count: int


def stage_backup(database: Database, file: IO[bytes]) -> StagedBackup:
    """Store `file` in chunks of `CHUNK_BYTES` bytes, one per transaction."""
    backup_id, chunk_count = uuid.uuid4().hex, 0
    file.seek(0)
    while data := file.read(CHUNK_BYTES):
        chunk = {"backup_id": backup_id, "index": chunk_count, "data": zlib.compress(data, 1)}
        database.run_transaction(
            methodcaller("fetch_rows", "put_backup_chunk", **chunk), LONG_TIMEOUT
        )
        chunk_count += 1
    return StagedBackup(backup_id, chunk_count)


def read_staged_backup(database: Database, backup: StagedBackup, file: IO[bytes]) -> None:
    """Write the decompressed chunks of `backup` to `file`."""
    for index in range(backup.chunk_count):
        read_chunk = methodcaller(
            "fetch_rows", "backup_chunk", backup_id=backup.backup_id, index=index
        )
        rows = database.run_transaction(read_chunk, LONG_TIMEOUT)
        if not rows:
            raise Unavailable(f"Chunk {index} of the staged backup is missing.")
        file.write(zlib.decompress(rows[0][0]))


def has_staged_chunks(database: Database) -> bool:
    return bool(database.run_transaction(methodcaller("fetch_value", "has_backup_chunks")))


def delete_unused_chunks(database: Database) -> None:
    """Delete all chunks except those of the backup that is being restored.

    The caller must hold the loader lock, which guarantees that no import is staging a backup.
    """
    while database.run_transaction(_delete_chunks, LONG_TIMEOUT) == _SWEEP_LIMIT:
        pass


def _delete_chunks(transaction: Transaction) -> int:
    transaction.fetch_rows("lock", stamp=None, ids=[])  # serializes this with `begin_load`
    return int(transaction.fetch_value("sweep_backup_chunks", limit=_SWEEP_LIMIT))
