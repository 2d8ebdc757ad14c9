import random
import subprocess
import sys

import pytest

from graphmatch.embedded.home import Home
from graphmatch.embedded.log_repair import (
    find_duplicate_offset,
    find_partial_checkpoint_offset,
    truncate_partial_writes,
)

COMMITTED = random.Random(1).randbytes(1000)
PARTIAL = random.Random(2).randbytes(100)
CHECKPOINT = b"\x20\x09" + COMMITTED[:484]
HOLD_LOCK = (
    "import os, sys; file = open(sys.argv[1], 'r+b'); os.lockf(file.fileno(), os.F_LOCK, 0); "
    "print(flush=True); sys.stdin.read()"
)


@pytest.mark.parametrize("preallocated", [b"", bytes(500)], ids=["exact", "preallocated"])
@pytest.mark.parametrize(
    "partial",
    [PARTIAL, PARTIAL + bytes(9), bytes(3) + PARTIAL, PARTIAL * 3 + b"x"],
    ids=["random", "trailing zeros", "leading zeros", "repetitive"],
)
def test_a_duplicate_suffix_is_found(partial, preallocated):
    content = COMMITTED + partial + partial + preallocated
    assert content[: find_duplicate_offset(content)] == COMMITTED + partial.rstrip(b"\0")


@pytest.mark.parametrize(
    "content",
    [b"", bytes(99), COMMITTED + bytes(99), COMMITTED + b"abcabc", PARTIAL * 2 + COMMITTED],
    ids=["empty", "zeros", "preallocated", "short repetition", "followed by a commit"],
)
def test_other_logs_have_no_duplicate_suffix(content):
    assert find_duplicate_offset(content) is None


@pytest.mark.parametrize("preallocated", [b"", bytes(500)], ids=["exact", "preallocated"])
@pytest.mark.parametrize("record_count", [0, 3])
def test_only_an_incomplete_checkpoint_is_found(record_count, preallocated):
    log = COMMITTED[:128] + CHECKPOINT * record_count
    for size in range(1, 483):
        assert find_partial_checkpoint_offset(log + CHECKPOINT[:size] + preallocated) == len(log)
    assert find_partial_checkpoint_offset(log + CHECKPOINT[:485]) == len(log)
    for complete in (b"", CHECKPOINT, CHECKPOINT[:483] + bytes(3)):
        assert find_partial_checkpoint_offset(log + complete + preallocated) is None


@pytest.mark.parametrize("name", ["neostore.transaction.db", "checkpoint"])
def test_only_the_current_log_of_an_unlocked_store_is_truncated(tmp_path, name):
    home = Home(tmp_path)
    store_lock = home.data / "databases" / "store_lock"
    logs = [home.data / "transactions" / "neo4j" / f"{name}.{version}" for version in (9, 10)]
    for path in (store_lock, *logs):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(COMMITTED + PARTIAL * 2)
    logs[1].with_suffix(".11").touch()  # left by a failed rotation
    command = [sys.executable, "-c", HOLD_LOCK, store_lock]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lock_holder:
        lock_holder.stdout.readline()
        truncate_partial_writes(home)
        assert [log.stat().st_size for log in logs] == [1200, 1200]
    truncate_partial_writes(home)
    assert [log.stat().st_size for log in logs] == [1200, 1100]
