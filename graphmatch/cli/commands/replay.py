"""The `replay` command."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from graphmatch.cli.options import Json, connect_cluster
from graphmatch.cli.output import print_result, show_progress
from graphmatch.cli.signals import interrupt_on_termination
from graphmatch.model.errors import InputError
from graphmatch.writers.tables import format_table
lazy from graphmatch.simulation import replay
lazy from graphmatch.simulation.tables import build_comparison_table


def replay_trace(
    trace: Annotated[
        str | None,
        typer.Argument(metavar="TRACE", help="An SWF file or `sacct --parsable2` output; or gzip."),
    ] = None,
    history: Annotated[
        bool, typer.Option("--history", help="Replay the cluster's own released jobs.")
    ] = False,
    cluster: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A cluster's file, `loaded` or the trace's `header`."),
    ] = None,
    backfill: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND", help="fcfs, easy (default), conservative, bounded, or a depth."
        ),
    ] = None,
    policy: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The placement policy of every job.")
    ] = None,
    quota: Annotated[
        list[str] | None,
        typer.Option(metavar="USERS:LIMITS", help="`ada,bob:gpu=16`, `*:gpu=8`, none or stored."),
    ] = None,
    feedback: Annotated[
        bool, typer.Option("--feedback", help="Users submit a job after their earlier ones end.")
    ] = False,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Of sacct's dates. Default: the local one.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.html and jobs.csv here.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each run as a backup to `import`.")
    ] = None,
    json: Json = False,
) -> None:
    """Run a recorded workload in simulated time. Your cluster is never changed.

    Repeat `--cluster`, `--backfill`, `--policy` or `--quota` to compare every combination.
    """
    if history == (trace is not None):
        raise InputError("give either a trace file or --history.")
    if output:
        output.mkdir(parents=True, exist_ok=True)  # fails now, not after a long replay
    with interrupt_on_termination(), ExitStack() as stack:
        result = replay(
            stack.enter_context(connect_cluster()) if trace is None else trace,
            cluster=cluster,
            backfill=[int(kind) if kind.isdecimal() else kind.lower() for kind in backfill or ()],
            policy=policy,
            quota=quota,
            feedback=feedback,
            timezone=timezone,
            save=save,
            progress=stack.enter_context(show_progress("Replaying")),
        )
    columns, *rows = build_comparison_table(result.runs)
    lines = [*format_table([result.title, *columns[1:]], rows), "", *result.notes]
    if output:
        result.write_files(output)
        lines.append(f"Wrote {output / 'report.html'} and {output / 'jobs.csv'}.")
    print_result(json, result.to_dict(), *lines)
