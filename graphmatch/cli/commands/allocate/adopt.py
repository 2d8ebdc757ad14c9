"""The `adopt` command, which records a job that another scheduler placed."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from graphmatch.cli.inputs import is_file, read_source
from graphmatch.cli.options import End, JobId, Json, Now, Owner, Start, connect_cluster
from graphmatch.cli.output import print_job
from graphmatch.formats import documents

_PATH_WITH_AMOUNT = re.compile(r"(.+)=([0-9]+(?:\.[0-9]+)?)")


def adopt_job(
    job_id: JobId,
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="HOLD",
            help="Paths, names, hostlists and POOL=AMOUNT; or a file with Flux's R, or with holds.",
        ),
    ],
    start: Start = None,
    end: End = None,
    owner: Owner = None,
    now: Now = None,
    json: Json = False,
) -> None:
    """Record a job that was placed elsewhere."""
    first_argument = arguments[0]
    is_from_file = (
        first_argument == "-"
        or is_file(first_argument)
        or first_argument.lower().endswith((".json", ".yaml", ".yml"))
    )
    holds = (
        _read_holds(first_argument)
        if is_from_file and not arguments[1:]
        else [_parse_hold(argument) for argument in arguments]
    )
    with connect_cluster() as cluster:
        print_job(json, cluster.adopt(job_id, holds, start, end, now, owner=owner))


def _read_holds(argument: str) -> Any:
    """Return the `holds` field of the document in the file `argument`, or else the document."""
    document = documents.parse_document(*read_source(argument)).value
    return document["holds"] if isinstance(document, Mapping) and "holds" in document else document


def _parse_hold(argument: str) -> dict[str, Any]:
    """Parse `PATH` or `PATH=AMOUNT` into a hold document."""
    amount_match = _PATH_WITH_AMOUNT.fullmatch(argument)
    return (
        {"path": amount_match[1], "amount": float(amount_match[2])}
        if amount_match
        else {"path": argument}
    )
