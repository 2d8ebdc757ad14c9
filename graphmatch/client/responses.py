"""Converts the service's response documents to reports and exceptions."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

from graphmatch.model.errors import (
    Conflict,
    GraphmatchError,
    InputError,
    NoCluster,
    Position,
    Unavailable,
    UnknownJob,
)
from graphmatch.model.refusals import NoMatch, Shortfall


class Denied(GraphmatchError):
    """The token is not valid, or does not allow the call."""

    code = "denied"


class EventsGone(GraphmatchError):
    """The events after the given one were pruned, or the cluster was reset."""

    code = "events-gone"


class Report(SimpleNamespace):
    """A report with the same attributes as the one that `Cluster` returns."""

    def __init__(self, document: Mapping[str, Any], **converted: Any) -> None:
        super().__init__(**{**document, **converted})

    def to_dict(self) -> dict[str, Any]:
        return {k: v.to_dict() if hasattr(v, "to_dict") else v for k, v in vars(self).items()}


_INPUT_ERRORS = {error_class.code: error_class for error_class in (UnknownJob, NoCluster, Conflict)}


def parse_refusal(
    document: Mapping[str, Any], compute_shortfall: Callable[[], Shortfall] | None = None
) -> NoMatch:
    """Build a NoMatch from `document`. `compute_shortfall` supplies a missing shortfall."""
    shortfall = document.get("shortfall")
    return NoMatch(
        document["reason"], Shortfall.from_dict(shortfall) if shortfall else compute_shortfall
    )


def parse_problem(problem: Mapping[str, Any]) -> GraphmatchError:
    """Build the exception that corresponds to the problem document `problem`."""
    code, status, detail = problem["code"], problem["status"], problem["detail"]
    if code == NoMatch.code:
        return parse_refusal(problem)
    if code == EventsGone.code:
        return EventsGone(detail)
    if status in (401, 403):
        return Denied(detail)
    if status in (429, 503):
        return Unavailable(detail)
    if status >= 500:
        return GraphmatchError(detail)
    position = Position(**problem["position"]) if "position" in problem else None
    return _INPUT_ERRORS.get(code, InputError)(problem.get("message", detail), position)
