"""A Flux broker module that gives every job the same node at once. It runs in Flux's Python.

No real scheduler can drain a queue faster, so it measures the limit that Flux's own modules set.
"""

from typing import Any

import flux.kvs
from flux.job import JobID
from flux.scheduler import Scheduler

ALLOC_SUCCESS = 0  # the type of a response in RFC 27
BATCH_SECONDS = 0.02


class NullScheduler(Scheduler):  # type: ignore[misc]
    def __init__(self, handle: Any, *arguments: str) -> None:
        super().__init__(handle, *arguments)
        self._messages: list[tuple[Any, int]] = []
        self._document: Any = None
        self._timer = handle.timer_watcher_create(0.0, self._commit_starts, repeat=BATCH_SECONDS)
        self._timer.start()

    def resource_update(self) -> None:
        self._document = self.resources.impl.copy_ranks("0").to_dict()

    def _handle_alloc(self, msg: Any) -> None:
        self._messages.append((msg, msg.payload["id"]))

    def _handle_free(self, msg: Any) -> None:
        pass

    def _commit_starts(self, *_: Any) -> None:
        messages, self._messages = self._messages, []
        for _message, job_id in messages:
            flux.kvs.put(self.handle, JobID(job_id).kvs + ".R", self._document)
        if messages:
            flux.kvs.commit(self.handle)
        for message, job_id in messages:
            self.handle.respond(message, {"id": job_id, "type": ALLOC_SUCCESS, "R": self._document})


def mod_main(handle: Any, *arguments: str) -> None:
    NullScheduler(handle, *arguments).run()
