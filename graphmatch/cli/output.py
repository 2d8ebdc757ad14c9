"""Output helpers. Results go to standard output, and diagnostics to standard error.

Control characters are escaped, so that user text cannot inject terminal escape sequences.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from rich.progress import Progress, TimeElapsedColumn

from graphmatch.formats.json_codec import encode_json
from graphmatch.model.errors import GraphmatchError, InputError, Unavailable
from graphmatch.model.refusals import NoMatch
from graphmatch.writers.text import escape_unprintable
lazy from graphmatch.cli.console import create_console
lazy from graphmatch.model.jobs import Job
lazy from graphmatch.writers.summaries import summarize_job

EXIT_SUCCESS, EXIT_REFUSED, EXIT_BAD_INPUT, EXIT_UNAVAILABLE = range(4)

_UNESCAPED_CONTROL_CHARACTERS = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def print_stdout(*texts: str) -> None:
    """Print each of `texts` on its own line, with control characters escaped."""
    sys.stdout.write(_join_printable_lines(texts))


def print_stderr(*texts: str) -> None:
    """Flush standard output to preserve ordering, then print `texts` to standard error."""
    sys.stdout.flush()
    sys.stderr.write(_join_printable_lines(texts))


def print_warnings(warnings: Iterable[str]) -> None:
    print_stderr(*(f"Warning: {warning}" for warning in warnings))


def write_stdout_bytes(content: bytes) -> None:
    """Write `content` to standard output unmodified, whatever the terminal's encoding."""
    sys.stdout.flush()
    remaining = memoryview(content)
    while remaining:  # an unbuffered stream may accept a partial write
        remaining = remaining[sys.stdout.buffer.write(remaining) :]
    sys.stdout.buffer.flush()


def encode_terminal_safe_json(document: object) -> bytes:
    """Encode `document` as JSON, also escaping DEL and the C1 control characters."""
    text = encode_json(document)
    return _UNESCAPED_CONTROL_CHARACTERS.sub(lambda match: b"\\u%04x" % match[0][-1], text)


def print_json(document: object) -> None:
    write_stdout_bytes(encode_terminal_safe_json(document) + b"\n")


def print_result(as_json: bool, document: object, *texts: str) -> None:
    """Print `document` as JSON if `as_json` is true, and `texts` otherwise."""
    if as_json:
        print_json(document)
    else:
        print_stdout(*texts)


def print_job(as_json: bool, job: Job, state: str | None = None) -> None:
    """Print `job` as JSON or as a summary, in which `state` overrides the job's own state."""
    if as_json:
        print_json(job.to_dict())
    else:
        print_stdout(*summarize_job(job, state))


def report_error(error: GraphmatchError, as_json: bool) -> int:
    """Print `error` (JSON to standard output, text to standard error); return its exit status."""
    if as_json:
        print_json(build_error_document(error))
    else:
        print_stderr(str(error) if isinstance(error, NoMatch) else f"Error: {error}")
    return get_exit_status(error)


def get_exit_status(error: GraphmatchError) -> int:
    if isinstance(error, NoMatch):
        return EXIT_REFUSED
    return EXIT_UNAVAILABLE if isinstance(error, Unavailable) else EXIT_BAD_INPUT


def build_error_document(error: GraphmatchError) -> dict[str, Any]:
    if isinstance(error, NoMatch):
        return {"code": error.code} | error.to_dict()
    document: dict[str, Any] = {"code": error.code, "message": str(error)}
    if isinstance(error, InputError) and (position := error.position):
        fields = {"source": position.source, "line": position.line, "column": position.column}
        document["position"] = {key: value for key, value in fields.items() if value}
    return document


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[int, int], None] | None]:
    """Show a progress bar labeled `description` while the block runs.

    Yield a callback that takes (done, total), or None if standard error is not a terminal.
    """
    if not sys.stderr.isatty():
        yield None
        return
    columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
    console = create_console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


def _join_printable_lines(texts: Iterable[str]) -> str:
    return "".join(escape_unprintable(line) + "\n" for text in texts for line in text.split("\n"))
