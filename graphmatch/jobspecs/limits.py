"""Size limits, far above real use, that bound the time and memory of parsing a request."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from graphmatch.model.errors import InputError, Position

MAX_JSON = 16_000_000  # a Flux jobspec may embed files
MAX_TEXT_LENGTH = 2_000_000
MAX_ALIASED_VALUES = 100_000
MAX_DEPTH = 32
MAX_WORD_LENGTH = 1_000
MAX_AMOUNT = 10**18
MAX_TASKS = 10_000_000
MAX_ALTERNATIVES = 256
MAX_HOPS = 64
MAX_SPARES = 100_000
MAX_ROUTES = 64
MAX_STAGES = 64  # of one route

# Short input can expand to large amounts of these, so each limit applies to the whole request.
# The keys appear in error messages.
TOTAL_LIMITS = {
    "wants": 20_000,
    "listed names and numbers": 1_000_000,
    "pattern characters": 500_000,
}

_current_usage: ContextVar[Counter[str] | None] = ContextVar("current_usage", default=None)


@contextmanager
def track_usage() -> Iterator[None]:
    """Accumulate all `add_usage` calls in this context. Nested contexts share one total."""
    token = _current_usage.set(Counter() if _current_usage.get() is None else _current_usage.get())
    try:
        yield
    finally:
        _current_usage.reset(token)


def add_usage(quantity_name: str, amount: int, position: Position | None = None) -> None:
    """Add `amount` to the total of `quantity_name`, and check it against `TOTAL_LIMITS`."""
    usage = _current_usage.get()
    if usage is not None:
        amount = usage[quantity_name] = usage[quantity_name] + amount
    check_limit(amount, TOTAL_LIMITS[quantity_name], quantity_name, position)


def check_limit(
    amount: float, limit: int, quantity_name: str, position: Position | None = None
) -> None:
    """Raise InputError at `position` if `amount` exceeds `limit`."""
    if amount > limit:
        raise InputError(f"too many {quantity_name}: the limit is {limit:,}.", position)
