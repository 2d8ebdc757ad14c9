"""Check the free space of a home's file system."""

import errno
import os
import shutil
import sys
import tempfile

from graphmatch.embedded.home import Home

_MEGABYTE = 1 << 20
_MIN_FREE_MEGABYTES = 16  # one transaction log file
_MIN_FREE_MEGABYTES_FOR_NEW_STORE = 64


def describe_disk_shortage(home: Home) -> str | None:
    """Return an error message if Neo4j has too little disk space in `home`, otherwise None."""
    has_store = (home.data / "databases" / "neo4j").exists()
    megabytes = _MIN_FREE_MEGABYTES if has_store else _MIN_FREE_MEGABYTES_FOR_NEW_STORE
    if _can_allocate(home, megabytes * _MEGABYTE):
        return None
    return f"The disk is full: Neo4j needs {megabytes} MB free in {home.data}. Free some space."


def _can_allocate(home: Home, byte_count: int) -> bool:
    try:
        if shutil.disk_usage(home.data).free < byte_count:
            return False
        if sys.platform == "linux":  # disk_usage ignores quotas
            with tempfile.TemporaryFile(dir=home.data) as file:
                os.posix_fallocate(file.fileno(), 0, byte_count)
    except OSError as error:
        return error.errno not in (errno.ENOSPC, errno.EDQUOT)
    return True
