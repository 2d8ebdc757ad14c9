"""A link pattern with its words resolved against a cluster, ready to compile to Cypher."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from graphmatch.model.filters import Filter
from graphmatch.model.patterns import EdgeKind
from graphmatch.model.request import Hops

JOB, HOLD = "job", "hold"


@dataclass(eq=False)
class QueryTerm:
    """One column of a query's result: a resource, a job or a hold."""

    column: str
    record: str | None = None  # JOB or HOLD; None for a resource
    types: frozenset[str] = frozenset()  # the resource's allowed types; empty means any
    keys: Sequence[str] | None = None  # the paths or job ids that its name resolves to
    where: Filter | None = None
    is_variable: bool = False
    minimum: float = 0  # the count or pool amount required for each match of `parent`
    unit_factors: Mapping[str, float] | None = (
        None  # the factor from each unit to that of `minimum`
    )
    parent: QueryTerm | None = None

    @property
    def is_shown(self) -> bool:
        return not self.column.startswith("_")


@dataclass(frozen=True)
class QueryJoin:
    """A link from `source` to `target`. `hold` is the term for the edge of a job's hold."""

    kind: EdgeKind
    source: QueryTerm
    target: QueryTerm
    hops: Hops | None = None
    hold: QueryTerm | None = None


@dataclass
class PatternQuery:
    terms: list[QueryTerm] = field(default_factory=list)  # in the order written
    joins: list[QueryJoin] = field(default_factory=list)
    where: Filter | None = None  # over several terms; its keys are `index.property`
