"""A request in any dialect: alternatives, each a tree of resource requests."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from graphmatch.model.counts import ONE, Count
from graphmatch.model.errors import Position
from graphmatch.model.filters import Filter, PropertyComparison
from graphmatch.model.routes import Route

SLOT = "slot"
PER_HOST, PER_HOST_CORE = "<host>", "<host core>"  # values of `TaskGroup.per` that are no type
PER_INNER_SLOT = "<inner slot>"  # likewise: each copy of the first slot inside the group's slot
THREAD = "thread"  # the unit of a request for cores that is counted in hardware threads

Sharing = Literal["exclusive", "job-exclusive", "shared"]
LinkKind = Literal["contains", "has-a", "uses"]
Per = Literal["job", "slot", "thread"]
Hops = tuple[int, int | None]


@dataclass(frozen=True, slots=True)
class Phase:
    """Part of a job's time: `length` seconds (None for the rest), starting at `offset`.

    It repeats with the period `every`. A negative `offset` is relative to the job's end.
    """

    offset: float = 0
    length: float | None = None
    every: float | None = None


@dataclass(frozen=True, slots=True)
class Link:
    """A link to `target`: a resource request, or the label of one elsewhere in the request.

    `hops` is None for the default of `kind`, and (1, None) for `*`.
    """

    kind: LinkKind
    target: ResourceRequest | str
    incoming: bool = False
    hops: Hops | None = None
    position: Position | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class ResourceRequest:
    """A request for resources of one type, or for a slot, with the default sharing applied.

    With a `type`, `name` restricts it to resources of that name. Without one, the planner resolves
    `name`: as a type if the cluster has one, or else as one resource's name or path.
    """

    type: str | None
    count: Count = ONE
    sharing: Sharing = "shared"
    children: tuple[ResourceRequest, ...] = ()
    label: str | None = None
    unit: str | None = None
    name: str | None = None
    where: Filter | None = None
    prefer: Filter | None = None
    distinct: bool | None = None  # None means true for compute nodes only
    split: bool = True
    # The scope of a `uses` link's far end; or "thread" for a pool that is debited for each thread
    # of the cores that its sibling holds.
    per: Per | None = None
    phase: Phase | None = None  # also applies to all descendants
    links: tuple[Link, ...] = ()
    total: Count | None = None  # the number of its matches in the whole job
    threads_per_core: int | None = None  # with the unit `THREAD`: the most to use of one core
    takes_all: bool = False  # it debits the whole size of the pools that it reaches in a node
    contiguous: bool = False  # the ranks of all its matches are consecutive
    at_least: tuple[tuple[int, Filter], ...] = ()  # so many of all its matches pass each filter
    comparisons: tuple[PropertyComparison, ...] = ()
    position: Position | None = field(default=None, compare=False, repr=False)
    _hash: int = field(default=0, init=False, compare=False, repr=False)

    def __hash__(self) -> int:
        """Cached, since every order looks its plan up by its whole tree."""
        if not self._hash:
            sizes = (self.count, self.total)
            identity = (self.type, sizes, self.name, self.where, self.children, self.links)
            object.__setattr__(self, "_hash", hash(identity))
        return self._hash


@dataclass(frozen=True, slots=True)
class TaskGroup:
    """Tasks for the copies of the slot labelled `slot`. Groups are assigned ranks in order.

    `per` is "slot" (each copy), "total" (distributed by the layout), or a resource type.
    `PER_HOST` is each node that the copies are on, and `PER_HOST_CORE` each core held there.
    """

    slot: str
    count: int = 1
    per: str = "slot"


@dataclass(frozen=True, slots=True)
class Alternative:
    """One complete way to satisfy a request. Its `resources` are allocated atomically."""

    resources: tuple[ResourceRequest, ...]
    tasks: tuple[TaskGroup, ...] = ()
    duration: float | None = None
    min_duration: float | None = None  # if set, the job gets the longest duration that fits
    constraint: Filter | None = None  # applies to every compute node that the job uses
    prefer: Filter | None = None  # matching nodes are tried first
    layout: str = "distribute"
    name: str | None = None
    spares: int = 0
    # Seconds; divided by the outermost range's value to give the duration.
    work: float | None = None
    power: float | None = None  # watts: a bound on the sum of its nodes' property `watts`
    routes: tuple[Route, ...] = ()  # their stages are the last of `resources`


@dataclass(frozen=True, slots=True)
class Moment:
    """A timestamp, or an offset from the time at which the request is submitted."""

    seconds: float
    is_offset: bool = False

    def get_timestamp(self, now: float) -> float:
        return now + self.seconds if self.is_offset else self.seconds


@dataclass(frozen=True, slots=True)
class Request:
    """Alternatives in order of preference. Parsing `text` again gives an equal request."""

    alternatives: tuple[Alternative, ...]
    text: str = field(default="", compare=False)
    policy: str | None = None
    lease: float | None = None
    begin: Moment | None = None  # the earliest start
    deadline: Moment | None = None  # the latest end
    reservation: str | None = None  # the Slurm reservation whose resources and time it may use
    owner_exclusive: bool = False  # it shares no node with a job of another owner
    attributes: Mapping[str, Any] = field(default_factory=dict, compare=False)  # kept, not matched
    warnings: tuple[str, ...] = field(default=(), compare=False)


def iter_resource_requests(
    resource_requests: Iterable[ResourceRequest],
) -> Iterator[ResourceRequest]:
    """Yield each resource request, then its descendants, then the far ends of its links."""
    for resource_request in resource_requests:
        yield resource_request
        yield from iter_resource_requests(resource_request.children)
        yield from iter_resource_requests(
            link.target
            for link in resource_request.links
            if isinstance(link.target, ResourceRequest)
        )
