"""Remove what a partial write leaves at the end of a log, and Neo4j cannot recover from.

When the disk fills during a write, Neo4j keeps the written bytes in its buffer, and writes them
again at shutdown. Its recovery accepts a truncated last record, but not one followed by more
bytes. Preallocation does not prevent this: a transaction can exceed the preallocated size, and
recovery truncates the file.

Only an exact copy of the preceding bytes is removed. Every complete transaction and checkpoint
ends with its own checksum, so none is such a copy.

In the checkpoint log, Neo4j rejects a truncated last record too. Without that record, recovery
starts at the previous checkpoint, whose transaction logs have not been pruned yet.
"""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from graphmatch.embedded.home import Home

_MIN_DUPLICATE_BYTES = 8  # a shorter suffix of an intact log can repeat by chance
_NONZERO_BYTE = re.compile(rb"[^\0]")
# The checkpoint log format of the pinned Neo4j. A record is: version, type, ..., checksum.
CHECKPOINT_HEADER_BYTES = 128
CHECKPOINT_RECORD_BYTES = 486
_CHECKPOINT_TYPE = 9
_CHECKSUM_BYTES = 4


def truncate_partial_writes(home: Home) -> None:
    """Repair the current logs of each database, unless a server holds the store lock."""
    store_lock = home.data / "databases" / "store_lock"
    if not store_lock.exists():
        return
    with store_lock.open("r+b") as lock_file:
        if sys.platform != "win32":
            try:
                os.lockf(lock_file.fileno(), os.F_TLOCK, 0)
            except OSError:  # on a shared disk, the server may run on another machine
                return
        for directory in (home.data / "transactions").glob("*/"):
            _truncate_current_log(directory, "neostore.transaction.db", find_duplicate_offset)
            _truncate_current_log(directory, "checkpoint", find_duplicate_offset)
            _truncate_current_log(directory, "checkpoint", find_partial_checkpoint_offset)


def find_duplicate_offset(content: bytes) -> int | None:
    """The offset of the longest suffix that repeats the bytes before it, or None.

    Zeros after either copy are ignored, because they cannot be told from preallocated space.
    """
    content = content.rstrip(b"\0")
    suffix, view = content[-_MIN_DUPLICATE_BYTES:], memoryview(content)
    index = -1
    while (index := content.find(suffix, index + 1, -_MIN_DUPLICATE_BYTES)) >= 0:
        offset = index + _MIN_DUPLICATE_BYTES
        nonzero = _NONZERO_BYTE.search(content, offset)
        if nonzero and content.endswith(view[nonzero.start() :], 0, offset):
            return offset
    return None


def find_partial_checkpoint_offset(content: bytes) -> int | None:
    """The offset of the last checkpoint record if it is incomplete, otherwise None."""
    data_end = len(content.rstrip(b"\0"))
    offsets = range(CHECKPOINT_HEADER_BYTES, data_end, CHECKPOINT_RECORD_BYTES)
    if not offsets or any(content[offset + 1] != _CHECKPOINT_TYPE for offset in offsets[:-1]):
        return None  # no record, or an unknown format
    record_end = offsets[-1] + CHECKPOINT_RECORD_BYTES
    is_complete = len(content) >= record_end and data_end > record_end - _CHECKSUM_BYTES
    return None if is_complete else offsets[-1]


def _truncate_current_log(
    directory: Path, name: str, find_offset: Callable[[bytes], int | None]
) -> None:
    """Empty files are skipped: after a failed rotation, Neo4j still writes to the previous one."""
    logs = [
        log
        for log in directory.glob(f"{name}.*")
        if log.suffix[1:].isdecimal() and log.stat().st_size
    ]
    if logs:
        current_log = max(logs, key=lambda log: int(log.suffix[1:]))
        if offset := find_offset(current_log.read_bytes()):
            os.truncate(current_log, offset)
