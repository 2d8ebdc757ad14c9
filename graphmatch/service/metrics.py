"""The service's Prometheus metrics."""

from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_DURATION_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_BATCH_SIZE_BUCKETS = (1, 2, 4, 8, 16, 32, 64, 256, 2048)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        calls = Counter(
            "graphmatch_calls", "Calls answered.", ["method", "route", "status"], registry=registry
        )
        seconds = Histogram(
            "graphmatch_call_seconds",
            "How long calls took.",
            ["method", "route"],
            buckets=_DURATION_BUCKETS,
            registry=registry,
        )
        bookings = Counter(
            "graphmatch_bookings", "Requests for a job.", ["outcome"], registry=registry
        )
        sizes = Histogram(
            "graphmatch_batch_size",
            "Jobs that shared a transaction.",
            ["kind"],
            buckets=_BATCH_SIZE_BUCKETS,
            registry=registry,
        )
        self._calls, self._seconds = cache(calls.labels), cache(seconds.labels)
        self._bookings, self._sizes = cache(bookings.labels), cache(sizes.labels)

    def record_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._calls(method, route, status).inc()
        self._seconds(method, route).observe(seconds)

    def record_booking(self, outcome: str) -> None:
        self._bookings(outcome).inc()

    def record_batch(self, kind: str, size: int) -> None:
        if size:
            self._sizes(kind).observe(size)

    def register_gauge(self, name: str, description: str, get_value: Callable[[], float]) -> None:
        Gauge(f"graphmatch_{name}", description, registry=self.registry).set_function(get_value)
