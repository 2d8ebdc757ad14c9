"""The state that the routes of one running service share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from fastapi import Response

from graphmatch.api import Cluster
from graphmatch.service.dispatcher import BatchDispatcher
from graphmatch.service.event_poller import EventPoller
from graphmatch.service.limits import Limits
from graphmatch.service.metrics import Metrics
from graphmatch.service.problems import ServiceError, make_json_response
from graphmatch.service.request_cache import ParsedRequestCache
from graphmatch.service.tokens import Tokens


class ConcurrencyLimiter:
    """A context manager that raises `too-many` if `limit` blocks are already active."""

    def __init__(self, limit: int, description: str) -> None:
        self.active_count, self._limit, self._description = 0, limit, description

    def __enter__(self) -> None:
        if self.active_count >= self._limit:
            raise ServiceError(
                "too-many", f"Too many {self._description}: the limit is {self._limit:,}."
            )
        self.active_count += 1

    def __exit__(self, *_: object) -> None:
        self.active_count -= 1


class Service:
    def __init__(self, cluster: Cluster, tokens: Tokens, limits: Limits) -> None:
        self.cluster, self.tokens, self.limits = cluster, tokens, limits
        self.is_stopping = False
        self.request_limiter = ConcurrencyLimiter(limits.calls, "calls at once")
        self.wait_limiter = ConcurrencyLimiter(limits.waiting, "waiting calls")
        self.stream_limiter = ConcurrencyLimiter(limits.streams, "event streams")
        self.metrics = metrics = Metrics()
        self.dispatcher = BatchDispatcher(cluster, limits.queue, metrics)
        self.request_cache = ParsedRequestCache(cluster)
        # The poller has its own threads, so that slow queries delay neither events nor /readyz.
        self._executor = ThreadPoolExecutor(32, "graphmatch-call")
        self._poller_executor = ThreadPoolExecutor(4, "graphmatch-feed")
        self.event_poller = EventPoller(cluster, partial(_run_in_executor, self._poller_executor))
        metrics.register_gauge(
            "open_calls", "Calls under way.", lambda: self.request_limiter.active_count
        )
        metrics.register_gauge(
            "waiting_calls",
            "Calls that wait for resources.",
            lambda: self.wait_limiter.active_count,
        )
        metrics.register_gauge(
            "event_streams", "Open event streams.", lambda: self.stream_limiter.active_count
        )
        metrics.register_gauge(
            "queued_jobs", "Jobs to be booked.", lambda: self.dispatcher.bookings.pending_count
        )

    async def run_blocking[**P, T](
        self, function: Callable[P, T], *arguments: P.args, **options: P.kwargs
    ) -> T:
        """Run the blocking `function`, such as a `Cluster` method, in the thread pool."""
        return await _run_in_executor(self._executor, partial(function, *arguments, **options))

    async def run_and_respond[**P](
        self, function: Callable[P, object], *arguments: P.args, **options: P.kwargs
    ) -> Response:
        """Run `function` in the thread pool, and return its result as a JSON response."""
        return await self.run_blocking(lambda: make_json_response(function(*arguments, **options)))

    def begin_shutdown(self) -> None:
        """End streams and waiting requests at their next poll. Other requests complete."""
        self.is_stopping = True

    def close(self) -> None:
        self.dispatcher.close()
        for executor in (self._executor, self._poller_executor):
            executor.shutdown(wait=False, cancel_futures=True)


async def _run_in_executor[T](
    executor: ThreadPoolExecutor, function: Callable[..., T], *arguments: object
) -> T:
    return await asyncio.get_running_loop().run_in_executor(executor, function, *arguments)
