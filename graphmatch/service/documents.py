"""Response schemas. They only describe the OpenAPI document; tests validate responses by them."""

from dataclasses import MISSING
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from graphmatch.model.decisions import PendingReason
from graphmatch.model.jobs import JOB_FIELDS, JobField
from graphmatch.model.refusals import Reason
from graphmatch.service.problems import STATUS_BY_CODE

_EXAMPLE_CORE = "/cluster_X/rack0/node0/socket0/core0"
_EXAMPLE_JOB: dict[str, Any] = {
    "id": "j1",
    "state": "allocated",
    "start": 1893456000,
    "end": 1893459600,
    "holds": [{"path": _EXAMPLE_CORE, "type": "core", "amount": 1, "exclusive": True}],
    "slots": [{"label": "default", "tasks": [0], "resources": [_EXAMPLE_CORE]}],
}
_EXAMPLE_REFUSAL: dict[str, Any] = {
    "title": "Conflict",
    "status": 409,
    "code": "no-match",
    "detail": "Other jobs hold what it needs.",
    "reason": "busy",
}


class Hold(BaseModel):
    path: str
    type: str
    amount: float
    exclusive: bool
    start: float | None = Field(None, description="Only on a hold for a phase of the job.")
    end: float | None = None


class Slot(BaseModel):
    label: str
    tasks: list[int]
    resources: list[str]


def _define_job_field(field: JobField) -> tuple[Any, Any]:
    """Return the type and the default (`...` if required) of `field` in a job's document."""
    if record_type := {"holds": list[Hold], "slots": list[Slot]}.get(field.name):
        return record_type, ...
    return field.annotation, ... if field.default is MISSING else field.default


_JOB_FIELD_DEFINITIONS: dict[str, Any] = {
    field.name: _define_job_field(field) for field in JOB_FIELDS if field.is_public
}
_JobFields = create_model("JobFields", **_JOB_FIELD_DEFINITIONS)


class Job(_JobFields):  # type: ignore[misc, valid-type]
    """Keys after `slots` are omitted when they have their default.

    Only the owner and admins get `request`, `ranges`, `attributes`, `warnings`, `grown`, `name`,
    `partition`, `qos` and the labels of `slots`.
    """

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE_JOB]})


class Step(BaseModel):
    condition: str
    left: float


class Shortfall(BaseModel):
    summary: str
    want: str
    wanted: float
    available: float
    funnel: list[Step]
    jobs: list[str]
    down: list[str]
    earliest: float | None
    after: list[str]
    short: list[str]
    overdue: list[str]
    endless: list[str]


class Position(BaseModel):
    source: str
    line: int
    column: int
    text: str
    key: str


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE_REFUSAL]})
    title: str
    status: int
    code: str = Field(json_schema_extra={"enum": [*STATUS_BY_CODE]})
    detail: str
    reason: Reason | None = None
    shortfall: Shortfall | None = None
    message: str | None = Field(None, description="The detail without its position.")
    position: Position | None = None


class Results(BaseModel):
    results: list[Job | Problem]


class Decision(BaseModel):
    """It has either the started `job` or a `reason`."""

    id: str | None
    job: Job | None = None
    reason: PendingReason | None = None
    estimated_start: float | None = None
    message: str | None = None


class Decisions(BaseModel):
    decisions: list[Decision]


class Jobs(BaseModel):
    jobs: list[Job]
    next: str | None = Field(None, description="The `after` of the next page, if there is one.")


class Task(BaseModel):
    rank: int
    slot: int
    nodes: list[str]
    cores: list[str]
    gpus: list[str]


class Tasks(BaseModel):
    tasks: list[Task]


class Explanation(BaseModel):
    tree: str
    wants: list[dict[str, Any]]
    cypher: str
    matches: list[dict[str, Any]]
    job: Job | None
    refusal: dict[str, Any] | None


class PendingJob(BaseModel):
    """Only the owner and admins get `request`, `partition`, `qos`, `name` and `dependency`."""

    id: str
    reason: str
    request: str | None = None
    alias: str | None = Field(None, description="The id as squeue prints it, if that differs.")
    owner: str | None = None
    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    name: str | None = None
    dependency: str | None = None
    submitted: float | None = None
    expected_start: float | None = Field(None, description="Slurm's estimate.")


class PendingJobs(BaseModel):
    jobs: list[PendingJob]


class PendingExplanation(BaseModel):
    pending: PendingJob
    summary: str
    explanation: Explanation | None


class Rows(BaseModel):
    rows: list[dict[str, Any]]
    columns: list[str]
    cypher: str
    parameters: dict[str, Any]
    graph: dict[str, list[dict[str, Any]]]


class Queries(BaseModel):
    queries: list[dict[str, Any]]


class Event(BaseModel):
    id: int
    time: float
    kind: str
    job: str | None
    owner: str | None
    details: dict[str, Any]


class Events(BaseModel):
    events: list[Event]
    after: int = Field(description="The `after` of the next page.")
    first: int = Field(description="The id of the oldest event that is kept.")
    last: int = Field(description="The id of the newest event.")


class Subscriber(BaseModel):
    name: str
    acknowledged: int


class Subscribers(BaseModel):
    subscribers: list[Subscriber]


class Caller(BaseModel):
    name: str
    role: Literal["read", "submit", "admin"]


class Health(BaseModel):
    status: Literal["ok"]
