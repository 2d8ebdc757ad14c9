"""The `show` command: a job or the whole cluster, as text or in another program's format."""

from typing import Annotated

import typer

from graphmatch.cli.options import Json, connect_cluster, parse_choice
from graphmatch.cli.output import print_json, print_result, print_warnings, write_stdout_bytes
from graphmatch.cli.pending import summarize_pending_job
from graphmatch.model.errors import InputError, UnknownJob
from graphmatch.writers.bindings import list_binding_warnings
from graphmatch.writers.formats import FORMATS, JSON_FORMATS, write_cluster
from graphmatch.writers.tables import format_table
lazy from graphmatch.api import Cluster
lazy from graphmatch.cli.display import draw_job


def show_job_or_cluster(
    job_id: Annotated[
        str | None, typer.Argument(metavar="JOB", help="Without it, the whole cluster.")
    ] = None,
    output_format: Annotated[
        str | None, typer.Option("--format", metavar="NAME", help=f"{', '.join(FORMATS)}.")
    ] = None,
    json: Json = False,
) -> None:
    """Draw a job or summarize the cluster, or write either in another format."""
    output_format = output_format and parse_choice(output_format, "format", [*FORMATS, "json"])
    if output_format == "json":
        output_format, json = None, True
    if job_id is None and output_format not in (None, "jgf"):
        raise InputError(
            f"the whole cluster can be written only as jgf. For {output_format}, name a job."
        )
    with connect_cluster() as cluster:
        if job_id is None:
            _show_cluster(cluster, output_format, json)
            return
        try:
            job = cluster.job(job_id)
        except UnknownJob:
            if output_format or not (pending_jobs := cluster.pending_jobs(job_id)):
                raise
            print_result(json, pending_jobs[0].to_dict(), *summarize_pending_job(pending_jobs[0]))
            return
        if output_format:
            inventory, tasks = cluster.inventory(job), cluster.tasks(job)
            text = FORMATS[output_format](job, inventory, tasks)
            if output_format == "bindings":
                print_warnings(list_binding_warnings(inventory, tasks))
            if json and output_format not in JSON_FORMATS:
                print_json({"format": output_format, "text": text})
            else:
                write_stdout_bytes(text.encode())
        elif json:
            print_json(job.to_dict())
        else:
            draw_job(cluster, job)


def _show_cluster(cluster: Cluster, output_format: str | None, as_json: bool) -> None:
    if output_format:
        write_stdout_bytes(write_cluster(cluster.inventory()).encode())
    else:
        rows = cluster.query("inventory")
        print_result(
            as_json, rows, *format_table(rows.columns, (list(row.values()) for row in rows))
        )
