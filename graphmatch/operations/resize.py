"""Growing and shrinking a job, within the ranges of its request."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from graphmatch.model.errors import Conflict, InputError
from graphmatch.model.jobs import Job
from graphmatch.model.plans import Plan, PlanNode, iter_plan_nodes, list_all_ranges
from graphmatch.model.request import Request, iter_resource_requests
from graphmatch.model.resources import NODE_TYPES
from graphmatch.operations.job_modifier import JobModifier, exclude_job_holds, get_modifiable_job
from graphmatch.operations.replace_resource import require_whole_holds
from graphmatch.operations.requests import RequestLike, parse_request
from graphmatch.operations.selectors import resolve_selectors
from graphmatch.operations.timing import list_nested_jobs, reconcile_nested_jobs
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.planner.plan import find_spare_template
from graphmatch.search.records import make_subtree_predicate, prune_records
from graphmatch.search.revision import Revision
from graphmatch.search.state import Match
from graphmatch.search.total_growth import count_matches
from graphmatch.search.views import AvailabilityView
lazy from graphmatch.operations.routing.reroute import is_route_hit

_GROWTH_FAILURE = "There are not enough free resources for the job to grow."


def parse_growth(transactions: TransactionManager, amount: RequestLike | int) -> Request | int:
    """Return the argument of `grow_job` as a request or a validated count."""
    if not isinstance(amount, int):
        return parse_request(transactions, amount)
    if isinstance(amount, bool) or not 0 < amount < 10**15:
        raise InputError("a job grows by a request, or by a number above 0.")
    return amount


def grow_job(uow: UnitOfWork, job_id: str, growth: Request | int) -> Job:
    """Add to the job the resources of a request, or `growth` more of its counted resource."""
    job = get_modifiable_job(uow, job_id)
    if job.end_or_infinity <= uow.now:
        raise Conflict(f"job {job.id} is past its end. Extend it first.")
    with exclude_job_holds(uow, job):
        modifier, revision = (
            _grow_by_count(uow, job, growth)
            if isinstance(growth, int)
            else _grow_by_request(uow, job, growth)
        )
        grown, located_holds = modifier.apply_revision(revision)
    if isinstance(growth, Request) and job.request:
        grown = replace(grown, grown=(*job.grown, growth.text))
    added = sorted({hold.path for hold in set(grown.holds).difference(job.holds)})
    return uow.update_job(job, grown, located_holds, "grown", resources=added)


def shrink_job(uow: UnitOfWork, job_id: str, resources: str | Iterable[str], final: bool) -> Job:
    """Release the job's holds at or inside `resources`, and the job itself if none remains.

    Unless `final` is set or the job is past its end, its counts must stay within their ranges.
    """
    job = get_modifiable_job(uow, job_id)
    _require_started(job)
    paths = resolve_selectors(uow, resources)
    require_whole_holds(job, paths)
    is_lost, modifier = make_subtree_predicate(paths), JobModifier(uow, job)
    records = prune_records(modifier.records, modifier.plan.root, is_lost)
    if final and records and all(a.blueprint.is_node and not part for a, part in paths.values()):
        # Storage outside a slot's node is still in use while the job's other nodes finish.
        records = prune_records(modifier.records, modifier.plan.root, is_lost, keeps_pools=True)
    if records and job.routes and is_route_hit(job, is_lost):
        raise Conflict(f"job {job.id} needs that for a route. Replace it, or release the job.")
    revision = modifier.build_revision(records)
    if not (final or job.end_or_infinity <= uow.now):
        _require_in_range(revision)
    if not records:
        if nested_jobs := list_nested_jobs(uow, job):
            raise Conflict(f"job {nested_jobs[0].id} runs within {job.id}. Release it first.")
        uow.release_jobs([job.id])
        return uow.get_job(job.id)
    shrunk, located_holds = modifier.apply_revision(revision, is_lost)
    if kept_paths := [hold.path for hold in shrunk.holds if is_lost(hold.path)]:
        raise Conflict(
            f"job {job.id} holds {kept_paths[0]} because its other debits flow through it."
        )
    shrunk = uow.update_job(job, shrunk, located_holds, "shrunk", resources=list(paths))
    reconcile_nested_jobs(uow, job, shrunk)
    return shrunk


def _grow_by_count(uow: UnitOfWork, job: Job, growth: int) -> tuple[JobModifier, Revision]:
    """Return a revision with `growth` more matches of the node from `_find_counted_node`."""
    _require_started(job)
    modifier = JobModifier(uow, job)
    plan_node = _find_counted_node(job, modifier.plan)

    def try_growth(view: AvailabilityView, same_sizes: bool) -> Revision | None:
        revision = modifier.build_revision(view=view)
        if counted := modifier.plan.totals.get(plan_node):
            _require_total_in_range(revision, plan_node, growth)
            return revision if revision.add_to_total(counted, growth) else None
        for parent_match in revision.list_parent_matches(plan_node):
            revision.add_gap(
                plan_node, parent_match, plan_node.origins[0], growth * plan_node.unit_scale
            )
        if not revision.gaps:
            raise Conflict(f"job {job.id} has nothing left to add to. Grow it by a request.")
        goals = (gap.goal for gap in revision.gaps)
        _require_in_range(
            revision, [(goal.plan_node, goal.parent_match, goal.remaining) for goal in goals]
        )
        return revision if revision.fill_gaps(same_sizes=same_sizes) else None

    return modifier, modifier.require_revision(try_growth, _GROWTH_FAILURE)


def _grow_by_request(uow: UnitOfWork, job: Job, growth: Request) -> tuple[JobModifier, Revision]:
    """Return a revision that also satisfies the request `growth`."""
    added = growth.alternatives[0]
    if len(growth.alternatives) > 1 or added.work or added.power or added.routes:
        raise InputError(
            "a job grows by one definite request: no alternatives, routes, work or power."
        )
    modifier = JobModifier(uow, job, added)
    if job.request is None and modifier.plan.phases:
        raise Conflict(f"job {job.id} was adopted, and so has no request to keep a phase in.")
    first_key = sum(
        1 for request in modifier.requests for _ in iter_resource_requests(request.resources)
    )

    def try_growth(view: AvailabilityView, _: bool) -> Revision | None:
        revision = modifier.build_revision(view=view)
        root = revision.search.root
        for plan_node in root.plan_node.children:
            for source in (source for source in plan_node.origins if source.key >= first_key):
                revision.add_gap(plan_node, root, source, source.copies * plan_node.unit_scale)
                if plan_node.spares:
                    revision.add_gap(plan_node, root, source, plan_node.spares, spare=True)
        return revision if revision.fill_gaps() else None

    revision = modifier.require_revision(try_growth, _GROWTH_FAILURE)
    revision.grow_ranges(lambda plan_node: plan_node.key >= first_key)
    _require_in_range(revision)
    return modifier, revision


def _require_started(job: Job) -> None:
    """Raise Conflict for a reservation: a rematch from its request would undo the resize."""
    if job.state == "reserved" and job.request is not None:
        raise Conflict(f"job {job.id} has not started. Release it, and reserve another size.")


def _find_counted_node(job: Job, plan: Plan) -> PlanNode:
    """Return the plan's outermost range or total, else its compute nodes or their slot."""
    if ranges := [
        plan_node
        for plan_node in (*plan.range_nodes, *plan.totals)
        if plan_node.key < plan.original_request_count
    ]:
        return ranges[0]
    original_nodes = sorted(
        (
            plan_node
            for plan_node in plan.root.children
            if plan_node.key < plan.original_request_count
        ),
        key=lambda n: n.key,
    )
    if job.request is None:
        original_nodes = [plan_node for plan_node in original_nodes if plan_node.is_job_exclusive]
    if not any(
        plan_node.is_slot or plan_node.type in NODE_TYPES
        for plan_node in iter_plan_nodes(original_nodes)
    ):
        raise Conflict(f"job {job.id} counts neither nodes nor slots. Grow it by a request.")
    plan_node = find_spare_template(original_nodes)
    ancestors = (
        ancestor
        for ancestor in iter_plan_nodes(original_nodes)
        if ancestor.count.min > 1 and plan_node in iter_plan_nodes([ancestor])
    )
    return next(ancestors, plan_node)


