"""Automatic batching: items that arrive during one transaction share the next one."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from graphmatch.model.errors import NoCluster, Unavailable
from graphmatch.service.problems import ServiceError

_MAX_BATCH_SIZE = 2048


@dataclass(slots=True)
class _Submission:
    size: int
    future: asyncio.Future[list[Any]]
    results: list[Any] = field(default_factory=list)


class Batcher[Item, Result]:
    """Processes items on one thread, in arrival order. No timer delays a single item.

    `process_batch` handles a non-empty prefix of its items in one transaction and returns their
    results. If it raises an error other than `Unavailable`, it must have changed nothing.
    """

    def __init__(
        self, process_batch: Callable[[list[Item]], Sequence[Result | Exception]], capacity: int
    ) -> None:
        self.pending_count = 0
        self._process_batch, self._capacity = process_batch, capacity
        self._queue: deque[tuple[Item, _Submission]] = deque()
        self._executor = ThreadPoolExecutor(1, "graphmatch-batch")

    async def submit_items(self, items: Sequence[Item]) -> list[Result | Exception]:
        """Return the result or the error of each of `items`, after its commit."""
        if self.pending_count + len(items) > self._capacity:
            raise ServiceError("too-many", f"The queue is full: it takes {self._capacity:,} jobs.")
        if not items:
            return []
        loop = asyncio.get_running_loop()
        submission = _Submission(len(items), loop.create_future())
        self.pending_count += submission.size
        self._queue.extend([(item, submission) for item in items])
        self._executor.submit(self._drain_queue, loop)
        try:
            return await submission.future
        finally:
            self.pending_count -= submission.size

    def close(self) -> None:
        self._queue.clear()
        self._executor.shutdown()

    def _drain_queue(self, loop: asyncio.AbstractEventLoop) -> None:
        while size := min(len(self._queue), _MAX_BATCH_SIZE):
            batch = [self._queue.popleft() for _ in range(size)]
            results = self._process_prefix([item for item, _ in batch])
            self._queue.extendleft(reversed(batch[len(results) :]))
            finished = []
            for (_, submission), result in zip(batch, results, strict=False):
                submission.results.append(result)
                if len(submission.results) == submission.size:
                    finished.append(submission)
            with suppress(RuntimeError):  # the loop has closed, after a forced stop
                loop.call_soon_threadsafe(_deliver_results, finished)

    def _process_prefix(self, items: list[Item]) -> Sequence[Result | Exception]:
        """Return the results of a prefix of `items`, halving it to isolate a failing item."""
        try:
            return self._process_batch(items)
        except (Unavailable, NoCluster) as error:
            return [error] * len(items)
        except Exception as error:
            if len(items) == 1:
                return [error]
        return self._process_prefix(items[: len(items) // 2])


def _deliver_results(submissions: list[_Submission]) -> None:
    for submission in submissions:
        if not submission.future.done():
            submission.future.set_result(submission.results)
