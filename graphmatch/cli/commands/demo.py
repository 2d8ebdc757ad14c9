"""The `demo` command, which matches the link model's ten examples on a temporary server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
lazy import shlex

lazy from rich.console import Group, RenderableType
lazy from rich.panel import Panel
lazy from rich.table import Column, Table
lazy from rich.text import Text

import graphmatch
from graphmatch.cli.options import Json
from graphmatch.cli.output import print_json
from graphmatch.cli.signals import ignore_termination, interrupt_on_termination
from graphmatch.config import DATA_DIRECTORY
lazy from graphmatch.api import Cluster
lazy from graphmatch.cli.console import create_console
lazy from graphmatch.embedded.watchdog import watch_server
lazy from graphmatch.writers.pictures import picture, render_legend
lazy from graphmatch.writers.summaries import format_hold_totals
lazy from graphmatch.writers.text import format_count

CLUSTER_FILE = DATA_DIRECTORY / "fixtures" / "clusters" / "small.yaml"
_REQUEST_WIDTH = 34


def run_demo(json: Json = False) -> None:
    """Match ten example requests on a small cluster, and draw what each gets.

    It uses a temporary database of its own, and never touches yours.
    """
    if not json:
        _print_introduction()
    with _create_temporary_home() as home, graphmatch.connect(home=home) as cluster:
        run_examples(cluster, json)


def run_examples(cluster: Cluster, as_json: bool) -> None:
    """Load the demo inventory into `cluster`, then allocate, release and print each example."""
    cluster.load(CLUSTER_FILE)
    inventory, console, results = cluster.inventory(), create_console(), []
    for path in list_example_files():
        job = cluster.allocate(path)
        tasks = cluster.tasks(job)
        cluster.release(job)
        results.append({"example": path.stem, "job": job.to_dict()})
        if not as_json:
            summary = f"{format_count(len(tasks), 'task')}: {format_hold_totals(job.holds)}"
            console.print(
                _build_example_panel(path, picture(job, inventory, tasks), summary, console.width),
                "",
            )
    if as_json:
        print_json(results)
    else:
        _print_next_steps()


def list_example_files() -> list[Path]:
    return sorted(
        (DATA_DIRECTORY / "fixtures" / "jobs").glob("[0-9]*.yaml"), key=lambda path: path.stem
    )


@contextmanager
def _create_temporary_home() -> Iterator[Path]:
    """Yield a temporary home directory. On exit, stop its server and delete it.

    Termination signals raise KeyboardInterrupt inside the block, and are ignored during cleanup.
    """
    with (
        interrupt_on_termination(),
        TemporaryDirectory(prefix="graphmatch-demo-") as directory,
        watch_server(Path(directory)),
    ):
        try:
            yield Path(directory)
        finally:
            ignore_termination()


def _print_introduction() -> None:
    console = create_console()
    console.print(Text.assemble(("graphmatch", "bold"), " matches jobs to resources in a graph."))
    console.print(
        "\nHere are ten requests, the eighth in three spellings. Each runs on an idle cluster "
        "of 8 nodes. A node has 2 sockets, and a socket has 8 cores and a GPU.\n",
        width=min(console.width, 88),
    )
    console.print(render_legend())
    console.print("\nStarting a temporary Neo4j, which takes a few seconds…\n", style="dim")


def _build_example_panel(path: Path, job_picture: Text, summary: str, width: int) -> RenderableType:
    """Return a panel of the request in `path` and `job_picture`, side by side if `width` allows."""
    comment, _, text = path.read_text(encoding="utf-8").partition("\n")
    text = re.sub(r" *(#.*)?$", "", text.rstrip(), flags=re.MULTILINE)
    request = Text(text)
    # A regex highlights the keys, because a YAML lexer would mark `*` as an error.
    request.highlight_regex(r"[\w-]+:(?=\s)", "cyan")
    width = min(width, 90)
    request_width = max(_REQUEST_WIDTH, *map(len, text.split("\n")))
    picture_width = max(map(len, job_picture.plain.split("\n")))
    body: RenderableType = Group(request, "", job_picture)
    if request_width + picture_width + 6 <= width:
        body = grid = Table.grid(Column(width=request_width + 2), Column())
        grid.add_row(request, job_picture)
    return Panel(
        Group(Text(comment.removeprefix("# "), "italic"), "", body),
        title=Text.assemble(
            (f"Example {int(path.stem[:2])}", "bold cyan"), (f" {path.name}", "dim default")
        ),
        subtitle=Text(summary, "bold green"),
        title_align="left",
        subtitle_align="right",
        border_style="blue",
        width=width,
    )


def _print_next_steps() -> None:
    console = create_console()
    console.print("The demo's database is being removed. To go on with one that lasts:\n")
    for command in (
        f"load {shlex.quote(str(CLUSTER_FILE))}",
        "allocate -N2 --gpus-per-node 1 -t 1h",
        "show j1",
        "tutorial",
    ):
        console.print(f"  graphmatch {command}", style="bold", soft_wrap=True)
