"""The `status` and `maintain` commands, which take resources out of service."""

from typing import Annotated

import typer

from graphmatch.cli.options import (
    End,
    Json,
    NewJobId,
    Now,
    Owner,
    Resources,
    Start,
    connect_cluster,
    parse_choice,
)
from graphmatch.cli.output import print_result
from graphmatch.model.errors import InputError, format_name_list
from graphmatch.model.resources import STATUSES
from graphmatch.writers.summaries import compress_paths, summarize_job
from graphmatch.writers.text import format_count


def set_status(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="RESOURCE|STATUS",
            help="Paths, names, hostlists or a link pattern; then up, down or drained.",
        ),
    ],
    now: Now = None,
    json: Json = False,
) -> None:
    """Set resources up, down or drained, and list the affected jobs."""
    if len(arguments) < 2:
        raise InputError("name resources and then a status, as in `graphmatch status node3 down`.")
    is_status_first = arguments[0].lower() in STATUSES and arguments[-1].lower() not in STATUSES
    *targets, status_name = [*arguments[1:], arguments[0]] if is_status_first else arguments
    new_status = parse_choice(status_name, "status", STATUSES)
    with connect_cluster() as cluster:
        change = cluster.set_status(targets, new_status, now=now)
    lines = [f"Set {format_count(len(change.resources), 'resource')} {new_status}"]
    lines += [f"  {line}" for line in compress_paths(change.resources)]
    for label, job_ids in (
        ("Jobs hit", change.hit),
        ("Reservations moved", change.moved),
        ("Reservations that cannot be moved", change.stuck),
    ):
        lines += [f"{label}: {format_name_list(job_ids)}"] if job_ids else []
    print_result(json, {"status": new_status} | change._asdict(), *lines)


def schedule_maintenance(
    resources: Resources,
    start: Start = None,
    end: End = None,
    duration: Annotated[
        str | None, typer.Option("--duration", metavar="DURATION", help="An alternative to --end.")
    ] = None,
    job_id: NewJobId = None,
    owner: Owner = None,
    now: Now = None,
    json: Json = False,
) -> None:
    """Keep new jobs off resources for a time. `release` ends it early."""
    with connect_cluster() as cluster:
        window, collisions = cluster.maintain(
            resources, start, end, duration=duration, job_id=job_id, owner=owner, now=now
        )
    document = {"window": window.to_dict(), "collisions": collisions}
    print_result(
        json,
        document,
        *summarize_job(window),
        f"Collides with: {format_name_list(collisions) or 'no job'}",
    )
