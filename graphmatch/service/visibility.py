"""The allowlist of the fields that a caller may read of another owner's job."""

from graphmatch.api import Cluster
from graphmatch.model.jobs import Job, Slot
from graphmatch.model.pending import PendingJob
from graphmatch.service.tokens import Caller
from graphmatch.store.values import PUBLIC_JOB_PROPERTIES

# `policy` and `layout` are names of installed plugins, so they cannot contain free text.
PUBLIC_JOB_FIELDS = PUBLIC_JOB_PROPERTIES | {"holds", "spares", "layout", "alternative"}
PUBLIC_PENDING_FIELDS = frozenset(
    {"id", "alias", "owner", "account", "reason", "submitted", "expected_start"}
)


def redact_job(job: Job, caller: Caller) -> Job:
    """Return `job` whole to its owner and admins; to others, public fields and unlabelled slots."""
    if may_read_request(caller, job):
        return job
    slots = [Slot("", slot.tasks, slot.resources) for slot in job.slots]
    return Job(slots=slots, **{name: getattr(job, name) for name in PUBLIC_JOB_FIELDS})


def redact_pending_job(job: PendingJob, caller: Caller) -> PendingJob:
    if may_read_request(caller, job):
        return job
    return PendingJob(**{name: getattr(job, name) for name in PUBLIC_PENDING_FIELDS})


def has_redacted_descendant(cluster: Cluster, caller: Caller, job_id: str) -> bool:
    """Return whether `caller` may not read the request of some job nested in `job_id`."""
    ids = [row["job"] for row in cluster.query("nested-jobs", {"job": job_id})]
    return not all(may_read_request(caller, job) for job in cluster.jobs(ids=ids))


def may_read_request(caller: Caller, job: Job | PendingJob) -> bool:
    return caller.has_role("admin") or caller.name == job.owner
