"""The options and arguments that several commands share, and the database connection."""

import importlib
import os
import sys
from collections.abc import Collection
from typing import Annotated

import typer

import graphmatch
from graphmatch.cli.output import print_stderr
from graphmatch.model.errors import InputError
lazy from graphmatch.api import Cluster
lazy from graphmatch.embedded import Server
lazy from graphmatch.formats.documents import format_unknown_word
lazy from graphmatch.formats.times import parse_timestamp
lazy from graphmatch.operations.transactions import get_wall_clock_time

_DEFAULT_ROW_LIMIT = 200


def _parse_now(text: str) -> float:
    return parse_timestamp(text, get_wall_clock_time())


Json = Annotated[bool, typer.Option("--json", help="Print JSON, also for an error.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the result, but change nothing.")]
Now = Annotated[
    float | None,
    typer.Option(parser=_parse_now, metavar="TIME", help="The current time, for a simulation."),
]
JobId = Annotated[str, typer.Argument(metavar="JOB", help="The job's id.")]
NewJobId = Annotated[
    str | None,
    typer.Option("--id", metavar="ID", help="The job's id. It makes a retry idempotent."),
]
Owner = Annotated[str | None, typer.Option(metavar="NAME", help="The job's owner.")]
Start = Annotated[
    str | None, typer.Option(metavar="TIME", help="Such as +2h, or 2030-01-31T14:00.")
]
End = Annotated[str | None, typer.Option(metavar="TIME", help="Such as +3h. Default: no end.")]
Limit = Annotated[
    int | None,
    typer.Option(min=0, max=10**9, metavar="N", help="Maximum rows; 0 for all. Tables: 200."),
]
Resources = Annotated[
    list[str], typer.Argument(metavar="RESOURCE", help="Paths, names, hostlists or link patterns.")
]


def resolve_row_limit(limit: int | None, is_human_readable: bool) -> int | None:
    """Return the maximum row count for the `--limit` value `limit`, or None for no limit.

    A `limit` of 0 means all rows. Only human-readable output has a default limit.
    """
    return _DEFAULT_ROW_LIMIT if limit is None and is_human_readable else limit or None


def parse_choice(value: str, value_name: str, choices: Collection[str]) -> str:
    """Return `value` in lower case. Raise InputError naming `value_name` if not in `choices`."""
    if value.lower() not in choices:
        raise InputError(format_unknown_word(value_name, value, choices))
    return value.lower()


def connect_cluster() -> Cluster:
    """Connect to the database. On a terminal, print a notice if the embedded server must start."""
    if sys.stderr.isatty() and not os.environ.get("NEO4J_URI") and Server().get_pid() is None:
        print_stderr("Starting Neo4j. It runs until `graphmatch db stop`.")
    _import_driver_without_extras()
    return graphmatch.connect()


def _import_driver_without_extras() -> None:
    """Import the Neo4j driver, but not the array libraries that it loads if they are installed.

    No command passes their types to it, and pandas alone would add a second to every start.
    """
    hidden_modules = {"numpy", "pandas", "pyarrow"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden_modules))  # type: ignore[arg-type]
    try:
        importlib.import_module("graphmatch.store.database")
    finally:
        for name in hidden_modules:
            del sys.modules[name]
