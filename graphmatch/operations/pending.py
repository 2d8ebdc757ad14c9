"""Lists the jobs that wait in Slurm's queue, and explains why one does."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from graphmatch.model.errors import InputError, NoCluster, UnknownJob
from graphmatch.model.pending import PendingJob
from graphmatch.model.refusals import format_timestamp
from graphmatch.operations.explain import Explanation, explain_order
from graphmatch.operations.listings import get_jobs
from graphmatch.operations.orders import Order
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.store.repositories.pending_jobs import PendingJobRepository

# What Slurm's reasons mean, by a pattern for their beginning. The first match applies.
_REASON_MEANINGS = (
    ("None$", "Slurm has not considered it yet"),
    ("Priority$", "jobs of higher priority are ahead of it"),
    ("Resources$", "it is next, and waits for resources"),
    ("DependencyNever", "its dependency can no longer be satisfied"),
    ("Dependency$", "it waits for other jobs"),
    ("JobHeldUser", "its owner holds it"),
    ("JobHeld|JobHold", "an administrator or Slurm holds it"),
    ("BeginTime", "its earliest start time has not come"),
    ("Licenses", "it waits for licences"),
    ("ReqNodeNotAvail|Nodes required", "nodes that it needs are down, drained or reserved"),
    ("Reservation", "it waits for its reservation"),
    ("JobArrayTaskLimit", "its array runs as many tasks as it may"),
    ("Partition(Down|Inactive)", "its partition starts no jobs"),
    ("Partition", "it exceeds a limit of its partition"),
    ("QOS|Max", "a limit of its QOS is reached"),
    ("Assoc", "a limit of its user or account is reached"),
    ("BadConstraints", "no nodes satisfy its constraints"),
)


@dataclass(frozen=True)
class PendingExplanation:
    """Slurm's reason for `pending`, and a dry run of its request on the synced cluster."""

    pending: PendingJob
    summary: str
    explanation: Explanation | None = None  # None if the request cannot be read

    def to_dict(self) -> dict[str, Any]:
        explanation = self.explanation and self.explanation.to_dict()
        return vars(self) | {"pending": self.pending.to_dict(), "explanation": explanation}


def list_pending_jobs(
    transactions: TransactionManager, job_id: str | None, owner: str | None
) -> list[PendingJob]:
    """Return the pending jobs of `owner` in order of submission, or those that `job_id` names."""

    def read_jobs(uow: UnitOfWork) -> list[PendingJob]:
        repository = PendingJobRepository(uow.transaction)
        if job_id is None:
            return repository.list_all(owner)
        jobs = _select_named_jobs(repository.list_related(job_id), job_id)
        return [job for job in jobs if owner in (None, job.owner)]

    with suppress(NoCluster):
        return transactions.run_read_transaction(read_jobs)
    return []


def explain_pending_job(
    transactions: TransactionManager,
    job_id: str,
    create_order: Callable[..., Order],
    now: float | None,
) -> PendingExplanation:
    """Explain the pending job `job_id`, or raise UnknownJob. `create_order` parses its request."""
    jobs = list_pending_jobs(transactions, job_id, None)
    if not jobs:
        states = [f": it is {job.state}" for job in get_jobs(transactions, job_id)]
        detail = "".join(states) or " in the last sync"
        raise UnknownJob(f'job "{job_id}" is not pending{detail}.')
    job, request = jobs[0], jobs[0].request
    if job.alias and "+" in job.alias:  # the components of a heterogeneous job start together
        components = list_pending_jobs(transactions, job.alias.partition("+")[0], None)
        request = " : ".join(component.request or "" for component in components)
    lines = [_describe_reason(job)]
    try:
        order = create_order(request, owner=job.owner, dry_run=True, now=now)
        explanation = explain_order(transactions, order, now)
    except InputError as error:
        lines.append(f"Its request cannot be matched here: {error.message}")
        return PendingExplanation(job, "\n".join(lines))
    if refusal := explanation.refusal:
        lines.append(str(refusal).replace("Refused:", "It does not fit now:", 1))
    else:
        lines.append("What it asks for is free now, so it does not wait for a lack of resources.")
    if job.expected_start:
        lines.append(f"Slurm expects it to start at {format_timestamp(job.expected_start)}.")
    return PendingExplanation(job, "\n".join(lines), explanation)


def _describe_reason(job: PendingJob) -> str:
    meaning = next((text for key, text in _REASON_MEANINGS if re.match(key, job.reason)), None)
    details = f": {meaning}" if meaning else ""
    details += f" ({job.dependency})" if job.dependency else ""
    return f"Slurm's reason is {job.reason}{details}."


def _select_named_jobs(jobs: Sequence[PendingJob], job_id: str) -> list[PendingJob]:
    """Return the `jobs` with the id or the alias `job_id`.

    The id of an array names all its tasks, and that of a heterogeneous job all its components.
    """
    return [
        job
        for job in jobs
        if job_id in (job.id, job.alias, re.split("[_+]", job.alias or "")[0])
        or _has_array_task(job.alias or "", job_id)
    ]


def _has_array_task(alias: str, task_id: str) -> bool:
    """Return whether an `alias` such as `5_[2-9:2,20%4]` includes a `task_id` such as `5_4`."""
    task = re.fullmatch("([0-9]+)_([0-9]{1,10})", task_id)
    if not task or not alias.startswith(f"{task[1]}_["):
        return False
    ranges = re.findall(r"[\[,]([0-9]{1,10})(?:-([0-9]{1,10}))?(?::([1-9][0-9]{0,9}))?", alias)
    return any(
        int(task[2]) in range(int(first), int(last or first) + 1, int(step or 1))
        for first, last, step in ranges
    )
