"""Named subscribers of the event log, and their cursors."""

from graphmatch.model.errors import Conflict, InputError, NoCluster
from graphmatch.operations.arguments import validate_name
from graphmatch.operations.transactions import TransactionManager, get_wall_clock_time
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.store.repositories.events import EventRepository

MAX_SUBSCRIBERS = 1000


def acknowledge_events(transactions: TransactionManager, subscriber: str, event_id: int) -> int:
    """Advance the cursor of `subscriber` to `event_id`, and return it. It never moves back."""
    validate_name(subscriber, "a subscriber's name")
    if isinstance(event_id, bool) or not isinstance(event_id, int) or event_id < 0:
        raise InputError(f"an event's id is a whole number of 0 or more, not {event_id!r:.40}.")

    def advance_cursor(uow: UnitOfWork) -> int:
        if event_id > uow.ledger.last_event_id:
            raise Conflict(f"there is no such event: the last is {uow.ledger.last_event_id}.")
        cursors = uow.subscribers.get_cursors()
        if subscriber not in cursors and len(cursors) >= MAX_SUBSCRIBERS:
            raise Conflict(f"there are {MAX_SUBSCRIBERS:,} subscribers, which is the limit.")
        cursor = max(event_id, cursors.get(subscriber, 0))
        uow.subscribers.set_cursor(subscriber, cursor)
        return cursor

    return transactions.run_write_transaction(advance_cursor, inherit_clock=True)


def get_cursor(transactions: TransactionManager, subscriber: str) -> int:
    return get_cursors(transactions).get(validate_name(subscriber, "a subscriber's name"), 0)


def get_cursors(transactions: TransactionManager) -> dict[str, int]:
    try:
        return transactions.run_read_transaction(lambda uow: uow.subscribers.get_cursors())
    except NoCluster:
        return {}


def delete_subscriber(transactions: TransactionManager, subscriber: str) -> None:
    validate_name(subscriber, "a subscriber's name")
    transactions.run_write_transaction(
        lambda uow: uow.subscribers.delete(subscriber), inherit_clock=True
    )


def get_event_span(transactions: TransactionManager) -> tuple[int, int]:
    """Return the ids of the first and the last stored event.

    Followers poll this, so it takes the lock only if a job has lapsed, which no other call may be
    about to release, or if a load, import or reset is unfinished.
    """
    span = transactions.database.run_transaction(lambda t: EventRepository(t).get_span())
    if span is None or (span.due is not None and span.due <= get_wall_clock_time()):
        try:
            span = transactions.run_read_transaction(lambda uow: uow.events.get_span())
        except NoCluster:
            span = None
    return (span.first, span.last) if span else (1, 0)
