"""The client's operations on events and subscribers."""

from collections.abc import Generator
from contextlib import closing, suppress
from itertools import chain

import httpx
import msgspec
from httpx_sse import EventSource

from graphmatch.client.responses import parse_problem
from graphmatch.client.transport import Transport, quote_path_segment
from graphmatch.model.jobs import Event
from graphmatch.model.pagination import iter_pages
from graphmatch.model.protocols import ClusterOperations

_READ_TIMEOUT_SECONDS = 45  # the service sends a heartbeat every 10 seconds


class EventOperations(ClusterOperations):
    _transport: Transport

    def events(self, after: int = 0, limit: int | None = None) -> list[Event]:
        def fetch_page(cursor: int, size: int) -> list[Event]:
            page = self._transport.request_json("GET", "/v1/events/page", after=cursor, limit=size)
            return [Event(**event) for event in page["events"]]

        return list(chain.from_iterable(iter_pages(fetch_page, after, limit)))

    def follow(
        self, after: int = 0, *, where: str | None = None, subscriber: str | None = None
    ) -> Generator[Event]:
        """Yield each event after the id `after`, once and in order, reconnecting as needed.

        `where` is a filter. With `subscriber`, start after the last event that it has acknowledged.
        """
        if subscriber is not None:
            after = max(after, self.acknowledged(subscriber))
        while True:
            response = self._transport.send(
                "GET",
                "/v1/events",
                stream=True,
                timeout=_READ_TIMEOUT_SECONDS,
                after=after,
                where=where,
            )
            with closing(response), suppress(httpx.TransportError):
                for message in EventSource(response).iter_sse():
                    if message.event == "problem":
                        raise parse_problem(msgspec.json.decode(message.data))
                    after = int(message.id or after)
                    if message.data:
                        yield Event(**msgspec.json.decode(message.data))

    def event_span(self) -> tuple[int, int]:
        page = self._transport.request_json("GET", "/v1/events/page", limit=0)
        return page["first"], page["last"]

    def acknowledge(self, subscriber: str, event_id: int) -> int:
        path, body = f"/v1/subscribers/{quote_path_segment(subscriber)}", {"acknowledged": event_id}
        return int(self._transport.request_json("PUT", path, body)["acknowledged"])

    def subscribers(self) -> dict[str, int]:
        subscribers = self._transport.request_json("GET", "/v1/subscribers")["subscribers"]
        return {subscriber["name"]: subscriber["acknowledged"] for subscriber in subscribers}

    def unsubscribe(self, subscriber: str) -> None:
        self._transport.request_json("DELETE", f"/v1/subscribers/{quote_path_segment(subscriber)}")
