"""Shared benchmark utilities: a temporary database, a timer and table output."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from graphmatch.embedded import Server


@contextmanager
def use_temporary_home() -> Iterator[Path]:
    """Set GRAPHMATCH_HOME to a temporary directory, and stop its server on exit."""
    for name in [name for name in os.environ if name.startswith("NEO4J_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="graphmatch-benchmark-") as directory:
        os.environ["GRAPHMATCH_HOME"] = directory
        try:
            yield Path(directory)
        finally:
            Server(Path(directory)).stop()


def time_call(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def format_number(value: float) -> str:
    """Format `value` with two or three significant digits; more are not reproducible."""
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 3 else f"{value:.2f}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row as `rows` yields it."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (
            format_number(cell) if isinstance(cell, float) else "" if cell is None else str(cell)
            for cell in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)
