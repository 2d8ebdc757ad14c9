"""The `load`, `sync` and `reset` commands."""

import functools
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from graphmatch.cli.inputs import STDIN_NAME, read_stdin
from graphmatch.cli.options import DryRun, Json, Now, connect_cluster
from graphmatch.cli.output import (
    EXIT_REFUSED,
    print_json,
    print_result,
    print_stdout,
    print_warnings,
    show_progress,
)
from graphmatch.formats.documents import decode_text
from graphmatch.model.errors import InputError, format_name_list
from graphmatch.model.resources import get_parent_path
from graphmatch.writers.summaries import compress_paths
from graphmatch.writers.tables import format_table
from graphmatch.writers.text import format_count, truncate_lines
lazy from graphmatch.embedded import Server
lazy from graphmatch.operations.load import LoadReport
lazy from graphmatch.operations.sync import SyncReport
lazy from graphmatch.readers.dispatch import decode_cluster

_DRY_RUN_NOTICE = "This was a dry run: nothing was changed."


def load_cluster(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="YAML, JGF, GRUG, R, hwloc XML or Slurm's; or `-`."),
    ],
    hosts: Annotated[
        str | None, typer.Option(metavar="HOSTLIST", help="Repeat an hwloc machine over these.")
    ] = None,
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Add it to the loaded cluster, and keep it there.")
    ] = False,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Load a cluster. Loading again applies the difference."""
    name, text = (STDIN_NAME, read_stdin(decode_cluster)) if file == "-" else (file, None)
    overlay_name = Path(name).stem if overlay else None
    with connect_cluster() as cluster, show_progress("Loading") as progress:
        report = cluster.load(
            name, text=text, hosts=hosts, overlay=overlay_name, dry_run=dry_run, progress=progress
        )
    if json:
        print_json(report.to_dict())
        return
    print_warnings(report.warnings)
    resource_count = sum(report.counts.values())
    if dry_run or report.removed or len(report.added) < resource_count:
        print_stdout(*(_format_load_changes(report) or ["No resource or link differs."]), "")
    print_stdout(*truncate_lines(format_table(("type", "count"), report.counts.items()), 50), "")
    print_stdout(
        _DRY_RUN_NOTICE if dry_run else f"Loaded {format_count(resource_count, 'resource')}."
    )


def sync_cluster(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Saved output of scontrol, squeue or sacct; or `-`."),
    ],
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The files' time zone, such as Europe/Rome.")
    ] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Keep the jobs and reservations that are not listed.")
    ] = False,
    dry_run: DryRun = False,
    now: Now = None,
    json: Json = False,
) -> None:
    """Synchronize the graph with a running Slurm site, or add its past jobs."""
    decode = functools.partial(decode_text, errors="replace")
    sources = [(read_stdin(decode), STDIN_NAME) if file == "-" else Path(file) for file in files]
    with connect_cluster() as cluster, show_progress("Syncing"):
        report = cluster.sync(sources, timezone=timezone, partial=partial, dry_run=dry_run, now=now)
    if json:
        print_json(report.to_dict())
        return
    print_warnings(truncate_lines(report.warnings, 20))
    print_stdout(
        *(_format_sync_changes(report) or ["The graph is in step already."]),
        *[_DRY_RUN_NOTICE] * dry_run,
    )


def reset_cluster(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    json: Json = False,
) -> None:
    """Remove the cluster, its jobs and their history."""
    if not yes and not _confirm_reset():
        print_result(json, {"reset": False}, "Nothing was removed.")
        raise typer.Exit(EXIT_REFUSED)
    with connect_cluster() as cluster, show_progress("Removing"):
        cluster.reset()
    print_result(json, {"reset": True}, "Removed the cluster and its jobs.")


def _confirm_reset() -> bool:
    """Prompt for confirmation. Raise InputError if standard input is not a terminal."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError("there is no terminal for confirmation. To remove everything, add --yes.")
    database_location = os.environ.get("NEO4J_URI") or Server().home
    return typer.confirm(f"Remove the cluster and all its jobs from {database_location}?", err=True)


def _format_load_changes(report: LoadReport) -> list[str]:
    lines = []
    for sign, verb, paths in (
        ("+", "added", report.added),
        ("-", "removed", report.removed),
        ("~", "changed", report.changed),
    ):
        if paths:
            # Omit resources that were added or removed together with their container.
            path_set = set(paths)
            root_paths = (
                paths
                if sign == "~"
                else (path for path in paths if get_parent_path(path) not in path_set)
            )
            lines += [f"{format_count(len(paths), 'resource')} {verb}"]
            lines += [f"  {sign} {line}" for line in compress_paths(root_paths)]
    edge_counts = (("added", report.edges_added), ("removed", report.edges_removed))
    return lines + [f"{format_count(count, 'link')} {verb}" for verb, count in edge_counts if count]


def _format_sync_changes(report: SyncReport) -> list[str]:
    lines = _format_load_changes(report.load) if report.load else []
    for status in dict.fromkeys(report.statuses.values()):
        paths = [path for path, new_status in report.statuses.items() if new_status == status]
        lines += [f"{format_count(len(paths), 'resource')} set {status}"]
        lines += [f"  {line}" for line in compress_paths(paths)]
    for noun, verb, ids in (
        ("job", "adopted", report.adopted),
        ("job", "changed", report.changed),
        ("job", "released", report.released),
        ("past job", "recorded", report.recorded),
        ("pending job", "new or changed", report.pending),
        ("pending job", "gone from the queue", report.pending_removed),
        ("window", "added", report.windows_added),
        ("window", "changed", report.windows_changed),
        ("window", "released", report.windows_released),
    ):
        lines += [f"{format_count(len(ids), noun)} {verb}: {format_name_list(ids)}"] if ids else []
    return lines + truncate_lines(
        [f"Skipped {skipped.id}: {skipped.reason}" for skipped in report.skipped], 20
    )
