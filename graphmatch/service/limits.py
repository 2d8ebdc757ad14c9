"""The limits of one replica. Exceeding a size returns status 413, and exceeding a count 429."""

from dataclasses import dataclass

MAX_HEADER_BYTES = 2**17  # bytes of a call's path and headers
MAX_WAIT_SECONDS = 3600  # seconds that a call may wait for resources
MAX_PAGE_SIZE = 10_000  # jobs or events in one answer


@dataclass(frozen=True)
class Limits:
    body: int = 32 * 2**20  # bytes
    upload: int = 2**30  # bytes of a cluster, a snapshot or a backup, which only admins send
    batch: int = 10_000  # jobs in one call
    queue: int = 50_000  # jobs that are waiting for their transaction, or pending in a pass
    calls: int = 4096  # concurrent requests, including streams and waiting requests
    waiting: int = 1024  # calls that are waiting for resources
    streams: int = 256
