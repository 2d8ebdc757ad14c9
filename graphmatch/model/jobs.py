"""A job with its holds and task slots, and the events that record its changes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from graphmatch.model import rendering

if TYPE_CHECKING:
    from graphmatch.formats.rows import Rows

State = Literal["reserved", "allocated", "released"]
STATES = ("reserved", "allocated", "released")
SUBMIT_TIME = "submitted"  # the attribute that says when a job entered its queue


class Hold(NamedTuple):
    """A job's claim on one resource. An exclusive hold covers all that the resource contains."""

    path: str
    type: str
    amount: float = 1  # in the pool's own unit
    exclusive: bool = True
    during: tuple[float, float | None] | None = None  # a phase's window; None for the whole job

    def to_dict(self) -> dict[str, Any]:
        path, resource_type, amount, exclusive, during = self
        document = {"path": path, "type": resource_type, "amount": amount, "exclusive": exclusive}
        return document | {"start": during[0], "end": during[1]} if during else document


def sort_holds(holds: Iterable[Hold]) -> list[Hold]:
    """Return `holds` in the order of a job's document: by path, then by the start of the phase."""
    # Stable sorts by one key each allocate no tuple for each hold.
    ordered = sorted(holds, key=lambda hold: hold.during[0] if hold.during else -math.inf)
    ordered.sort(key=attrgetter("path"))
    ordered.sort(key=lambda hold: len(hold.path))
    return ordered


class Slot(NamedTuple):
    """One copy of a slot: the ranks of its tasks, and the paths that they are bound to."""

    label: str
    tasks: Sequence[int]
    resources: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        return {"label": self.label, "tasks": list(self.tasks), "resources": list(self.resources)}


class Task(NamedTuple):
    """One task's share of its slot. The task starts on the first of its `nodes`."""

    rank: int
    slot: int  # an index into `Job.slots`
    nodes: tuple[str, ...]
    cores: tuple[str, ...]
    gpus: tuple[str, ...]


# Where a field is stored: as a property that users can query, or in the JSON property `_details`.
# A field with neither marker is stored by `store/job_records.py` in a form of its own.
_PROPERTY = frozendict(storage="property")
_DETAILS = frozendict(storage="details")


