"""Prints the jobs that wait in Slurm's queue."""

from collections.abc import Sequence

from graphmatch.cli.output import print_json, print_stderr, print_stdout
from graphmatch.model.pending import PendingJob
from graphmatch.model.refusals import format_timestamp
from graphmatch.writers.tables import format_table
from graphmatch.writers.text import escape_unprintable, truncate_text

_COLUMNS = ("id", "owner", "account", "partition", "submitted", "reason")


def print_pending_jobs(jobs: Sequence[PendingJob], maximum_rows: int | None, as_json: bool) -> None:
    visible_jobs = jobs[:maximum_rows]
    if as_json:
        print_json([job.to_dict() for job in visible_jobs])
    elif jobs:
        rows = (
            (j.alias or j.id, j.owner, j.account, j.partition, j.submitted, j.reason)
            for j in visible_jobs
        )
        print_stdout(*format_table(_COLUMNS, rows))
        if len(jobs) > len(visible_jobs):
            print_stderr(f"These are the first {len(visible_jobs):,}. For all, use --limit 0.")
    else:
        print_stderr("No pending jobs. They come from graphmatch sync.")


def summarize_pending_job(job: PendingJob) -> list[str]:
    details = [f"submitted {format_timestamp(job.submitted)}"] if job.submitted else []
    details += [
        f"{name} {value}"
        for name in ("owner", "account", "qos", "name")
        if (value := getattr(job, name))
    ]
    lines = [
        f"{job.alias or job.id} pending: {job.reason}",
        *([f"  {'; '.join(details)}"] if details else []),
        f"  {truncate_text(job.request or '', 1000)}",
    ]
    return list(map(escape_unprintable, lines))
