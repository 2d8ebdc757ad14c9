"""Draws jobs and explanations. Import this module lazily, because it imports Rich."""

from dataclasses import replace
from itertools import islice

from rich.text import Text
lazy from rich.syntax import Syntax

from graphmatch.cli.console import create_console
from graphmatch.cli.output import print_stdout, print_warnings
from graphmatch.model.jobs import Hold, Job
from graphmatch.model.resources import NODE_TYPES, get_parent_path
from graphmatch.writers.pictures import MAX_NODES, picture, render_legend
from graphmatch.writers.routes import draw_routes
from graphmatch.writers.summaries import summarize_job
from graphmatch.writers.text import escape_unprintable, truncate_lines
lazy from graphmatch.api import Cluster
lazy from graphmatch.operations.explain import Explanation

_MAX_CONTAINERS = 8 * MAX_NODES  # enough to fill a picture even if nodes have several sockets
_MAX_TASKS_AND_RESOURCES = 20_000
_MAX_TREE_LINES = 200


def draw_job(cluster: Cluster, job: Job, state: str | None = None) -> None:
    """Print the summary and picture of `job`. `state` overrides the state in the summary.

    Only the nodes that fit in the picture are fetched, which bounds the cost for a large job.
    """
    print_stdout(*summarize_job(job, state), *draw_routes(job))
    inventory = cluster.inventory(replace(job, holds=_sample_holds(job)))
    visible_paths = {resource.path for resource in inventory.resources}
    slots = [slot for slot in job.slots if not visible_paths.isdisjoint(slot.resources)]
    is_small = (
        sum(len(slot.resources) + len(slot.tasks) for slot in slots) <= _MAX_TASKS_AND_RESOURCES
    )
    tasks = cluster.tasks(replace(job, slots=slots)) if is_small else []
    if job_picture := picture(job, inventory, tasks):
        create_console().print(
            Text("\n").join([Text(), job_picture, Text(), render_legend(job_picture.plain)]),
            soft_wrap=True,
        )


def draw_explanation(cluster: Cluster, explanation: Explanation, show_cypher: bool) -> None:
    _print_heading("Request")
    print_stdout(*truncate_lines(explanation.tree.split("\n"), _MAX_TREE_LINES), "")
    if show_cypher:
        _print_heading("Cypher")
        draw_cypher(explanation.cypher + ";\n")
    _print_heading("Result")
    draw_outcome(cluster, explanation)


def draw_outcome(cluster: Cluster, explanation: Explanation) -> None:
    """Draw the job that `explanation` would allocate, or print its refusal."""
    if job := explanation.job:
        print_warnings(job.warnings)
        draw_job(cluster, replace(job, id="It"), f"would be {job.state}")
    else:
        print_stdout(str(explanation.refusal))


def draw_cypher(text: str) -> None:
    """Print the Cypher `text`, with syntax highlighting on a terminal."""
    console = create_console()
    if not console.is_terminal:
        print_stdout(text)
        return
    printable_text = "\n".join(map(escape_unprintable, text.split("\n")))
    console.print(
        Syntax("", "cypher", theme="ansi_dark").highlight(printable_text), soft_wrap=True, end=""
    )


def _sample_holds(job: Job) -> list[Hold]:
    """Return the first holds of `job` in each of its first `_MAX_CONTAINERS` containers.

    A sample is sufficient, because `Cluster.inventory` returns the whole node of each hold.
    """
    holds_by_container: dict[str, list[Hold]] = {}
    for hold in job.holds:
        container_path = hold.path if hold.type in NODE_TYPES else get_parent_path(hold.path)
        holds_by_container.setdefault(container_path, []).append(hold)
    return [
        hold
        for holds in islice(holds_by_container.values(), _MAX_CONTAINERS)
        for hold in holds[:MAX_NODES]
    ]


def _print_heading(title: str) -> None:
    create_console().print(title, style="bold cyan")