@dataclass(frozen=True, slots=True)
class Job:
    """The one declaration of a job's fields. Documents, storage and backups derive from it."""

    id: str = field(metadata=_PROPERTY)
    state: State = field(metadata=_PROPERTY)
    start: float = field(metadata=_PROPERTY)
    end: float | None = field(metadata=_PROPERTY)
    holds: Sequence[Hold] = ()
    slots: Sequence[Slot] = ()
    owner: str | None = field(default=None, metadata=_PROPERTY)
    kind: Literal["job", "maintenance"] = "job"
    parent: str | None = field(default=None, metadata=_PROPERTY)
    policy: str | None = field(default=None, metadata=_PROPERTY)
    layout: str = "distribute"
    # The request's text. An adopted job has none.
    request: str | None = field(default=None, metadata=_PROPERTY)
    # The index of the request's alternative that was granted.
    alternative: int = field(default=0, metadata=_DETAILS)
    # The value chosen for each range of the request.
    ranges: Sequence[Mapping[str, Any]] = field(default=(), metadata=_DETAILS)
    spares: Sequence[str] = field(default=(), metadata=_DETAILS)
    # A `RouteDocument` for each route of the request.
    routes: Sequence[Mapping[str, Any]] = field(default=(), metadata=_DETAILS)
    lease: float | None = field(default=None, metadata=_PROPERTY)
    # When the lease lapses.
    expires: float | None = field(default=None, metadata=_PROPERTY)
    released: float | None = field(default=None, metadata=_PROPERTY)
    attributes: Mapping[str, Any] = field(default_factory=dict, metadata=_DETAILS)
    warnings: Sequence[str] = field(default=(), metadata=_DETAILS)
    # The texts of the requests that `grow` added.
    grown: Sequence[str] = field(default=(), metadata=_DETAILS)
    # What Slurm says of a job that a sync adopted. The alias is its id as squeue prints it: `5_1`.
    alias: str | None = field(default=None, metadata=_PROPERTY)
    name: str | None = field(default=None, metadata=_PROPERTY)
    account: str | None = field(default=None, metadata=_PROPERTY)
    partition: str | None = field(default=None, metadata=_PROPERTY)
    qos: str | None = field(default=None, metadata=_PROPERTY)
    # The cores and GPUs that it had besides its holds, if Slurm gave only their number.
    unplaced_cores: int | None = field(default=None, metadata=_PROPERTY)
    unplaced_gpus: int | None = field(default=None, metadata=_PROPERTY)
    # Which resources serve which plan node; see `search/records.py`.
    matches: Sequence[Any] = field(default=(), repr=False, compare=False, metadata=_DETAILS)
    # True if it shares no node with a job of another owner; None otherwise.
    owner_exclusive: bool | None = field(default=None, metadata=_PROPERTY)
    # The name of the Slurm reservation that it runs in.
    reservation: str | None = field(default=None, metadata=_PROPERTY)
    # `Order.requested_start`, to recognize a repeated call after the job has moved.
    requested_start: str | None = field(default=None, repr=False, compare=False)

    @property
    def end_or_infinity(self) -> float:
        return math.inf if self.end is None else self.end

    def to_dict(self) -> dict[str, Any]:
        """Return the job's document. It omits the optional fields that have their default."""
        document = {
            "id": self.id,
            "state": self.state,
            "start": self.start,
            "end": self.end,
            "holds": [hold.to_dict() for hold in self.holds],
            "slots": [slot.to_dict() for slot in self.slots],
        }
        for name, default in _OPTIONAL_KEYS:
            value = getattr(self, name)
            if value != default and value not in ((), [], {}):
                document[name] = list(value) if isinstance(value, tuple) else value
        return document | {"route": self.routes[0]} if self.routes else document

    def rows(self) -> Rows:
        """Return one row for each hold."""
        rows: Rows = rendering.get_renderer().tabulate_holds(self)
        return rows

    def _repr_html_(self) -> str:
        return rendering.get_renderer().render_html(self)

    @staticmethod
    def from_dict(document: Mapping[str, Any]) -> Job:
        holds = [
            Hold(
                hold["path"],
                hold["type"],
                hold["amount"],
                hold["exclusive"],
                (hold["start"], hold["end"]) if "start" in hold else None,
            )
            for hold in document["holds"]
        ]
        slots = [Slot(**slot) for slot in document["slots"]]
        tuples = {f.name: tuple(document.get(f.name, ())) for f in JOB_FIELDS if f.is_tuple}
        values = {key: value for key, value in document.items() if key != "route"}
        return Job(**{**values, **tuples, "holds": holds, "slots": slots})


class JobField(NamedTuple):
    name: str
    annotation: Any
    default: Any  # `dataclasses.MISSING` if the field is required
    storage: Literal["property", "details"] | None
    is_public: bool  # whether the job's document has it

    @property
    def is_tuple(self) -> bool:
        """Whether the field is a tuple in a `Job`, and a list of plain values in its document."""
        return self.is_public and self.storage == "details" and self.default == ()


JOB_FIELDS = tuple(
    JobField(
        spec.name,
        spec.type,
        spec.default if spec.default_factory is MISSING else spec.default_factory(),
        spec.metadata.get("storage"),
        spec.repr,
    )
    for spec in fields(Job)
)
# A document has `alternative` even when it is 0.
_OPTIONAL_KEYS = tuple(
    (name, None if name == "alternative" else default)
    for name, _, default, _, is_public in JOB_FIELDS
    if is_public and default is not MISSING and name not in ("holds", "slots")
)


class Event(NamedTuple):
    """One change. Ids count from 1 without gaps, in the order of the commits."""

    id: int
    time: float
    kind: str
    job: str | None = None
    owner: str | None = None
    details: Mapping[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"details": dict(self.details or {})}
