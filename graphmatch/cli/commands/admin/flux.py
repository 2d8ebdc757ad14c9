"""The `flux` commands."""

from pathlib import Path
from typing import Annotated

import typer

from graphmatch.cli.options import Json
from graphmatch.cli.output import print_result
lazy from graphmatch.flux.loader import MODULE_NAME, load_module
lazy from graphmatch.flux.settings import Settings

flux_app = typer.Typer(help="Be the scheduler of a Flux instance.")


@flux_app.command("load")
def load_scheduler(
    backfill: Annotated[
        str,
        typer.Option(
            metavar="KIND", help="fcfs, easy, conservative, bounded, or a reservation count."
        ),
    ] = "easy",
    policy: Annotated[
        str | None, typer.Option(metavar="NAME", help="The policy of jobs that name none.")
    ] = None,
    cluster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The site's graph, in any format.")
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Use this service, not the database.")
    ] = None,
    queue_depth: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Consider only the first N pending jobs."),
    ] = None,
    json: Json = False,
) -> None:
    """Replace the scheduler of the enclosing Flux instance. Its jobs keep running."""
    site_path = str(cluster.absolute()) if cluster else None
    replaced = load_module(Settings(backfill.lower(), policy, site_path, url), queue_depth)
    suffix = f" in place of {', '.join(replaced)}" if replaced else ""
    print_result(
        json, {"module": MODULE_NAME, "replaced": replaced}, f"Loaded {MODULE_NAME}{suffix}."
    )