def _require_in_range(
    revision: Revision, additions: Collection[tuple[PlanNode, Match, float]] = ()
) -> None:
    """Raise Conflict unless each range allows its count in `revision` plus `additions`.

    The outermost range also counts the resources of its type that added requests matched.
    """
    search = revision.search
    plan, debits = search.candidates.plan, search.candidates.pool_allocator.debits
    ranges = [
        plan_node
        for plan_node in list_all_ranges(plan)
        if plan_node.key < plan.original_request_count
    ]
    sizes = [
        (
            match.plan_node,
            match.parent_match,
            debits[match].amount if match.plan_node.is_pool else match.size,
        )
        for match in (search.state.matches if ranges else ())
        if not match.spare
    ]
    for plan_node in ranges:
        if plan_node in plan.totals:
            _require_total_in_range(revision, plan_node)
            continue
        counts: dict[Match | None, float] = dict.fromkeys(
            revision.list_parent_matches(plan_node), 0
        )
        for matched_node, parent_match, size in (*sizes, *additions):
            if matched_node is plan_node:
                counts[parent_match] += size / plan_node.unit_scale
        extra: float = 0
        if plan_node is ranges[0] and plan_node.analysis.is_outer_range:
            unit, amount = _get_count_unit(plan_node)
            added_nodes = {
                n
                for n in plan.nodes
                if n.type == unit.type and n.key >= plan.original_request_count
            }
            extra = (
                sum(
                    size
                    for matched_node, _, size in sizes
                    if matched_node in added_nodes and not matched_node.is_far_end
                )
                / amount
            )
        for count in counts.values() or [0] * plan_node.analysis.is_outer_range:
            total = round(count + extra / max(1, len(counts)), 6)
            _require_allowed(plan_node, int(total) if total == int(total) else total)


def _require_total_in_range(revision: Revision, total: PlanNode, growth: int = 0) -> None:
    """Raise Conflict if `total` is a range that excludes its value in `revision` plus `growth`."""
    if total.count.is_range:
        counted = revision.search.candidates.plan.totals[total]
        _require_allowed(total, count_matches(counted, revision.search) + growth)


def _require_allowed(plan_node: PlanNode, count: float) -> None:
    if not plan_node.count.allows(count):
        raise Conflict(
            f"the job's count of {plan_node.type} would be {count:g}, "
            f"and its request allows {plan_node.count}."
        )


def _get_count_unit(plan_node: PlanNode) -> tuple[PlanNode, float]:
    """Return the first non-slot node at or below `plan_node`, and its amount per match."""
    amount = plan_node.unit_scale
    while plan_node.is_slot and plan_node.children:
        plan_node = plan_node.children[0]
        amount *= plan_node.count.min * plan_node.unit_scale
    return plan_node, amount
