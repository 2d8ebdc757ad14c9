"""A request bound to one cluster: the planner's output and the search's input."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from graphmatch.model.catalog import Catalog
from graphmatch.model.counts import ONE, Count
from graphmatch.model.filters import Filter
from graphmatch.model.node_tiers import NodeTier
from graphmatch.model.request import SLOT, Hops, Phase, TaskGroup

NOW, NEVER = -math.inf, math.inf  # horizons: stored free counts are exact, or are ignored
WATTS = "watts"  # the property for a node's own power draw
MAX_PHASE_REPEATS = 10_000
SMALL_SPAN = 512  # a container of up to this many anchors is fetched whole


class Relation(NamedTuple):
    """How a plan node's matches relate to those of its parent, or of a labelled node.

    In addition to the three link kinds, `serves` selects a pool that the parent uses or that
    nothing uses, and `anywhere` a resource that depends only on its parent's count.
    """

    kind: Literal["contains", "has-a", "uses", "serves", "anywhere"]
    incoming: bool = False
    hops: Hops | None = None

    @property
    def downward(self) -> bool:
        return self.kind in ("contains", "has-a") and not self.incoming


CHILD = Relation("has-a")
INSIDE = Relation("contains")


class CandidateFilter(NamedTuple):
    """A necessary condition for an anchor to contain a match. False positives are allowed."""

    types: tuple[str, ...]
    positions: tuple[int, int]
    minimum_free: tuple[tuple[str, float], ...] = ()
    where: Filter | None = None
    # The minimum count and the filter of the nodes below it.
    contained_nodes: tuple[int, CandidateFilter] | None = None
    minimum_order: int = 0  # nodes earlier in the packing order have too little free now

    def list_minimum_counts(self, uses_free_counts: bool) -> list[tuple[str, float]]:
        """Return the name and the minimum of each free count, less a tolerance for rounding."""
        return [
            ("free_" + resource_type, amount - 1e-6 if uses_free_counts else 0)
            for resource_type, amount in self.minimum_free
        ]


class CandidateQuery(NamedTuple):
    """A candidate filter, the sort order, and the time up to which free counts are valid.

    A node with too little free now is excluded, unless one of its holds ends by `horizon`.
    """

    filter: CandidateFilter
    uses_packing_order: bool
    horizon: float
    position_mask: int = -1  # anchors outside this mask of positions need not be returned
    tier: NodeTier | None = None  # if set, only its nodes are returned


class NamedResource(NamedTuple):
    """A resource that matches a name."""

    path: str
    name: str
    type: str
    in_node: bool
    is_user_named: bool  # the name is from the cluster's files, not generated


class RequestOrigin(NamedTuple):
    """The resource request behind `copies` of a plan node's matches. `key` is its index."""

    key: int
    label: str | None
    copies: float


@dataclass(eq=False)
class LinkConstraint:
    """Requires each match of a plan node to have `relation` to a match of `target`."""

    relation: Relation
    target: PlanNode
    is_target_matched_first: bool = False  # `target` is always matched before the constrained node


class Operand(NamedTuple):
    """One side of a `ValueConstraint`: the property `key` of the matches of `plan_node`."""

    plan_node: PlanNode
    key: str
    descent: tuple[PlanNode, ...] = ()  # from a child of the scope down to `plan_node`


@dataclass(eq=False)
class ValueConstraint:
    """Below each match of `scope`, all values of `operands` are equal, or else the sides differ.

    With one operand, its matches differ from each other.
    """

    is_equal: bool
    operands: list[Operand]
    scope: PlanNode
    is_job_wide: bool = False  # the job has only one match of `scope`


class PoolConfinement(NamedTuple):
    """A pool of `slot` lies outside compute nodes, or in one that its copy's `sources` matched."""

    slot: PlanNode
    sources: list[PlanNode]
    is_only_in_nodes: bool  # then an exclusive source does not keep it out


