"""Request body schemas. None has a field for a file path or the clock, or allows other keys."""

from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field

from graphmatch.service.limits import MAX_WAIT_SECONDS

_EXAMPLE_REQUEST = {"tasks": 4, "rspec": "Core", "duration": "1h"}

Name = Annotated[str, Field(min_length=1, max_length=256)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Request = Annotated[
    str | dict[str, Any], Field(description="A request in any dialect, as text or an object.")
]
Time = Annotated[
    float | str, Field(description="Seconds since 1970, ISO 8601, now, or an offset such as +2h.")
]
Duration = Annotated[float | str, Field(description="Seconds, or text such as 90m or 1:30:00.")]
Resources = Annotated[
    str | list[str], Field(description="Paths, names, hostlists, or one link pattern.")
]
JobId = Annotated[str, Path(min_length=1, max_length=256, examples=["j1"])]


def _build_config(*examples: dict[str, Any]) -> ConfigDict:
    return ConfigDict(extra="forbid", strict=True, json_schema_extra={"examples": [*examples]})


class Question(BaseModel):
    model_config = _build_config({"request": _EXAMPLE_REQUEST})
    request: Request
    policy: Name | None = None
    reserve: bool = Field(False, description="Book it for `start`, or else the earliest start.")
    start: Time | None = None
    within: Name | None = Field(None, description="The job from whose resources it is taken.")
    lease: Duration | None = None


class BatchJob(Question):
    model_config = _build_config({"id": "train-7", "request": _EXAMPLE_REQUEST})
    id: Name | None = Field(None, description="The same id and request again return the job.")
    owner: Name | None = Field(None, description="A submit token's jobs are always its own.")
    dry_run: bool = False
    why: bool = Field(False, description="Give a refusal its shortfall, at the cost of a search.")


class NewJob(BatchJob):
    model_config = _build_config(
        {"id": "train-7", "request": _EXAMPLE_REQUEST}, {"request": "Node", "wait": 1}
    )
    wait: float = Field(
        0,
        ge=0,
        le=MAX_WAIT_SECONDS,
        description="Seconds to wait for resources that are busy or down.",
    )


class Batch(BaseModel):
    model_config = _build_config(
        {"jobs": [{"request": _EXAMPLE_REQUEST}, {"request": "Node", "id": "whole"}]}
    )
    jobs: list[BatchJob]
    strict: bool = Field(False, description="If one request is malformed, book none.")


class QueuedRequest(BaseModel):
    model_config = _build_config({"id": "train-7", "request": _EXAMPLE_REQUEST})
    request: Request
    id: Name | None = Field(None, description="Makes the pass safe to repeat.")
    owner: Name | None = Field(None, description="A submit token's jobs are always its own.")
    policy: Name | None = None
    within: Name | None = Field(None, description="The job from whose resources it is taken.")
    lease: Duration | None = None


class Pass(BaseModel):
    model_config = _build_config({"pending": [{"id": "train-8", "request": _EXAMPLE_REQUEST}]})
    pending: list[QueuedRequest] = Field([], description="Highest priority first.")
    backfill: Literal["fcfs", "easy", "conservative", "bounded"] | Count = Field(
        "easy", description="A number is that of the temporary reservations."
    )
    release: list[Name] = Field([], description="The ids of the jobs to release first.")


class Ids(BaseModel):
    model_config = _build_config({"ids": ["j1"]})
    ids: list[Name]


class Extension(BaseModel):
    model_config = _build_config({"duration": "30m"})
    duration: Duration


class Ending(BaseModel):
    model_config = _build_config({"end": "+30m"})
    end: Time | None = Field(description="The new end, or null for none.")
    force: bool = Field(False, description="Move the reservations in the way. For admins only.")


class Growth(BaseModel):
    model_config = _build_config({"request": "Core"}, {"request": 2})
    request: Request | Count = Field(description="A request, or how many more of the job's own.")


class Shrinking(BaseModel):
    model_config = _build_config({"resources": "node3"})
    resources: Resources
    final: bool = Field(False, description="The request's ranges do not apply.")


class Replacement(BaseModel):
    model_config = _build_config({"resource": "node3"})
    resource: str


class Adoption(BaseModel):
    model_config = _build_config({"holds": ["node7"], "end": "+1h"})
    holds: list[str | dict[str, Any]] | dict[str, Any] = Field(
        description="Holds or paths, or a Flux R document."
    )
    start: Time | None = None
    end: Time | None = None
    owner: Name | None = None


class Status(BaseModel):
    model_config = _build_config({"resources": "node[2-3]", "status": "drained"})
    resources: Resources
    status: Literal["up", "down", "drained"]


class Window(BaseModel):
    model_config = _build_config({"resources": "rack1", "start": "+2h", "duration": "30m"})
    resources: Resources
    start: Time | None = None
    end: Time | None = None
    duration: Duration | None = None
    id: Name | None = None
    owner: Name | None = None


class Query(BaseModel):
    model_config = _build_config(
        {"query": "MATCH (j:Job) RETURN j.id LIMIT $n", "parameters": {"n": 5}}
    )
    query: str = Field(description="The name of a query in the cookbook or, for admins, Cypher.")
    parameters: dict[str, Any] | None = None
    max_rows: Count | None = None
    timeout: float | None = Field(None, gt=0, description="Seconds.")


class Search(BaseModel):
    model_config = _build_config({"pattern": "(n:Node)-[contains]->(:Gpu)", "limit": 10})
    pattern: str
    at: Time | None = None
    limit: Count | None = None


class File(BaseModel):
    model_config = _build_config({"name": "jobs.txt", "text": "No jobs in the system\n"})
    name: Name = Field("scontrol", description="Only for messages.")
    text: str


class Snapshot(BaseModel):
    model_config = _build_config({"files": [{"text": "No jobs in the system\n"}], "dry_run": True})
    files: list[File] = Field(description="The output of `scontrol show` nodes, jobs and so on.")
    timezone: str | None = Field(None, pattern=r"^[A-Za-z0-9_+-]+(/[A-Za-z0-9_+-]+){0,2}$")
    partial: bool = Field(False, description="Keep the jobs and reservations that are not listed.")
    dry_run: bool = False


class Pruning(BaseModel):
    model_config = _build_config({"older_than": "30d"})
    older_than: Duration


class QuotaLimits(BaseModel):
    model_config = _build_config({"limits": {"gpu": 16, "memory": "2TB"}, "owners": ["ada", "bob"]})
    limits: dict[str, float | str] = Field(description="An amount for each resource type.")
    owners: list[Name]


class Acknowledgement(BaseModel):
    model_config = _build_config({"acknowledged": 1})
    acknowledged: Count = Field(description="The id of the last event that has been processed.")
