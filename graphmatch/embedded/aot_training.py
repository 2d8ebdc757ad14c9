"""Build the JVM's ahead-of-time (AOT) cache by running a training server in the background.

Training is cancelled when the home's server exits, so a stop never waits or leaves a process.
"""

import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from graphmatch.embedded import lifecycle
from graphmatch.embedded.cache import get_cache_directory
from graphmatch.embedded.home import Address, Home, write_private_file
from graphmatch.embedded.jars import ensure_jars
from graphmatch.embedded.jvm import run_java
from graphmatch.embedded.jvm_cache import PORTABILITY_OPTIONS, JvmCache
from graphmatch.embedded.launch import launch_server
from graphmatch.embedded.password import ensure_password
from graphmatch.embedded.pins import read_pins
from graphmatch.embedded.process import find_recorded_server
from graphmatch.embedded.queries import run_statement
from graphmatch.embedded.settings import HEAP, PAGE_CACHE
from graphmatch.embedded.termination import has_exited
from graphmatch.model.errors import Unavailable

_DELAY_SECONDS = 10  # skips training for short-lived servers
_MIN_AVAILABLE_BYTES = 2 << 30
_HEAP_SIZE = "400m"
_STATEMENTS_FILE = Path(__file__).with_name("aot_training.cypher")
_PARAMETERS = frozendict({"rows": [{"name": "a", "rank": 1}, {"name": "b", "rank": 2}]})


def main(home: Home) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    record = find_recorded_server(home)
    start_time = time.monotonic() + _DELAY_SECONDS
    if record is None or not _wait_while_running(record.pid, lambda: time.monotonic() > start_time):
        return
    if psutil.virtual_memory().available < _MIN_AVAILABLE_BYTES:
        return
    if sys.platform != "win32":
        os.nice(19)
    jars = ensure_jars(read_pins(), get_cache_directory())
    cache = JvmCache(jars)
    cache.file.parent.mkdir(exist_ok=True)
    with suppress(Timeout), FileLock(cache.file.with_suffix(".lock"), timeout=0):
        if cache.should_build():
            _build_while_running(record.pid, jars, cache)


def _build_while_running(pid: int, jars: Sequence[Path], cache: JvmCache) -> None:
    training_home = Home(cache.file.with_suffix(".scratch"))
    lifecycle.stop_server(training_home)  # left by a killed training run
    shutil.rmtree(training_home.root, ignore_errors=True)
    build_future = ThreadPoolExecutor(1).submit(_build_cache, training_home, jars, cache.file)
    try:
        if _wait_while_running(pid, build_future.done):
            build_future.result()
    except (OSError, Unavailable, psutil.Error) as error:
        cache.failure_marker.write_text(f"{error}\nDelete this file to try again.\n")
    finally:
        while not build_future.done():
            _kill_children()
            time.sleep(0.02)
        _kill_children()
        shutil.rmtree(training_home.root, ignore_errors=True)


def _build_cache(training_home: Home, jars: Sequence[Path], target: Path) -> None:
    recording, temporary_file = training_home.root / "recording", training_home.root / "draft.aot"
    options = [*PORTABILITY_OPTIONS, f"-XX:AOTConfiguration={recording}"]
    _record_training_run(training_home, jars, [*options, "-XX:AOTMode=record"])
    options += ["-XX:AOTMode=create", f"-XX:AOTCache={temporary_file}", f"-Xmx{_HEAP_SIZE}"]
    if run_java(options, jars, training_home.log).wait() != 0:
        raise Unavailable(training_home.log.read_text(errors="replace")[-2000:])
    with temporary_file.open("r+b") as file:
        os.fsync(file.fileno())
    temporary_file.replace(target)


def _record_training_run(training_home: Home, jars: Sequence[Path], options: Sequence[str]) -> None:
    """Run the training statements on a new server, whose JVM records the classes that it loads."""
    training_home.create()
    write_private_file(training_home.user_settings, f"{HEAP}={_HEAP_SIZE}\n{PAGE_CACHE}=16m\n")
    ensure_password(training_home)
    record = launch_server(training_home, jars, options, 0)
    run_training_statements(training_home.get_address(record))
    server = psutil.Process(record.pid)
    server.terminate()  # no timeout: the JVM writes its recording during shutdown
    while not has_exited(server):
        time.sleep(0.1)


def run_training_statements(address: Address) -> None:
    for statement in _STATEMENTS_FILE.read_text().split(";")[:-1]:
        run_statement(address, statement, _PARAMETERS)


def _wait_while_running(pid: int, condition: Callable[[], bool]) -> bool:
    """Return whether `condition` became true before process `pid` exited."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while not has_exited(process):
            if condition():
                return True
            time.sleep(0.05)
    return False


def _kill_children() -> None:
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            child.kill()


if __name__ == "__main__":
    main(Home(Path(sys.argv[1])))
