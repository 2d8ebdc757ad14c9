"""The commands that match requests: `allocate`, `reserve` and `explain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from graphmatch.cli.inputs import (
    OptionalRequestArguments,
    RequestArguments,
    is_possible_file_name,
    resolve_requests,
    resolve_single_request,
)
from graphmatch.cli.options import DryRun, Json, NewJobId, Now, Owner, Start, connect_cluster
from graphmatch.cli.output import (
    EXIT_REFUSED,
    build_error_document,
    get_exit_status,
    print_job,
    print_json,
    print_result,
    print_stderr,
    print_stdout,
    print_warnings,
)
from graphmatch.cli.pending import summarize_pending_job
from graphmatch.model.errors import GraphmatchError, InputError
from graphmatch.model.jobs import Job
from graphmatch.model.refusals import NoMatch
from graphmatch.writers.text import truncate_text
lazy from graphmatch.cli.display import draw_explanation

Policy = Annotated[
    str | None, typer.Option(metavar="NAME", help="The match policy, such as pack, spread or near.")
]
Within = Annotated[
    str | None, typer.Option(metavar="JOB", help="Match inside what this job holds.")
]
Lease = Annotated[
    str | None, typer.Option(metavar="DURATION", help="Release it unless it is renewed this often.")
]
Parsable = Annotated[bool, typer.Option("--parsable", help="Print only the job's id.")]

_MAX_EXPLAINED_REFUSALS = 10  # computing each shortfall scans the whole cluster


def allocate_jobs(
    context: typer.Context,
    arguments: RequestArguments,
    job_id: NewJobId = None,
    owner: Owner = None,
    policy: Policy = None,
    within: Within = None,
    lease: Lease = None,
    dry_run: DryRun = False,
    parsable: Parsable = False,
    now: Now = None,
    json: Json = False,
) -> None:
    """Start a job now, or say why not.

    Several requests are one batch. If any is refused, the exit status is 1.
    """
    _submit_requests(**locals())


def reserve_jobs(
    context: typer.Context,
    arguments: RequestArguments,
    start: Start = None,
    job_id: NewJobId = None,
    owner: Owner = None,
    policy: Policy = None,
    within: Within = None,
    lease: Lease = None,
    dry_run: DryRun = False,
    parsable: Parsable = False,
    now: Now = None,
    json: Json = False,
) -> None:
    """Reserve resources from a given start time, or from the earliest possible one."""
    _submit_requests(**locals(), reserve=True)


def explain_request(
    context: typer.Context,
    arguments: OptionalRequestArguments = None,
    job: Annotated[
        str | None, typer.Option("--job", metavar="ID", help="Why this Slurm job is pending.")
    ] = None,
    start: Start = None,
    policy: Policy = None,
    within: Within = None,
    cypher: Annotated[bool, typer.Option(help="Whether to show the Cypher.")] = True,
    now: Now = None,
    json: Json = False,
) -> None:
    """Show a request's tree, its Cypher, and what it would get or lack.

    It allocates nothing. If the request would be refused, the exit status is 1.
    """
    if job is not None:
        if arguments or start or policy or within:
            raise InputError("--job goes without a request, --start, --policy and --within.")
        _explain_pending_job(job, now, json)
        return
    if not arguments:
        raise InputError("give a request, or --job with the id of a pending Slurm job.")
    request = resolve_single_request(arguments, context)
    with connect_cluster() as cluster:
        explanation = cluster.explain(
            request, policy=policy, within=within, start=start, reserve=start is not None, now=now
        )
        if json:
            print_json(explanation.to_dict())
        else:
            draw_explanation(cluster, explanation, cypher)
    if explanation.refusal:
        _print_missing_file_hint(request, explanation.refusal)
        raise typer.Exit(EXIT_REFUSED)


def _explain_pending_job(job_id: str, now: float | None, as_json: bool) -> None:
    with connect_cluster() as cluster:
        result = cluster.explain_pending(job_id, now=now)
        lines = [*summarize_pending_job(result.pending), "", *result.summary.split("\n")]
        print_result(as_json, as_json and result.to_dict(), *lines)


def _submit_requests(
    context: typer.Context,
    arguments: RequestArguments,
    job_id: str | None,
    parsable: bool,
    json: bool,
    **options: Any,
) -> None:
    """Submit `arguments` as one batch with the `options` of `allocate_many`; print each result.

    If any request fails, exit with the highest exit status among the failures.
    """
    requests = resolve_requests(arguments, context)
    if job_id is not None and requests[1:]:
        raise InputError("--id names one job, but there are several requests.")
    with connect_cluster() as cluster:
        results = cluster.allocate_many(requests, job_ids=[job_id] * len(requests), **options)
        failed_indexes = [
            index for index, result in enumerate(results) if not isinstance(result, Job)
        ]
        unexplained_indexes = set(failed_indexes[_MAX_EXPLAINED_REFUSALS:])
        if json:
            documents = [
                _build_result_document(result, index not in unexplained_indexes)
                for index, result in enumerate(results)
            ]
            print_json(documents if requests[1:] else documents[0])
        for index, (request, result) in enumerate(
            () if json else zip(requests, results, strict=True)
        ):
            if isinstance(result, Job):
                _print_granted_job(result, parsable, options["dry_run"])
                continue
            prefix = f"{truncate_text(str(request), 80)}: " if requests[1:] else ""
            if not isinstance(result, NoMatch):
                print_stderr(f"{prefix}{result}")
                continue
            print_stderr(
                prefix
                + (f"Refused: {result.reason}." if index in unexplained_indexes else str(result))
            )
            _print_missing_file_hint(request, result)
    if failed_indexes:
        raise typer.Exit(
            max(get_exit_status(result) for result in results if not isinstance(result, Job))
        )


def _build_result_document(
    result: Job | GraphmatchError, include_shortfall: bool
) -> dict[str, Any]:
    if isinstance(result, Job):
        return result.to_dict()
    if include_shortfall or not isinstance(result, NoMatch):
        return build_error_document(result)
    return {"code": result.code} | result.to_dict(why=False)


def _print_granted_job(job: Job, parsable: bool, dry_run: bool) -> None:
    print_warnings(job.warnings)
    if parsable:
        print_stdout(job.id)
    else:
        print_job(False, job, f"would be {job.state}" if dry_run else None)


def _print_missing_file_hint(request: Path | str, refusal: NoMatch) -> None:
    """Print a hint if `request` is impossible and may be a mistyped file name."""
    if refusal.reason == "impossible" and is_possible_file_name(request):
        print_stderr(
            f'  There is no file "{truncate_text(str(request), 80)}", so it was read as a request.'
        )
