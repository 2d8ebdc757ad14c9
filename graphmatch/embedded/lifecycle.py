"""Start and stop a home's server, under a lock between processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from graphmatch.embedded.cache import get_cache_directory
from graphmatch.embedded.disk import describe_disk_shortage
from graphmatch.embedded.failure import StartFailed
from graphmatch.embedded.health import has_panicked
from graphmatch.embedded.home import Home, ServerRecord
from graphmatch.embedded.jars import delete_corrupt_jars, ensure_jars
from graphmatch.embedded.jvm_cache import JvmCache
from graphmatch.embedded.launch import (
    LISTEN_TIMEOUT_SECONDS,
    ReadinessProbe,
    launch_server,
    wait_for_port,
    wait_until_ready,
)
from graphmatch.embedded.log_repair import truncate_partial_writes
from graphmatch.embedded.password import ensure_password
from graphmatch.embedded.pins import read_pins
from graphmatch.embedded.process import find_recorded_server, find_unrecorded_server
from graphmatch.embedded.termination import terminate_process, wait_for_killed_jvm
from graphmatch.model.errors import Unavailable

_LOCK_TIMEOUT_SECONDS = LISTEN_TIMEOUT_SECONDS + 120


def start_server(home: Home, is_ready: ReadinessProbe) -> ServerRecord:
    """Return the record of a ready server, after starting or restarting it if necessary."""
    jars = ensure_jars(read_pins(), get_cache_directory())
    with _lock_home(home):
        record = find_recorded_server(home) or find_unrecorded_server(home)
        if record and record.ready and has_panicked(home.get_address(record)):
            home.mark_not_ready(record)
            terminate_process(
                record.pid, graceful=False
            )  # a shutdown would extend a partial record
            record = None
        if record and record.ready:
            return record
        jvm_cache = JvmCache(jars)
        if record:
            wait_for_port(home, record)
        else:
            record = _launch_new_server(home, jars, jvm_cache)
        wait_until_ready(home, record, is_ready)
        record = replace(record, ready=True)
        home.write_record(record)
    jvm_cache.build_in_background(home)
    return record


def stop_server(home: Home, graceful: bool = True) -> bool:
    """Stop the server of `home`. Return whether it was running."""
    if not home.lock.exists() and not home.data.exists():
        return False
    with _lock_home(home):
        record = find_recorded_server(home) or find_unrecorded_server(home)
        if record is None:
            return False
        home.mark_not_ready(record)
        # On a full disk, a shutdown can append a partial duplicate that log repair cannot detect.
        terminate_process(record.pid, graceful and describe_disk_shortage(home) is None)
        return True


def _launch_new_server(home: Home, jars: list[Path], jvm_cache: JvmCache) -> ServerRecord:
    if shortage := describe_disk_shortage(home):
        raise Unavailable(shortage)
    ensure_password(home)
    previous_record = home.read_record()
    if previous_record:
        wait_for_killed_jvm(previous_record.pid)
    truncate_partial_writes(home)
    try:
        record = _launch_or_repair(
            home, jars, jvm_cache, previous_record.port if previous_record else 0
        )
    except StartFailed:
        if previous_record:  # on a shared disk, it may describe another machine's server
            home.write_record(previous_record)
        raise
    jvm_cache.delete_if_corrupt(home.log)
    return record


def _launch_or_repair(home: Home, jars: list[Path], jvm_cache: JvmCache, port: int) -> ServerRecord:
    """Launch, and retry once if the port, a jar or the JVM cache may have caused a failure."""
    options = jvm_cache.get_jvm_options()
    try:
        return launch_server(home, jars, options, port)
    except StartFailed as failure:
        if failure.is_port_conflict:
            return launch_server(home, jars, options, 0)
        if delete_corrupt_jars(read_pins(), get_cache_directory()):
            return launch_server(home, ensure_jars(read_pins(), get_cache_directory()), [], port)
        if not options:
            raise
    record = launch_server(home, jars, [], port)
    jvm_cache.delete_file()
    return record


@contextmanager
def _lock_home(home: Home) -> Iterator[None]:
    try:
        home.create()
        with FileLock(home.lock, timeout=_LOCK_TIMEOUT_SECONDS):
            yield
    except Timeout as error:
        raise Unavailable(
            f"Another process has been starting or stopping Neo4j in {home.root} for "
            f"{_LOCK_TIMEOUT_SECONDS} s. Resume or end it, then try again."
        ) from error
    except OSError as error:
        raise Unavailable(
            f"Cannot run Neo4j in {home.root}: {error}. "
            "Set GRAPHMATCH_HOME to a directory that you can write."
        ) from error
