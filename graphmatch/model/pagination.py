"""Cursor pagination over records that have an `id`, for every interface."""

from collections.abc import Callable, Iterator
from typing import Any

from graphmatch.model.jobs import Event, Job

PAGE_SIZE = 2000


def iter_pages[T: (Job, Event)](
    fetch_page: Callable[[Any, int], list[T]], after: object, limit: int | None
) -> Iterator[list[T]]:
    """Yield the non-empty pages of `fetch_page(cursor, size)`, up to `limit` records in all.

    The first cursor is `after`, and each next one is the id of the previous page's last record.
    """
    record_count = 0
    while (size := PAGE_SIZE if limit is None else min(PAGE_SIZE, limit - record_count)) > 0:
        if page := fetch_page(after, size):
            yield page
        if len(page) < size:
            return
        after, record_count = page[-1].id, record_count + size
