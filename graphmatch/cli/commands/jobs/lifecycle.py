"""The commands that modify or release a job. Each prints the updated job."""

import re
from typing import Annotated

import typer

from graphmatch.cli.inputs import resolve_single_request
from graphmatch.cli.options import JobId, Json, Now, Resources, connect_cluster
from graphmatch.cli.output import print_job, print_json, print_stdout


def start_job(job_id: JobId, now: Now = None, json: Json = False) -> None:
    """Turn a reservation into an allocation."""
    with connect_cluster() as cluster:
        print_job(json, cluster.start(job_id, now=now))


def extend_job(
    job_id: JobId,
    duration: Annotated[str, typer.Argument(metavar="DURATION", help="Such as 90m or 1:30:00.")],
    now: Now = None,
    json: Json = False,
) -> None:
    """Move a job's end later, or with a negative duration earlier."""
    with connect_cluster() as cluster:
        print_job(json, cluster.extend(job_id, duration, now=now))


def set_job_end(
    job_id: JobId,
    end: Annotated[
        str, typer.Argument(metavar="TIME", help="Such as +2h or 2030-01-31T14:00; inf for none.")
    ],
    force: Annotated[
        bool, typer.Option("--force", help="Move the reservations that are in the way.")
    ] = False,
    now: Now = None,
    json: Json = False,
) -> None:
    """Set or remove a job's end."""
    with connect_cluster() as cluster:
        print_job(json, cluster.set_end(job_id, end, force=force, now=now))


def renew_lease(job_id: JobId, now: Now = None, json: Json = False) -> None:
    """Renew a job's lease."""
    with connect_cluster() as cluster:
        print_job(json, cluster.renew(job_id, now=now))


def grow_job(
    context: typer.Context,
    job_id: JobId,
    arguments: Annotated[
        list[str],
        typer.Argument(metavar="MORE", help="A request, or a number to add to the job's count."),
    ],
    now: Now = None,
    json: Json = False,
) -> None:
    """Add resources to a job."""
    is_number = re.fullmatch(r"[-+]?[0-9]{1,18}", " ".join(arguments))
    addition = int(arguments[0]) if is_number else resolve_single_request(arguments, context)
    with connect_cluster() as cluster:
        print_job(json, cluster.grow(job_id, addition, now=now))


def shrink_job(
    job_id: JobId,
    resources: Resources,
    final: Annotated[
        bool, typer.Option("--final", help="The job is ending, so ignore its minimum size.")
    ] = False,
    now: Now = None,
    json: Json = False,
) -> None:
    """Release some of a job's resources."""
    with connect_cluster() as cluster:
        print_job(json, cluster.shrink(job_id, resources, final=final, now=now))


def replace_resource(
    job_id: JobId,
    resource: Annotated[str, typer.Argument(metavar="RESOURCE", help="A path or a name.")],
    now: Now = None,
    json: Json = False,
) -> None:
    """Swap a job's resource for a spare, or for a free one."""
    with connect_cluster() as cluster:
        print_job(json, cluster.replace(job_id, resource, now=now))


def release_jobs(
    job_ids: Annotated[list[str], typer.Argument(metavar="JOB", help="The jobs' ids.")],
    now: Now = None,
    json: Json = False,
) -> None:
    """Release jobs, and those nested in them. It is safe to repeat."""
    with connect_cluster() as cluster:
        released_jobs = cluster.release_many(job_ids, now=now)
    if json:
        print_json(
            [job.to_dict() for job in released_jobs] if job_ids[1:] else released_jobs[0].to_dict()
        )
    else:
        print_stdout(*(f"{job.id} released" for job in released_jobs))
