"""Runs several simulations in parallel processes.

`multiprocessing` would import the caller's main module again, which a plain script does not expect.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from threading import Lock

from graphmatch.model.errors import GraphmatchError, Unavailable
from graphmatch.simulation.runs import RunResult, RunSettings
from graphmatch.simulation.simulator import ProgressCallback, simulate_run
from graphmatch.simulation.trace import Trace
from graphmatch.store.database import ConnectionConfig

type RunTask = tuple[RunSettings, ConnectionConfig]


def simulate_runs(
    trace: Trace, tasks: Sequence[RunTask], progress: Callable[[int, int], None] | None
) -> list[RunResult]:
    """Return the result of each of `tasks`. `progress` gets the done and the total job counts."""
    done_counts = [0] * len(tasks)

    def report_progress(index: int, done_count: int) -> None:
        done_counts[index] = done_count
        if progress:
            progress(sum(done_counts), len(trace) * len(tasks))

    pairs = [(task, partial(report_progress, index)) for index, task in enumerate(tasks)]
    process_count = min(len(tasks), os.process_cpu_count() or 1)
    if process_count == 1:
        return [simulate_run(trace, *task, callback) for task, callback in pairs]
    pool = _WorkerPool(pickle.dumps(trace))
    with ThreadPoolExecutor(process_count) as executor:
        try:
            futures = [executor.submit(pool.run_task, *pair) for pair in pairs]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            pool.close()


class _WorkerPool:
    def __init__(self, pickled_trace: bytes) -> None:
        self._pickled_trace = pickled_trace
        self._processes: list[subprocess.Popen[bytes]] = []
        self._lock, self._is_closed = Lock(), False

    def run_task(self, task: RunTask, progress: ProgressCallback) -> RunResult:
        """Run `task` in a new process, which sends job counts and then a result or an error."""
        with self._lock:
            if self._is_closed:
                raise Unavailable("The replay was stopped.")
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve_task()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # so that Ctrl-C reaches only the parent
            )
            self._processes.append(process)
        with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), process:
            assert process.stdin and process.stdout
            process.stdin.writelines((self._pickled_trace, pickle.dumps(task)))
            process.stdin.close()
            while isinstance(message := pickle.load(process.stdout), int):
                progress(message)
            if isinstance(message, RunResult):
                return message
            raise message
        raise Unavailable(
            f'The process of the run "{task[0].name}" ended with the status {process.returncode}.'
        )

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in self._processes:
                process.kill()


def serve_task() -> None:
    """Run the task on standard input. If the parent dies, the next message ends the process."""
    with suppress(BrokenPipeError), os.fdopen(os.dup(sys.stdout.fileno()), "wb") as pipe:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a plugin may print

        def send_message(message: object) -> None:
            pickle.dump(message, pipe)
            pipe.flush()

        trace, task = pickle.load(sys.stdin.buffer), pickle.load(sys.stdin.buffer)
        try:
            send_message(simulate_run(trace, task[0], task[1], send_message))
        except GraphmatchError as error:
            send_message(error)
