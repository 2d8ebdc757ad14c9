"""The refusal of a request, and its explanation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal
lazy from datetime import datetime

from graphmatch.model import rendering
from graphmatch.model.errors import GraphmatchError, format_name_list

Reason = Literal["impossible", "down", "busy", "quota", "undecided"]

_LIST_FIELDS = ("jobs", "down", "after", "short", "overdue", "endless")
_REASON_MESSAGES = {
    "impossible": "It would not fit with every resource idle and up.",
    "down": "Resources that it needs are down or drained.",
    "busy": "Other jobs hold what it needs.",
    "quota": "It would exceed a quota of its owner.",
    "undecided": "The search reached its limit.",
}


@dataclass(frozen=True)
class Shortfall:
    """The resource request that could not be satisfied, and what blocked it."""

    summary: str
    want: str = ""
    wanted: float = 0
    available: float = 0
    funnel: Sequence[tuple[str, float]] = ()  # each condition, and the count that passed it
    jobs: Sequence[str] = ()
    down: Sequence[str] = ()
    earliest: float | None = None  # the earliest start, if there is one
    after: Sequence[str] = ()  # those of the jobs that end then for which it waits
    short: Sequence[str] = ()  # the resource types of which more would help
    overdue: Sequence[str] = ()  # the jobs that are past their end, and must be released first
    endless: Sequence[str] = ()  # without an earliest start: those of `jobs` that have no end

    def to_dict(self) -> dict[str, Any]:
        funnel = [
            {"condition": condition, "left": remaining} for condition, remaining in self.funnel
        ]
        lists = {key: list(getattr(self, key)) for key in _LIST_FIELDS}
        return asdict(self) | lists | {"funnel": funnel}

    @staticmethod
    def from_dict(document: Mapping[str, Any]) -> Shortfall:
        funnel = [(step["condition"], step["left"]) for step in document["funnel"]]
        return Shortfall(**{**document, "funnel": funnel})

    def __str__(self) -> str:
        lines = [self.summary]
        if len(self.funnel) > 1:
            lines.append(
                " → ".join(f"{remaining:.15g} {condition}" for condition, remaining in self.funnel)
            )
        if self.down:
            lines.append(f"Down or drained: {abbreviate_names(self.down)}.")
        if self.jobs:
            lines.append(f"In the way: {abbreviate_names(self.jobs)}.")
        if earliest_start := self.describe_earliest_start():
            lines.append(f"Earliest start: {earliest_start}.")
        return "\n  ".join(lines)

    def describe_earliest_start(self) -> str:
        """Return the earliest start with the jobs that it depends on, or an empty string."""
        overdue = _format_clause(self.overdue, "is past its end", "are past their ends")
        if self.earliest is not None:
            cause = f", when {_format_clause(self.after, 'ends', 'end')}" if self.after else ""
            condition = f", or later: {overdue} and not released" if self.overdue else ""
            return f"{format_timestamp(self.earliest)}{cause}{condition}"
        if self.overdue:
            return f"unknown, since {overdue} and not released"
        endless = _format_clause(self.endless, "has no end", "have no end")
        return f"unknown, since {endless}" if self.endless else ""


class NoMatch(GraphmatchError):
    """A refusal. Its `shortfall` requires a scan of the cluster, so it is computed on demand."""

    code = "no-match"

    def __init__(
        self, reason: Reason, why: Shortfall | Callable[[], Shortfall] | None = None
    ) -> None:
        super().__init__(reason)
        self.reason: Reason = reason
        self._shortfall = why

    @property
    def shortfall(self) -> Shortfall:
        if callable(self._shortfall):
            try:
                self._shortfall = self._shortfall()
            except GraphmatchError:  # `reason` remains valid if the connection is closed
                self._shortfall = None
        return self._shortfall or Shortfall(_REASON_MESSAGES[self.reason])

    def to_dict(self, why: bool = True) -> dict[str, Any]:
        if not why and self.reason != "quota":  # whose shortfall needs no search
            return {"reason": self.reason, "message": _REASON_MESSAGES[self.reason]}
        return {"reason": self.reason, "message": str(self), "shortfall": self.shortfall.to_dict()}

    def __str__(self) -> str:
        return f"Refused: {self.reason}. {self.shortfall}"

    def _repr_html_(self) -> str:
        return rendering.get_renderer().render_html(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return NoMatch, (self.reason, self.shortfall)


def format_timestamp(seconds: float) -> str:
    """Format `seconds` in the local time zone, or as a number if it is simulated (before 1971)."""
    if not 365 * 86400 < seconds < 2e11:
        return f"{seconds:.15g}"
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")


def abbreviate_names(names: Sequence[str]) -> str:
    return format_name_list(names, 5)


def _format_clause(job_ids: Sequence[str], singular: str, plural: str) -> str:
    return f"{abbreviate_names(job_ids)} {singular if len(job_ids) == 1 else plural}"
