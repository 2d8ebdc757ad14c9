"""The cache that lets equal Flux jobspecs share their parsed resources and tasks."""

from collections.abc import Sequence
from threading import Lock

from cachetools import LRUCache

from graphmatch.jobspecs.bodies import AlternativeBody

_MAX_KEY_BYTES = 16_384


class RequestCache:
    """A thread-safe LRU cache for `read_request`, with at most `max_entries` entries."""

    def __init__(self, max_entries: int = 1024) -> None:
        self._bodies: LRUCache[bytes, Sequence[AlternativeBody]] = LRUCache(max_entries)
        self._lock = Lock()

    def get(self, key: bytes) -> Sequence[AlternativeBody] | None:
        """Return the bodies cached under `key`, or None."""
        with self._lock:
            return self._bodies.get(key)

    def add(self, key: bytes, bodies: Sequence[AlternativeBody]) -> Sequence[AlternativeBody]:
        """Cache and return `bodies`, or return those that another thread added for `key` first.

        A `key` longer than `_MAX_KEY_BYTES` is not cached, which bounds the memory in use.
        """
        if len(key) > _MAX_KEY_BYTES:
            return bodies
        with self._lock:
            return self._bodies.setdefault(key, bodies)
