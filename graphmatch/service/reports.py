"""Response schemas of the admin routes, for the OpenAPI document."""

from typing import Any

from pydantic import BaseModel, Field

from graphmatch.service.documents import Job


class Graph(BaseModel):
    """Flux's JSON Graph Format."""

    graph: dict[str, Any]


class LoadReport(BaseModel):
    counts: dict[str, int]
    added: list[str]
    removed: list[str]
    changed: list[str]
    edges_added: int
    edges_removed: int
    warnings: list[str]


class SyncReport(BaseModel):
    load: LoadReport | None
    statuses: dict[str, str]
    adopted: list[str]
    changed: list[str]
    released: list[str]
    recorded: list[str]
    pending: list[str]
    pending_removed: list[str]
    windows_added: list[str]
    windows_changed: list[str]
    windows_released: list[str]
    skipped: list[dict[str, str]]
    warnings: list[str]


class StatusChange(BaseModel):
    resources: list[str]
    hit: list[str] = Field(description="The allocated jobs that hold something of them.")
    moved: list[str] = Field(description="The reservations that now have other resources.")
    stuck: list[str] = Field(description="The reservations for which there are no others.")


class Maintenance(BaseModel):
    window: Job
    collisions: list[str] = Field(description="The jobs that hold something of it at that time.")


class Violation(BaseModel):
    kind: str
    message: str
    paths: list[str]
    jobs: list[str]


class Audit(BaseModel):
    violations: list[Violation]


class Pruned(BaseModel):
    jobs: int
    holds: int
    events: int
    resources: int
    waiting_for: list[str] = Field(
        description="The subscribers that prevent the pruning of old events."
    )


class BackupReport(BaseModel):
    format: int
    resources: int
    edges: int
    jobs: int
    events: int
