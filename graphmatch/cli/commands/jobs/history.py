"""The `jobs` and `events` commands, which fetch their records one page at a time."""

import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, Any

import typer

from graphmatch.cli.options import (
    Json,
    Limit,
    Owner,
    connect_cluster,
    parse_choice,
    resolve_row_limit,
)
from graphmatch.cli.output import (
    encode_terminal_safe_json,
    print_json,
    print_stderr,
    print_stdout,
    write_stdout_bytes,
)
from graphmatch.cli.pending import print_pending_jobs
from graphmatch.formats.cells import format_cell
from graphmatch.model.errors import InputError
from graphmatch.model.jobs import STATES, Event, Job
from graphmatch.model.pagination import PAGE_SIZE, iter_pages
from graphmatch.model.refusals import format_timestamp
from graphmatch.writers.summaries import format_hold_totals
from graphmatch.writers.tables import format_table
from graphmatch.writers.text import truncate_text

_POLL_INTERVAL_SECONDS = 0.5
_EVENT_COLUMNS = ("id", "time", "kind", "job", "owner", "details")


def list_jobs(
    include_released: Annotated[
        bool, typer.Option("--all", "-a", help="Released jobs too.")
    ] = False,
    state: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only reserved, allocated or released ones."),
    ] = None,
    pending: Annotated[
        bool, typer.Option("--pending", help="Those that wait in Slurm's queue, with the reasons.")
    ] = False,
    owner: Owner = None,
    after: Annotated[
        str | None, typer.Option(metavar="JOB", help="Only those that came after this one.")
    ] = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List the jobs that are allocated or reserved."""
    if pending:
        if include_released or state or after:
            raise InputError("--pending goes without --all, --state and --after.")
        with connect_cluster() as cluster:
            maximum_rows = resolve_row_limit(limit, is_human_readable=not json)
            print_pending_jobs(cluster.pending_jobs(owner=owner), maximum_rows, json)
        return
    requested_states = [
        parse_choice(name, "state", STATES) for names in state or () for name in names.split(",")
    ]
    states = requested_states or (STATES if include_released else ("reserved", "allocated"))
    with connect_cluster() as cluster:

        def fetch_page(cursor: str | None, size: int) -> list[Job]:
            return cluster.jobs(states, owner=owner, after=cursor, limit=size)

        columns = ("id", "state", "owner", "start", "end", "holds")
        if not _print_records(fetch_page, after, limit, json, columns, _build_job_row):
            print_stderr(
                "No jobs."
                if requested_states or include_released
                else "No live jobs. --all lists past ones."
            )


def list_events(
    after: Annotated[
        int, typer.Option(min=0, max=2**62, metavar="ID", help="Only those after this event.")
    ] = 0,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Wait for more. JSON has one on each line.")
    ] = False,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List the changes, in order."""
    with connect_cluster() as cluster:
        if follow:
            for event in islice(_poll_events(cluster.events, after), limit or None):
                if json:
                    print_json(event.to_dict())
                else:
                    print_stdout(
                        "  ".join(format_cell(cell) or "-" for cell in _build_event_row(event))
                    )
        elif not _print_records(
            cluster.events, after, limit, json, _EVENT_COLUMNS, _build_event_row
        ):
            print_stderr("No events.")


def _print_records[Record: (Job, Event)](
    fetch_page: Callable[[Any, int], list[Record]],
    after: object,
    limit: int | None,
    as_json: bool,
    columns: tuple[str, ...],
    build_row: Callable[[Record], tuple[object, ...]],
) -> bool:
    """Print the records after the cursor `after` as a JSON array or as a table.

    Return False if nothing was printed, which happens only for an empty table.
    """
    maximum_rows = resolve_row_limit(limit, is_human_readable=not as_json)
    if as_json:
        separator = b"["
        for page in iter_pages(fetch_page, after, maximum_rows):
            write_stdout_bytes(
                separator + encode_terminal_safe_json([record.to_dict() for record in page])[1:-1]
            )
            separator = b","
        write_stdout_bytes(b"[]\n" if separator == b"[" else b"]\n")
        return True
    rows = [
        build_row(record)
        for page in iter_pages(fetch_page, after, maximum_rows and maximum_rows + 1)
        for record in page
    ]
    if rows:
        print_stdout(*format_table(columns, rows[:maximum_rows]))
    if maximum_rows and rows[maximum_rows:]:
        print_stderr(
            f"There are more. Go on with --after {rows[maximum_rows - 1][0]}, or use --limit 0."
        )
    return bool(rows)


def _poll_events(fetch_page: Callable[[int, int], list[Event]], after: int) -> Iterator[Event]:
    """Yield every event whose id exceeds `after`, polling indefinitely for new ones."""
    while True:
        for event in fetch_page(after, PAGE_SIZE):
            after = event.id
            yield event
        sys.stdout.flush()
        time.sleep(_POLL_INTERVAL_SECONDS)


def _build_job_row(job: Job) -> tuple[object, ...]:
    state = "maintenance" if job.kind == "maintenance" and job.state != "released" else job.state
    end_time = job.end if job.released is None else job.released
    end = None if end_time is None else format_timestamp(end_time)
    return job.id, state, job.owner, format_timestamp(job.start), end, format_hold_totals(job.holds)


def _build_event_row(event: Event) -> tuple[object, ...]:
    details = (
        f"{key}={_format_detail(key, value)}"
        for key, value in (event.details or {}).items()
        if value not in (None, [])
    )
    return (
        event.id,
        format_timestamp(event.time),
        event.kind,
        event.job,
        event.owner,
        " ".join(details),
    )


def _format_detail(key: str, value: object) -> str:
    if key in ("start", "end", "expires") and isinstance(value, int | float):
        return format_timestamp(value).replace(" ", "T")
    return truncate_text(format_cell(value), 80)
