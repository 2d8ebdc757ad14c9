"""Converts resource requests to plan nodes: resolves names, converts units and binds links."""

from collections.abc import Callable, Sequence
from itertools import count

from graphmatch.model.catalog import Catalog
from graphmatch.model.errors import InputError, format_suggestion
from graphmatch.model.filters import Comparison, combine_filters
from graphmatch.model.plans import (
    CHILD,
    LinkConstraint,
    NamedResource,
    PlanNode,
    Relation,
    RequestOrigin,
    iter_plan_nodes,
)
from graphmatch.model.request import SLOT, THREAD, Link, Phase, ResourceRequest
from graphmatch.model.resources import NODE_TYPES, normalize_type_name
from graphmatch.model.units import get_unit_ratio
from graphmatch.planner.filter_validation import check_filter
from graphmatch.planner.threads import bind_thread_pools, bind_threads
from graphmatch.planner.totals import bind_node_conditions, bind_range_above_minimums, bind_total

ANYWHERE = Relation("anywhere")


# Returns the resources that match a name or a path, restricted to a type unless that is None.
type NameLookup = Callable[[str, str | None], Sequence[NamedResource]]


class RequestBinder:
    """Builds a tree of plan nodes under `root`, from one or more requests."""

    def __init__(self, catalog: Catalog, lookup: NameLookup) -> None:
        self._catalog = catalog
        self._lookup = lookup
        self._keys = count()
        self._labels: dict[str, PlanNode] = {}
        self._label_references: list[tuple[PlanNode, Link]] = []
        self._named_far_ends: dict[tuple[str | None, bool, Phase | None], PlanNode] = {}
        self.root = PlanNode(SLOT, [RequestOrigin(-1, None, 1)], is_implicit=True)

    def bind_requests(self, resource_requests: Sequence[ResourceRequest]) -> list[PlanNode]:
        """Bind `resource_requests`, and return the nodes that they added to `root.children`."""
        previous_child_count = len(self.root.children)
        self._labels, self._label_references, self._named_far_ends = {}, [], {}
        for resource_request in resource_requests:
            if resource_request.per == THREAD:
                message = f'"per: {THREAD}" needs a pool in a node or in a slot.'
                raise InputError(message, resource_request.position)
            plan_node = self._bind_request(resource_request, CHILD, (self.root,))
            self.root.children.append(plan_node)
        for near_end, link in self._label_references:
            assert isinstance(link.target, str)
            if link.target not in self._labels:
                raise InputError(
                    f'no requested resource has the label "{link.target}"', link.position
                )
            _add_link_constraints(near_end, link, self._labels[link.target])
        return self.root.children[previous_child_count:]

    def _bind_request(
        self, resource_request: ResourceRequest, relation: Relation, ancestors: tuple[PlanNode, ...]
    ) -> PlanNode:
        """Return the subtree for `resource_request`. `ancestors` begins at the root."""
        source = RequestOrigin(next(self._keys), resource_request.label, resource_request.count.min)
        plan_node = PlanNode(
            resource_request.type or "", [source], resource_request.count, relation=relation
        )
        plan_node.phase = resource_request.phase or ancestors[-1].phase
        if resource_request.type != SLOT:
            self._bind_resource(plan_node, resource_request)
        if resource_request.total:
            bind_total(plan_node, resource_request.total, resource_request.position)
        if resource_request.label is not None:
            self._labels[resource_request.label] = plan_node
        requests_by_child = {}  # `plan_node.children` also gets the far ends of their links
        for child_request in resource_request.children:
            child = self._bind_request(child_request, CHILD, (*ancestors, plan_node))
            plan_node.children.append(child)
            requests_by_child[child] = child_request
        for link in resource_request.links:
            self._bind_link(plan_node, link, ancestors)
        if plan_node.count.is_range:
            bind_range_above_minimums(plan_node, ancestors, resource_request.position)
        bind_thread_pools(requests_by_child, self._catalog)
        if plan_node.is_pool and plan_node.children:
            raise InputError(
                f"{plan_node.type} is a pool, which is allocated by amount: it cannot have "
                "children. Request them beside it.",
                resource_request.position,
            )
        if (
            plan_node.is_slot
            and plan_node.count.max is None
            and not any(map(_bounds_slot_copies, iter_plan_nodes([plan_node])))
        ):
            raise InputError(
                "this slot has only shared resources, so any number of copies fits. "
                "Give its range an end.",
                resource_request.position,
            )
        return plan_node

    def _bind_resource(self, plan_node: PlanNode, resource_request: ResourceRequest) -> None:
        """Set the type, filters, unit and sharing of `plan_node`, which is not a slot."""
        name = resource_request.name
        if (
            resource_request.type is None
            and name
            and normalize_type_name(name) in self._catalog.types
        ):
            plan_node.type, name = normalize_type_name(name), None
        for condition in (resource_request.where, resource_request.prefer):
            check_filter(condition, self._catalog, resource_request.position)
        plan_node.where, plan_node.prefer, plan_node.split = (
            resource_request.where,
            resource_request.prefer,
            resource_request.split,
        )
        if name is not None:
            self._resolve_name(plan_node, resource_request, name)
        type_info = self._catalog.get_type_info(plan_node.type)
        if resource_request.contiguous or resource_request.at_least:
            bind_node_conditions(plan_node, resource_request, self._catalog)
        plan_node.is_pool = type_info.is_pool
        is_in_threads = plan_node.type == "core" and resource_request.unit == THREAD
        if plan_node.is_pool:
            if not resource_request.takes_all:
                plan_node.unit_scale = self._compute_unit_scale(resource_request, plan_node.type)
            plan_node.takes_all = resource_request.takes_all
        elif type_info.count and (
            (resource_request.unit and not is_in_threads)
            or resource_request.count.min % 1
            or resource_request.takes_all
        ):
            raise InputError(
                f"{plan_node.type} is not a pool: its count is a whole number, with no unit.",
                resource_request.position,
            )
        else:
            plan_node.is_job_exclusive, plan_node.is_exclusive = (
                resource_request.sharing != "shared",
                resource_request.sharing == "exclusive",
            )
            plan_node.distinct = (
                plan_node.type in NODE_TYPES
                if resource_request.distinct is None
                else resource_request.distinct
            )
            if is_in_threads:
                bind_threads(plan_node, resource_request, self._catalog)
        if len(type_info.license_names) > 1 and name is None:
            if resource_request.where is None:
                names = ", ".join(type_info.license_names[:20])
                raise InputError(
                    f"name the licence that you want: {names}.", resource_request.position
                )
            plan_node.split = False

    def _resolve_name(
        self, plan_node: PlanNode, resource_request: ResourceRequest, name: str
    ) -> None:
        """Restrict `plan_node` to the resources that match `name`, by path if there is one."""
        matches = self._lookup(name, resource_request.type)
        if resource_request.type is None and len(matches) != 1:
            paths = ", ".join(match.path for match in matches[:20])
            if matches:
                raise InputError(
                    f'"{name}" names several resources: {paths}.', resource_request.position
                )
            # An unknown type leads to a refusal, not to an input error.
            plan_node.type = normalize_type_name(name)
        elif len(matches) == 1:
            plan_node.pinned_path, plan_node.type = matches[0].path, matches[0].type
        else:
            plan_node.where = combine_filters(
                Comparison("name", "=", matches[0].name if matches else name), plan_node.where
            )
        plan_node.is_named = True
        plan_node.is_outside_nodes = not any(match.in_node for match in matches)

    def _compute_unit_scale(self, resource_request: ResourceRequest, resource_type: str) -> float:
        """Return the factor from the requested unit to the first unit of `resource_type`."""
        units = self._catalog.get_type_info(resource_type).units
        if resource_request.unit is None:
            if len(units) > 1:
                unit_names = " and ".join(map(str, units))
                raise InputError(
                    f"give a unit: {resource_type} comes in {unit_names} here.",
                    resource_request.position,
                )
            return 1
        factor = get_unit_ratio(resource_request.unit, units[0])
        if factor is None:
            unit_description = f"is measured in {units[0]}" if units[0] else "has no unit"
            hint = format_suggestion(resource_request.unit, [unit for unit in units if unit])
            raise InputError(
                f'{resource_type} {unit_description} here, not in "{resource_request.unit}".{hint}',
                resource_request.position,
            )
        return int(factor) if factor.denominator == 1 else float(factor)

    def _bind_link(self, near_end: PlanNode, link: Link, ancestors: tuple[PlanNode, ...]) -> None:
        """Bind the target of `link`, as a child of `near_end` or through a link constraint.

        A link to a label is deferred until all labels of the request are known.
        """
        lineage = (*ancestors, near_end)
        if isinstance(link.target, str):
            self._label_references.append((near_end, link))
            return
        relation = _make_relation(link)
        far_end = self._bind_request(link.target, relation, lineage)
        far_end.is_far_end = not relation.downward
        is_job_level = far_end.is_far_end or link.target.per or near_end.is_pool
        if is_job_level and any(each.total for each in iter_plan_nodes([far_end])):
            message = 'the far end of a "uses" link or an incoming link has no "total".'
            raise InputError(message, link.position)
        if far_end.is_far_end and link.target.distinct is None:
            far_end.distinct = False
        if (
            link.incoming and far_end.is_exclusive
        ):  # the near end is inside it, so the job needs access
            far_end.is_exclusive, far_end.distinct = False, True
        per = link.target.per
        if per == THREAD:
            raise InputError(f'the far end of a link cannot be "per: {THREAD}".', link.position)
        if per is None and near_end.is_slot and far_end.is_far_end:
            per = "job" if far_end.type == "license" else "slot"
        if per is None and self._is_shared_named_resource(far_end, lineage):
            per = "job"  # the resource is unique, so all matches of `near_end` share it
            far_end = self._named_far_ends.setdefault(
                (far_end.pinned_path, far_end.is_job_exclusive, far_end.phase), far_end
            )
        if per is None and not near_end.is_pool:
            near_end.children.append(far_end)
            for member in far_end.members:
                member.relation = relation
            return
        far_end.relation, far_end.is_far_end = ANYWHERE, True
        slot = next(ancestor for ancestor in reversed(lineage) if ancestor.is_slot)
        owner = self.root if per == "job" else slot if per else ancestors[-1]
        if per is None:  # a pool has no children, so its far end is a sibling
            far_end.analysis.binding_slot = owner
        if far_end not in owner.children:
            owner.children.append(far_end)
        _add_link_constraints(near_end, link, far_end)

    def _is_shared_named_resource(self, far_end: PlanNode, lineage: Sequence[PlanNode]) -> bool:
        """Return whether `far_end` is one named resource that the whole job can share.

        It cannot be shared if an exclusive node of `lineage` may be it or contain it.
        """
        if (
            not (far_end.is_far_end and far_end.pinned_path)
            or far_end.is_pool
            or far_end.children
            or far_end.distinct
        ):
            return False
        exclusive_types = (ancestor.type for ancestor in lineage if ancestor.is_exclusive)
        return not any(
            far_end.type
            in {resource_type} | self._catalog.get_type_info(resource_type).descendant_types
            for resource_type in exclusive_types
        )


def _bounds_slot_copies(plan_node: PlanNode) -> bool:
    """Return whether `plan_node` can have only finitely many matches."""
    has_bounded_total = bool(plan_node.total and plan_node.total.count.max)
    return plan_node.is_pool or plan_node.is_exclusive or plan_node.distinct or has_bounded_total


def _make_relation(link: Link) -> Relation:
    has_default_hops = link.kind == "contains" and link.hops == (1, None)
    return Relation(link.kind, link.incoming, None if has_default_hops else link.hops)


def _add_link_constraints(near_end: PlanNode, link: Link, target: PlanNode) -> None:
    """Constrain each member of `near_end` to be linked to each member of `target`."""
    for far_end in target.members:
        members = [member for member in near_end.members if member is not far_end]
        for member in [member for member in members if not member.is_pool] or members:
            if member.is_pool and far_end.is_pool:
                raise InputError(
                    "a request cannot link two pools. A debit follows the cluster's USES edges.",
                    link.position,
                )
            member.link_constraints.append(LinkConstraint(_make_relation(link), far_end))
