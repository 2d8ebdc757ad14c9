"""Keeps parsed requests between calls, since a scheduler sends its whole queue with each pass."""

import time
from collections.abc import Mapping
from threading import Lock
from typing import Any

from cachetools import LRUCache

from graphmatch.api import Cluster
from graphmatch.formats.json_codec import encode_json
from graphmatch.model.errors import InputError
from graphmatch.model.request import Request

_MAX_CACHED_CHARACTERS = 64 * 2**20
_WEEK_SECONDS = 7 * 86_400
_ENTRY_OVERHEAD = 1024  # in characters, for the parsed tree


class ParsedRequestCache:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._lock = cluster, Lock()
        self._requests: LRUCache[str | bytes, Request] = LRUCache(
            _MAX_CACHED_CHARACTERS, lambda request: len(request.text) + _ENTRY_OVERHEAD
        )

    def parse_request(
        self, source: str | Mapping[str, Any], call_cache: dict[str | bytes, Request]
    ) -> Request:
        """Return the request `source`, or raise InputError. `call_cache` serves one call."""
        key = source if isinstance(source, str) else encode_json(source)
        if request := call_cache.get(key):
            return request
        with self._lock:
            request = self._requests.get(key)
        if request is None:
            request = self._cluster.order(source).request
            if request.begin or request.deadline:
                self._require_absolute_times(source, request)
            # Slurm's options are translated for the present cluster, so their text differs.
            is_portable = not isinstance(source, str) or request.text == source
            if is_portable and len(request.text) < _MAX_CACHED_CHARACTERS // 4:
                with self._lock:
                    self._requests[key] = request
        call_cache[key] = request
        return request

    def _require_absolute_times(self, source: str | Mapping[str, Any], request: Request) -> None:
        """Raise InputError if the times of `source` would move with every pass that parses it."""
        earlier = self._cluster.order(source, now=time.time() - _WEEK_SECONDS).request
        if (earlier.begin, earlier.deadline) != (request.begin, request.deadline):
            raise InputError(
                "the begin or deadline of a pending job must be a date and time, not an offset "
                "or a time of day: the service reads it anew with every pass."
            )
