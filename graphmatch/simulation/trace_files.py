"""Opens a trace file, decompresses it, and reads it in the format that its content shows."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from graphmatch.formats.files import make_file_error
from graphmatch.model.errors import InputError, Position
from graphmatch.readers.slurm.accounting import SacctReader, is_sacct_text
from graphmatch.simulation.swf import read_swf
from graphmatch.simulation.trace import SlurmDemand, Trace

MAX_LINE_LENGTH = 1_000_000
_GZIP_MAGIC = b"\x1f\x8b"


def read_trace_file(path: Path | str, timezone: str | None = None) -> Trace:
    """Read the SWF or sacct file at `path`. `timezone` is that of sacct's dates."""
    source = str(path)
    try:
        with ExitStack() as stack:
            file = stack.enter_context(Path(path).open("rb"))
            content = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file
            # Job names and comments are in any encoding, and replay uses neither.
            text = stack.enter_context(io.TextIOWrapper(content, "utf-8-sig", "replace"))
            lines = _iter_lines(text, source)
            first_lines = list(islice(lines, 5))
            is_swf = "".join(first_lines).lstrip().startswith(";") or not (
                is_sacct_text("".join(first_lines)) or "|" in "".join(first_lines)
            )
            lines = chain(first_lines, lines)
            return read_swf(lines, source) if is_swf else _read_sacct(lines, source, timezone)
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise InputError("the gzip file is damaged or cut short.", Position(source)) from None
    except OSError as error:
        raise make_file_error("read", error, source) from None


def _iter_lines(text: IO[str], source: str) -> Iterator[str]:
    for line_number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH), ""), start=1):
        if "\0" in line:
            raise InputError(
                "it is not UTF-8 text or a gzip file of that, but UTF-16 or binary data.",
                Position(source, line_number),
            )
        if len(line) >= MAX_LINE_LENGTH:
            message = f"the line is too long: the limit is {MAX_LINE_LENGTH:,} characters."
            raise InputError(message, Position(source, line_number))
        yield line


def _read_sacct(lines: Iterable[str], source: str, timezone: str | None) -> Trace:
    trace = Trace(source)
    reader = SacctReader(lines, source, timezone, required=["Submit"])
    for record in reader:
        if record.submit is None:
            trace.skipped["no submit time"] += 1
            continue
        demand = SlurmDemand(
            record.node_count or 0,
            record.cpu_count,
            record.gpu_count,
            record.memory_mib or 0,
            record.partition,
            frozendict(record.licenses),
        )
        wait, run_time = record.start - record.submit, record.end - record.start
        trace.add_job(
            record.id, record.user, demand, record.submit, wait, run_time, record.time_limit
        )
    trace.skipped += reader.skipped
    if reader.first_error:
        trace.warnings.append(f"The first malformed record is {reader.first_error}")
    return trace.finish()
