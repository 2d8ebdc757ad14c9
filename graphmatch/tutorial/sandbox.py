"""The tutorial's sandbox cluster, on a separate server so that the user's data is untouched."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from graphmatch.api import Cluster, connect
from graphmatch.embedded import Server
from graphmatch.jobspecs import read_request
from graphmatch.operations.requests import RequestLike, read_slurm_text
from graphmatch.tutorial.grading import Verdict, grade_answer
from graphmatch.tutorial.lessons import get_lesson
lazy from graphmatch.embedded.watchdog import watch_server

CLUSTER_FILE = Path(__file__).with_name("practice.yaml")
IDLE_TIMEOUT_SECONDS = 900


class Sandbox:
    """A cluster whose server starts on first use, and stops on `close` or an idle timeout."""

    def __init__(self, idle_timeout_seconds: float = IDLE_TIMEOUT_SECONDS) -> None:
        self.home = Server().home / "tutorial"
        self._idle_timeout_seconds = idle_timeout_seconds
        self._lock = threading.RLock()
        self._exit_stack = ExitStack()
        self._cluster: Cluster | None = None
        self._idle_timer: threading.Timer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_open(self) -> bool:
        """Whether this object currently has a connection to the sandbox server."""
        return self._cluster is not None

    def check(self, lesson_number: int, answer: RequestLike) -> Verdict:
        """Grade `answer` for a lesson. Raise InputError for bad syntax or a bad `lesson_number`."""
        get_lesson(lesson_number)
        if read_slurm_text(answer) is None:
            answer = read_request(answer)  # reports syntax errors before a server is started
        with self.use_cluster() as cluster:
            return grade_answer(cluster, lesson_number, answer)

    @contextmanager
    def use_cluster(self) -> Iterator[Cluster]:
        """Yield the cluster for read-only use under a lock, then restart the idle timer."""
        with self._lock:
            self._cluster = self._cluster or self._open_cluster()
            try:
                yield self._cluster
            finally:
                self._cancel_idle_timer()
                self._idle_timer = threading.Timer(self._idle_timeout_seconds, self.close)
                self._idle_timer.daemon = True
                self._idle_timer.start()

    def close(self) -> None:
        with self._lock:
            self._cancel_idle_timer()
            self._cluster = None
            self._exit_stack.close()

    def _open_cluster(self) -> Cluster:
        with ExitStack() as exit_stack:
            exit_stack.enter_context(watch_server(self.home))
            cluster = exit_stack.enter_context(connect(home=self.home))
            cluster.load(CLUSTER_FILE)
            self._exit_stack = exit_stack.pop_all()
        return cluster

    def _cancel_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
