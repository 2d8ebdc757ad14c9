"""Reads and writes the named subscribers of the event log."""

from graphmatch.store.database import Transaction


class SubscriberRepository:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def get_cursors(self) -> dict[str, int]:
        """Return the id of the last event that each subscriber acknowledged, sorted by name."""
        return dict(self._transaction.fetch_value("subscribers"))

    def set_cursor(self, subscriber: str, event_id: int) -> None:
        self._transaction.fetch_rows("acknowledge", id=subscriber, event=event_id)

    def delete(self, subscriber: str) -> None:
        self._transaction.fetch_rows("unsubscribe", id=subscriber)
