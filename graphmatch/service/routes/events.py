"""Routes for events, as a stream or in pages, and for the cursors of subscribers."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Annotated

from fastapi import Depends, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from graphmatch.jobspecs import parse_filter
from graphmatch.model.errors import Position, Unavailable
from graphmatch.model.filters import Filter, matches_filter
from graphmatch.model.jobs import Event
from graphmatch.service import bodies, documents
from graphmatch.service.auth import Reader, RoleRequirement, ServiceDependency, create_router
from graphmatch.service.event_poller import EMPTY_PAGE, EventPage, make_events_gone_error, read_page
from graphmatch.service.limits import MAX_PAGE_SIZE
from graphmatch.service.problems import (
    ServiceError,
    build_problem,
    encode_document,
    make_json_response,
)
from graphmatch.service.state import Service
from graphmatch.service.tokens import Caller

router = create_router(prefix="/v1", tags=["events"])

_HEARTBEAT_SECONDS = 10  # idle time after which a comment is sent to keep the stream alive

After = Annotated[int, Query(ge=0, lt=2**53, description="0: from the oldest that is kept.")]
Where = Annotated[
    str | None,
    Query(
        description="A filter on id, time, kind, job, owner and the keys of details.",
        examples=["kind = released and owner = ada"],
    ),
]
SubscriberName = Annotated[str, Path(min_length=1, max_length=256, examples=["scheduler"])]


async def _acquire_stream_permit(service: ServiceDependency) -> AsyncIterator[None]:
    with service.stream_limiter:
        yield


@router.get(
    "/events",
    name="follow",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
    dependencies=[Depends(_acquire_stream_permit)],
)
async def stream_events(
    _: Reader,
    service: ServiceDependency,
    request: Request,
    after: After = 0,
    where: Where = None,
    subscriber: Annotated[
        str | None, Query(description="Begin after the last event that it has acknowledged.")
    ] = None,
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**53)] = None,
) -> Response:
    """Server-sent events, in order. Each has an `id`, and the event as JSON in `data`.

    `Last-Event-ID` overrides `after` and `subscriber`. A stream that cannot go on ends with an
    event of the type `problem`.
    """
    condition = await service.run_blocking(_parse_where, where)
    if last_event_id is not None:
        after = last_event_id
    elif subscriber is not None:
        after = max(after, await service.run_blocking(service.cluster.acknowledged, subscriber))
    first_page = await service.event_poller.fetch_page(after)
    stream = _generate_stream(
        service,
        after,
        first_page,
        condition,
        partial(RoleRequirement("read").authorize_request, request),
    )
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(stream, 200, headers, "text/event-stream")


@router.get("/events/page", name="events", response_model=documents.Events)
async def list_events(
    _: Reader,
    service: ServiceDependency,
    after: After = 0,
    where: Where = None,
    limit: Annotated[int, Query(ge=0, le=MAX_PAGE_SIZE)] = 1000,
) -> Response:
    """Those of the next `limit` events that match `where`."""

    def build_page() -> object:
        condition, events = _parse_where(where), read_page(service.cluster, after, limit).events
        first, last = service.cluster.event_span()
        matching_events = [event.to_dict() for event in events if _matches_event(condition, event)]
        cursor = events[-1].id if events else after
        return {"events": matching_events, "after": cursor, "first": first, "last": last}

    return await service.run_and_respond(build_page)


@router.get("/subscribers", name="subscribers", response_model=documents.Subscribers)
async def list_subscribers(_: Reader, service: ServiceDependency) -> Response:
    """Each subscriber, with the last event that it has acknowledged."""
    cursors = await service.run_blocking(service.cluster.subscribers)
    return make_json_response(
        {"subscribers": [{"name": n, "acknowledged": a} for n, a in cursors.items()]}
    )


@router.put("/subscribers/{name:name}", name="acknowledge", response_model=documents.Subscriber)
async def acknowledge_events(
    name: SubscriberName, body: bodies.Acknowledgement, caller: Reader, service: ServiceDependency
) -> Response:
    """Advance a subscriber's cursor. Later events are not pruned."""
    _require_subscriber_ownership(caller, name)
    cursor = await service.run_blocking(service.cluster.acknowledge, name, body.acknowledged)
    return make_json_response({"name": name, "acknowledged": cursor})


@router.delete("/subscribers/{name:name}", name="unsubscribe", status_code=204)
async def delete_subscriber(
    name: SubscriberName, caller: Reader, service: ServiceDependency
) -> None:
    """Delete a subscriber. Idempotent."""
    _require_subscriber_ownership(caller, name)
    await service.run_blocking(service.cluster.unsubscribe, name)


async def _generate_stream(
    service: Service,
    after: int,
    page: EventPage,
    condition: Filter | None,
    check_token: Callable[[], object],
) -> AsyncIterator[bytes]:
    """Yield `build_page` and all later events as SSE, until shutdown or a `problem` event."""
    latest, last_send_time = page.cursor_event, time.monotonic()
    yield b": open\n\n"
    try:
        while not service.is_stopping:
            if page.events or time.monotonic() > last_send_time + _HEARTBEAT_SECONDS:
                yield _format_messages(page.events, condition) or b": alive\n\n"
                last_send_time = time.monotonic()
            if page.events:
                latest = page.events[-1]
                after = latest.id
            if not page.is_full:
                await service.event_poller.wait_for_poll()
            check_token()
            try:
                page = await service.event_poller.fetch_new_events(after)
            except Unavailable:
                page = EMPTY_PAGE
            if latest and page.cursor_event and page.cursor_event != latest:
                raise make_events_gone_error("The cluster was reset.")
    except ServiceError as error:
        yield b"event: problem\ndata: %s\n\n" % encode_document(build_problem(error))


def _format_messages(events: Sequence[Event], condition: Filter | None) -> bytes:
    matching_events = [event for event in events if _matches_event(condition, event)]
    text = b"".join(
        b"id: %d\ndata: %s\n\n" % (event.id, encode_document(event.to_dict()))
        for event in matching_events
    )
    if matching_events[-1:] != events[-1:]:  # a bare id advances the client's cursor
        text += b"id: %d\n\n" % events[-1].id
    return text


def _parse_where(where: str | None) -> Filter | None:
    return parse_filter(where, Position("where")) if where else None


def _matches_event(condition: Filter | None, event: Event) -> bool:
    if condition is None:
        return True
    fields = event.to_dict()
    return matches_filter(condition, fields.pop("details") | fields)


def _require_subscriber_ownership(caller: Caller, name: str) -> None:
    if caller.required_owner and name.partition(":")[0] != caller.required_owner:
        own = f'"{caller.name}" and those that begin with "{caller.name}:"'
        raise ServiceError("forbidden", f"This token's subscribers are {own}.")
