"""A route of a request: stages of computing, and the bandwidth between them."""

from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from graphmatch.model.counts import Count
from graphmatch.model.errors import Position
from graphmatch.model.filters import Filter

# A network is a root that contains duplex links, each of which contains one pool per direction.
LINK_NETWORK, DUPLEX_LINK, NETWORK_LINK = "link_network", "duplex_link", "network_link"
NETWORK_TYPES = frozenset({LINK_NETWORK, DUPLEX_LINK, NETWORK_LINK})
BANDWIDTH_UNIT = "Gbit/s"
LATENCY = "latency"  # the property of a network link, in seconds


@dataclass(frozen=True, slots=True)
class Bandwidth:
    count: Count
    scale: float  # converts a value of `count` to `BANDWIDTH_UNIT`


@dataclass(frozen=True, slots=True)
class Leg:
    """The hops before the first stage, between two stages, or after the last."""

    bandwidth: Bandwidth | None = None  # None: that of the previous leg
    where: Filter | None = None  # tests each network link


@dataclass(frozen=True, slots=True)
class Stage:
    request_index: int  # of its resource request in `Alternative.resources`
    label: str  # of the slot that has its tasks
    where: Filter | None = None


@dataclass(frozen=True, slots=True)
class Route:
    """`legs` has one more item than `stages`. `source` and `target` are names or paths."""

    source: str
    target: str
    legs: tuple[Leg, ...]
    stages: tuple[Stage, ...] = ()
    max_latency: float | None = None  # seconds
    max_hops: int | None = None
    name: str | None = None
    position: Position | None = field(default=None, compare=False, repr=False)


# The documents of `Job.routes`. "stages" and "final_stages" are indexes into the route's stages.
HopDocument = TypedDict(
    "HopDocument",
    {
        "from": str,
        "to": str,
        "link": str,
        "bandwidth": float,
        "latency": float,
        "stages": list[int],
    },
)


class StageDocument(TypedDict):
    label: str
    at: str  # the path of the visited resource


RouteDocument = TypedDict(
    "RouteDocument",
    {
        "name": NotRequired[str],
        "from": str,
        "to": str,
        "latency": float,
        "may_be_longer": NotRequired[bool],  # the search could not prove this latency the lowest
        "unit": str,
        "visits": list[str],  # the path of each visited resource: one more than there are hops
        "stages": list[StageDocument],
        "hops": list[HopDocument],
        "final_stages": list[int],
    },
)


def format_latency(seconds: float) -> str:
    return f"{seconds * 1000:.6g} ms"
