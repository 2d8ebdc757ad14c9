"""The syntax tree of a link pattern, before its words are resolved against a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from graphmatch.model.errors import Position
from graphmatch.model.filters import Filter
from graphmatch.model.request import Hops

EdgeKind = Literal["contains", "has-a", "uses", "holds", "held", "within"]


@dataclass(frozen=True, slots=True)
class PatternNode:
    """`(variable:Type {properties} where ...)`, or `(word)`.

    A `word` stands alone, so it may be `self`, a label, a type, a name, a hostlist or a path.
    Every mention of one variable is one node. `type` is normalized by `normalize_type_name`.
    `properties` are the braces' entries as plain data, `count` and the like among them.
    """

    variable: str | None = None
    type: str | None = None
    word: str | None = None
    properties: Mapping[str, Any] = field(default_factory=dict)
    where: Filter | None = None
    position: Position | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class PatternEdge:
    """From `left` to `right`, or the other way if `incoming`. Both index `Pattern.nodes`.

    `hops` is None without a star, and (1, None) for `*`.
    """

    kind: EdgeKind
    left: int
    right: int
    incoming: bool = False
    hops: Hops | None = None
    variable: str | None = None
    position: Position | None = field(default=None, compare=False, repr=False)
    describes: bool = True  # False if it only mentions `right`, which is described elsewhere

    @property
    def source(self) -> int:
        return self.right if self.incoming else self.left

    @property
    def target(self) -> int:
        return self.left if self.incoming else self.right


@dataclass(frozen=True, slots=True)
class PatternLeg:
    """A `route` link from the node `left` to the node `right`, with its entries and its filter."""

    left: int
    right: int
    properties: Mapping[str, Any]
    where: Filter | None
    position: Position = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Pattern:
    """Nodes and edges in the order written. A path that begins with a link begins at `(self)`.

    The terms of a trailing `where` that are about one node are in that node's `where`. The others,
    such as `a.x = 1 or b.x = 1`, are here, with keys spelt `variable.property`.
    """

    nodes: tuple[PatternNode, ...]
    edges: tuple[PatternEdge, ...] = ()
    where: Filter | None = None
    routes: tuple[tuple[PatternLeg, ...], ...] = ()  # each run of `route` links in one path