@dataclass(eq=False, slots=True)
class NodeAnalysis:
    """What the planner derives about a `PlanNode` once the tree has its final shape."""

    # For the target of a link constraint: the slot in each copy of which it is matched again.
    binding_slot: PlanNode | None = None
    is_constraint_target: bool = False
    # The plan nodes for whose matches `SearchState.get_scoped_matches` finds this one's.
    recorded_scopes: frozenset[PlanNode] = frozenset()
    scoped_constraints: list[ValueConstraint] = field(default_factory=list)  # it is their scope
    # Its matches have no children or links, so the search can take many in one step.
    is_bulk_matchable: bool = False
    is_task_leaf: bool = False  # tasks bind to its matches, not to its children's
    is_self_contained: bool = False  # all descendants are inside its match, and have no links
    is_isolated: bool = False  # its children's matches affect no other plan node
    has_link_constraints: bool = False  # it or a descendant has link constraints
    is_outer_range: bool = False  # a range whose matches may be moved so that it can grow
    range_depth: int = 0
    is_in_nodes: bool = False  # some resource of its type is inside a compute node
    is_uses_target: bool = False  # a pool that a USES edge may lead to
    is_only_in_nodes: bool = False  # every resource of its type is inside a compute node
    debits_upstream: bool = False  # a debit also applies to upstream pools, over USES edges
    is_self_nesting: bool = False  # resources of its type may contain each other
    # Its children, and a counting node for each type that several of them consume.
    capacity_checks: list[PlanNode] = field(default_factory=list)
    # The nodes of its subtree that have `prefer`.
    nodes_with_preferences: list[PlanNode] = field(default_factory=list)
    candidate_filters: tuple[CandidateFilter, ...] = ()
    # Its children's fit count in an idle anchor depends only on the blueprint and part.
    is_idle_fit_cacheable: bool = False
    is_filling_reusable: bool = False  # it fills all compute nodes in the same state identically
    is_share_filling_reusable: bool = False  # the same, for equal shares of the totals below it
    # A slot in one node whose members are leaves and pools of different types, with exact counts.
    has_plain_members: bool = False
    # For each descendant with a total: the fewest and the most of its matches below one match.
    share_bounds: dict[PlanNode, tuple[int, float]] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class NodeCache:
    """Results that searches memoize for a `PlanNode`; the only part of a plan that they mutate."""

    idle_fit_counts: dict[Any, int] = field(default_factory=dict)  # by blueprint and part
    fillings: dict[Any, Any] = field(default_factory=dict)  # by the compute node's state
    selections: dict[Any, Any] = field(default_factory=dict)  # of parts, by the free parts
    slot_fillings: dict[Any, Any] = field(default_factory=dict)  # by the free parts and count


@dataclass(eq=False)
class PlanNode:
    """A resource request, or several equivalent slots, bound to a cluster's catalog."""

    type: str
    origins: list[RequestOrigin]
    count: Count = ONE
    children: list[PlanNode] = field(default_factory=list)
    relation: Relation = CHILD
    is_plain_child: bool = False  # written as a plain child, so the rules for pools apply
    # For a pool with the relation `serves`: its copy as a plain member of its slot.
    slot_member: PlanNode | None = None
    is_pool: bool = False
    unit_scale: float = 1  # converts a pool's count to the first unit of its type
    is_job_exclusive: bool = False  # no other job may use the resource
    is_exclusive: bool = False  # no other match of this job may use it either
    distinct: bool = False
    split: bool = True
    where: Filter | None = None
    prefer: Filter | None = None
    pinned_path: str | None = None  # the path of the one resource that it names
    is_named: bool = False
    phase: Phase | None = None
    link_constraints: list[LinkConstraint] = field(default_factory=list)
    value_constraints: list[ValueConstraint] = field(default_factory=list)
    confinement: PoolConfinement | None = None
    is_far_end: bool = False  # the far end of a link, and so not a member of its parent
    spares: int = 0
    is_outside_nodes: bool = False  # its name or its context puts it outside compute nodes
    # A node outside the tree, whose `count` is the number of this one's matches in the whole job.
    total: PlanNode | None = None
    takes_all: bool = False  # a pool whose whole size is debited
    # For compute nodes: conditions on all the matches in the job; see `ResourceRequest`.
    contiguous: bool = False
    at_least: tuple[tuple[int, Filter], ...] = ()

    # For cores that are counted in threads: the most threads that one core gives, and the sibling
    # pools that are debited for each thread of the cores that it holds.
    threads_per_core: int = 0
    thread_pools: list[PlanNode] = field(default_factory=list)
    is_per_thread: bool = False  # it is one of its sibling's `thread_pools`

    # For a slot: each copy is confined to one compute node, or to one smallest container of these
    # types.
    is_node_scoped: bool = False
    colocated_types: frozenset[str] = frozenset()
    is_implicit: bool = False  # added by the planner; not in the request

    analysis: NodeAnalysis = field(default_factory=NodeAnalysis)
    cache: NodeCache = field(default_factory=NodeCache, repr=False)

    def __post_init__(self) -> None:
        self.is_slot = self.type == SLOT
        self.key = self.origins[0].key

    @property
    def is_divided(self) -> bool:
        """Whether its count below each parent match is chosen to meet a total."""
        return bool(self.total or self.analysis.share_bounds)

    @property
    def members(self) -> list[PlanNode]:
        """The topmost resource nodes: the node itself, or those that a slot groups."""
        if not self.is_slot:
            return [self]
        return [
            member for child in self.children if not child.is_far_end for member in child.members
        ]


