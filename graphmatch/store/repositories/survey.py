"""Reads the overviews of the graph that the workbench and `subgraph` return."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from graphmatch.model.blueprints import Blueprint
from graphmatch.store.database import Transaction
from graphmatch.store.queries import QueryLimits, run_trusted_query
from graphmatch.store.repositories.anchors import read_blueprints
from graphmatch.store.statements import read_statement

_SUBGRAPH_LIMITS = QueryLimits(rows=1_000_000, row_limit_hint="use find", timeout_hint="")


class SurveyAnchor(NamedTuple):
    path: str
    blueprint_key: str
    statuses: list[list[str]]  # [path suffix, status] of each part that is not up


class SurveyJob(NamedTuple):
    id: str
    number: int
    owner: str | None
    kind: str
    state: str
    end: float | None
    parent: str | None
    # [anchor path, path suffix, amount, exclusive, is current or None]; too many to wrap
    holds: list[list[Any]] | None


class TimelineJob(NamedTuple):
    id: str
    number: int
    owner: str | None
    kind: str
    state: str
    start: float
    end: float | None
    parent: str | None


class ResourceSurroundings(NamedTuple):
    path: str
    properties: dict[str, Any]
    links: dict[str, Any]


class SurveyRepository:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def list_anchors(self) -> list[SurveyAnchor]:
        return list(map(SurveyAnchor._make, self._transaction.fetch_value("survey_anchors")))

    def fetch_blueprints(self, anchors: Iterable[SurveyAnchor]) -> dict[str, Blueprint]:
        """Return the blueprints of `anchors` by key."""
        return read_blueprints(self._transaction, {anchor.blueprint_key for anchor in anchors})

    def list_active_jobs(self, now: float, known_ids: Iterable[str]) -> list[SurveyJob]:
        """Return the jobs and windows that are active at `now`; `known_ids` without their holds."""
        rows = self._transaction.fetch_value("survey_holds", now=now, known=list(known_ids))
        return list(map(SurveyJob._make, rows))

    def list_timeline_jobs(self, limit: int) -> list[TimelineJob]:
        return list(map(TimelineJob._make, self._transaction.fetch_value("timeline", limit=limit)))

    def list_surroundings(self, paths: Sequence[str]) -> list[ResourceSurroundings]:
        rows = self._transaction.fetch_value("surroundings", paths=paths)
        return list(map(ResourceSurroundings._make, rows))

    def fetch_job_graph(self, job_id: str) -> dict[str, list[dict[str, Any]]]:
        """Return the `nodes` and `edges` of a job and its resources; empty for an unknown id."""
        statement = read_statement("subgraph")
        return run_trusted_query(
            self._transaction, statement, {"id": job_id}, _SUBGRAPH_LIMITS
        ).graph
