"""The `check`, `prune`, `export` and `import` commands."""

import sys
from typing import Annotated

import typer

from graphmatch.cli.options import Json, Now, connect_cluster
from graphmatch.cli.output import EXIT_REFUSED, print_result, print_stderr, show_progress
from graphmatch.model.errors import format_name_list
from graphmatch.writers.text import (
    escape_unprintable,
    format_count,
    truncate_lines,
)
lazy from graphmatch.operations.backup import BackupReport


def audit_graph(json: Json = False) -> None:
    """Audit the stored graph. If anything is wrong, the exit status is 1."""
    with connect_cluster() as cluster, show_progress("Checking"):
        violations = cluster.check()
    lines = truncate_lines(
        [escape_unprintable(f"{violation.kind}: {violation}") for violation in violations], 200
    )
    summary = (
        f"Found {format_count(len(violations), 'violation')}." if violations else "No violations."
    )
    print_result(json, [violation.to_dict() for violation in violations], *lines, summary)
    if violations:
        raise typer.Exit(EXIT_REFUSED)


def prune_history(
    older_than: Annotated[str, typer.Argument(metavar="AGE", help="Such as 90d.")],
    now: Now = None,
    json: Json = False,
) -> None:
    """Remove the history that is older than this, and nothing live."""
    with connect_cluster() as cluster, show_progress("Pruning"):
        report = cluster.prune(older_than, now=now)
    counts = _format_counts(
        job=report.jobs, hold=report.holds, event=report.events, resource=report.resources
    )
    subscribers = format_name_list(report.waiting_for)
    retention_notice = f"Older events are kept until they are acknowledged by: {subscribers}."
    print_result(
        json, report.to_dict(), f"Removed {counts}.", *[retention_notice] * bool(report.waiting_for)
    )


def export_backup(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Where to write it; or `-`.")],
    json: Json = False,
) -> None:
    """Write a backup of the whole state, jobs and history included."""
    with connect_cluster() as cluster:
        if file == "-":
            print_stderr(
                f"Exported {_format_backup_contents(cluster.export_backup(sys.stdout.buffer))}."
            )
            return
        with show_progress("Exporting"):
            report = cluster.export_backup(file)
    print_result(json, report.to_dict(), f"Exported {_format_backup_contents(report)} to {file}.")


def import_backup(
    file: Annotated[str, typer.Argument(metavar="FILE", help="What `export` wrote; or `-`.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Remove the cluster that is there now.")
    ] = False,
    json: Json = False,
) -> None:
    """Restore a backup."""
    with connect_cluster() as cluster, show_progress("Importing"):
        report = cluster.import_backup(sys.stdin.buffer if file == "-" else file, replace=replace)
    print_result(json, report.to_dict(), f"Imported {_format_backup_contents(report)}.")


def _format_backup_contents(report: BackupReport) -> str:
    return _format_counts(
        resource=report.resources, link=report.edges, job=report.jobs, event=report.events
    )


def _format_counts(**counts: int) -> str:
    """Format `job=1, event=2` as "1 job, 2 events"."""
    return ", ".join(format_count(count, noun) for noun, count in counts.items())