@dataclass(eq=False)
class Plan:
    root: PlanNode  # a slot without a scope, around the whole request
    catalog: Catalog
    tasks: tuple[TaskGroup, ...] = ()
    layout: str = "distribute"
    constraint: Filter | None = None
    prefer: Filter | None = None
    power: float | None = None
    nodes: list[PlanNode] = field(default_factory=list)  # in preorder
    range_nodes: list[PlanNode] = field(default_factory=list)  # the outermost first
    # The plan nodes that have a total, each by its `total`.
    totals: Mapping[PlanNode, PlanNode] = field(default_factory=dict)
    conditional_nodes: Sequence[PlanNode] = ()  # those with `contiguous` or `at_least`
    phases: tuple[Phase, ...] = ()
    value_constraints: list[ValueConstraint] = field(default_factory=list)
    routes: tuple[Mapping[str, Any], ...] = ()  # the chosen routes that it matches; see `Job`
    types: frozenset[str] = frozenset()
    original_request_count: int = (
        0  # keys from this value up belong to the requests that grew the job
    )
    reads_mutable_properties: bool = False  # a filter names `status` or a free count
    follows_edges: bool = False  # it follows HAS_A or USES edges, or counts hops
    owns_anchor_container: bool = False  # it holds a container of anchors exclusively
    counting_nodes: Mapping[str, PlanNode] = field(
        default_factory=dict
    )  # a counting node for each type
    units: Mapping[str, str | None] = field(default_factory=dict)  # by type, for every pool type


def iter_plan_nodes(plan_nodes: Iterable[PlanNode]) -> Iterator[PlanNode]:
    """Yield `plan_nodes` and their descendants in preorder."""
    for plan_node in plan_nodes:
        yield plan_node
        yield from iter_plan_nodes(plan_node.children)


def list_all_ranges(plan: Plan) -> list[PlanNode]:
    """Return the ranges that are maximized, then the others, which are chosen to meet totals."""
    return plan.range_nodes + [
        plan_node
        for plan_node in (plan.nodes if plan.totals else ())
        if plan_node.is_divided
        and plan_node.count.is_range
        and plan_node.total not in plan.range_nodes
    ]


def sum_minimum_amounts(plan_node: PlanNode, contended_only: bool = False) -> dict[str, float]:
    """Return the minimum amount of each type that one match of `plan_node` consumes inside it.

    With `contended_only`, include only the types that more than one descendant consumes. Threads
    count as fractions of cores, so the amounts are averages over the matches in one compute node.
    """
    is_root = plan_node.key == -1
    totals: dict[str, float] = {}
    consumer_counts: Counter[str] = Counter()

    def add_children(parent: PlanNode, multiplier: float) -> None:
        for child in parent.children:
            is_inside = child.is_slot or child.relation == INSIDE
            if child.phase != plan_node.phase or not (is_inside or is_root):
                continue
            if child.is_per_thread or child.takes_all:
                continue
            amount = multiplier * (child.count.min * child.unit_scale + child.spares)
            if child.total and is_root:
                amount = max(amount, child.total.count.min)
            if child.is_pool and not (parent.analysis.is_self_contained or is_root):
                continue  # it may come from outside, over a USES edge
            if child.threads_per_core:
                if contended_only and not is_root:
                    continue  # a core that the job already holds may have threads left
                amount /= child.threads_per_core
            if child.is_pool or (
                (child.is_exclusive or child.distinct) and not child.analysis.is_self_nesting
            ):
                totals[child.type] = totals.get(child.type, 0) + amount
                consumer_counts[child.type] += 1
            if not child.is_pool:
                add_children(child, amount)

    add_children(plan_node, 1)
    return {
        resource_type: total
        for resource_type, total in totals.items()
        if consumer_counts[resource_type] > contended_only
    }
