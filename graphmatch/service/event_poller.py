"""Polls the database for events, including those of other replicas and other writers."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from itertools import count, takewhile
from typing import Any, NamedTuple

from graphmatch.api import Cluster
from graphmatch.model.jobs import Event
from graphmatch.service.problems import ServiceError

_POLL_INTERVAL_SECONDS = 0.25  # between polls for the changes of other writers
_SHORT_POLL_INTERVAL_SECONDS = 0.02  # before the poll that follows a change by this replica
_PAGE_SIZE = 1000


class EventPage(NamedTuple):
    cursor_event: Event | None  # the event at the cursor, unless it was pruned
    events: list[Event]
    is_full: bool


EMPTY_PAGE = EventPage(None, [], is_full=False)


def read_page(cluster: Cluster, after: int, limit: int = _PAGE_SIZE) -> EventPage:
    """Return up to `limit` consecutive events after the id `after`; 0 starts at the oldest.

    Raise `events-gone` if the events that follow `after` were pruned or reset.
    """
    events = cluster.events(max(after - 1, 0), limit + 1)
    cursor_event = events.pop(0) if events and events[0].id == after else None
    if after and not cursor_event:
        first, last = cluster.event_span()
        if not first - 1 <= after <= last:
            cause = "were pruned" if after < last else "are not there, as after a reset"
            raise make_events_gone_error(
                f"The events after {after} {cause}.", first=first, last=last
            )
    expected_ids = count(events[0].id if events and not after else after + 1)
    consecutive_events = list(
        takewhile(lambda event: event.id == next(expected_ids), events[:limit])
    )
    return EventPage(cursor_event, consecutive_events, len(consecutive_events) == limit)


def make_events_gone_error(cause: str, **members: int) -> ServiceError:
    return ServiceError(
        "events-gone", f"{cause} List the jobs, and follow on from there.", **members
    )


class EventPoller:
    """Wakes all waiters together, and shares one read among those with the same cursor."""

    def __init__(self, cluster: Cluster, run: Callable[..., Awaitable[Any]]) -> None:
        self._cluster, self._run = cluster, run
        self._pending_reads: dict[Hashable, asyncio.Future[Any]] = {}
        self._next_poll: asyncio.Future[None] | None = None
        self._has_local_change = False

    async def fetch_page(self, after: int) -> EventPage:
        return await self._run_shared_read(read_page, after)

    async def fetch_new_events(self, after: int) -> EventPage:
        """Like `fetch_page`, but cheaper if no event follows `after`."""
        return (
            EMPTY_PAGE
            if await self.fetch_last_event_id() == after
            else await self.fetch_page(after)
        )

    async def fetch_last_event_id(self) -> int:
        return (await self._run_shared_read(Cluster.event_span))[1]

    async def wait_for_poll(self) -> None:
        """Wait until the next poll is due."""
        if self._next_poll is None:
            self._next_poll = asyncio.get_running_loop().create_future()
            self._schedule_wakeup(
                _SHORT_POLL_INTERVAL_SECONDS if self._has_local_change else _POLL_INTERVAL_SECONDS
            )
        await asyncio.shield(self._next_poll)

    def notify_change(self) -> None:
        """Poll sooner, because this replica may have written an event."""
        if not self._has_local_change:
            self._has_local_change = True
            self._schedule_wakeup(_SHORT_POLL_INTERVAL_SECONDS)

    def _schedule_wakeup(self, seconds: float) -> None:
        if self._next_poll:
            self._next_poll.get_loop().call_later(seconds, self._wake_waiters, self._next_poll)

    def _wake_waiters(self, next_poll: asyncio.Future[None]) -> None:
        if next_poll is self._next_poll:
            self._next_poll, self._has_local_change = None, False
            next_poll.set_result(None)

    async def _run_shared_read[T](self, read: Callable[..., T], *arguments: Hashable) -> T:
        """Run `read`, or join the call in progress that has the same `arguments`."""
        key = (read, *arguments)

        def remove_read(done: asyncio.Future[Any]) -> None:
            del self._pending_reads[key]
            if not done.cancelled():
                done.exception()  # asyncio would log it if all waiters were cancelled

        if key not in self._pending_reads:
            self._pending_reads[key] = asyncio.ensure_future(
                self._run(read, self._cluster, *arguments)
            )
            self._pending_reads[key].add_done_callback(remove_read)
        result: T = await asyncio.shield(self._pending_reads[key])
        return result
