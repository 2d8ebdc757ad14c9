"""A size-limited cache that threads may share."""

from collections.abc import Hashable
from threading import Lock

from cachetools import FIFOCache


class BoundedCache[K: Hashable, V]:
    """Evicts the oldest entry when it has more than `max_size`."""

    def __init__(self, max_size: int) -> None:
        self._entries: FIFOCache[K, V] = FIFOCache(max_size)
        self._write_lock = Lock()

    def get(self, key: K) -> V | None:
        try:
            return self._entries[key]
        except KeyError:
            return None

    def put(self, key: K, value: V) -> V:
        """Store `value` under `key`, and return it."""
        with self._write_lock:
            self._entries[key] = value
        return value
