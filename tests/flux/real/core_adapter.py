"""The module as flux-core's own tests expect their schedulers to be. `run_core_tests.py` links it.

It runs in Flux's Python. It adds what those tests assume of flux-core's modules, and no more: their
names, default options, debug flags, wording and start-up time.
"""

import errno
import os
from pathlib import Path
from typing import Any

from flux.importer import import_path

module = import_path(os.environ["GRAPHMATCH_TEST_MODULE"])

BACKFILL = {"sched-simple": "fcfs", "sched-fifo": "conservative", "sched-backfill": "easy"}
DENY_EXPIRATION_FLAG = 4


class CoreScheduler(module.GraphmatchScheduler):
    def __init__(self, handle: Any, *arguments: str) -> None:
        self.hello_partial_ok = "test-hello-nopartial" not in arguments
        # A nested instance needs a database of its own.
        level = handle.attr_get("instance-level")
        os.environ["GRAPHMATCH_HOME"] = str(Path(os.environ["GRAPHMATCH_TEST_HOMES"], level))
        super().__init__(
            handle,
            f"python={os.environ['GRAPHMATCH_TEST_PYTHON']}",
            f"backfill={BACKFILL[Path(__file__).stem]}",
            "policy=spread",
            *(argument for argument in arguments if argument != "test-hello-nopartial"),
        )

    def set_running(self) -> None:
        # t2292 expects a new nested instance to start a job at once, so its load waits for the
        # worker. With `rediscover` that would deadlock: the resources come only after the load.
        is_nested = self.handle.attr_get("instance-level") != "0"
        self._delays_load = is_nested and not self.handle.conf_get("resource.rediscover")
        if not self._delays_load:
            super().set_running()

    def _sched_ready(self) -> None:
        super()._sched_ready()
        if self._delays_load:
            self._handle_tick()
            self._worker.socket.setblocking(True)
            while self._status == "starting" and self._worker.process.poll() is None:
                self._worker._write()
                self._worker.read()
            self._worker.socket.setblocking(False)

    def alloc_deny(self, msg: Any, note: str) -> None:
        if "needs attributes.system.duration" in note:
            note = "getting duration: Object item not found: system"
        super().alloc_deny(msg, note)

    def expiration(self, msg: Any, jobid: int, expiration: float) -> None:
        if self.debug_test(DENY_EXPIRATION_FLAG):
            self.handle.respond_error(msg, errno.EINVAL, "denied by a debug flag")
        else:
            super().expiration(msg, jobid, expiration)


def mod_main(handle: Any, *arguments: str) -> None:
    CoreScheduler(handle, *arguments).run()
