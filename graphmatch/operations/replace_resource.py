"""Replaces a job's failed resources with its spares or with free ones. Tasks keep their ranks."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from graphmatch.model.anchors import ResourceRef, get_path
from graphmatch.model.errors import Conflict
from graphmatch.model.jobs import Job
from graphmatch.model.refusals import NoMatch, Shortfall
from graphmatch.model.resources import list_ancestor_paths
from graphmatch.operations.job_modifier import JobModifier, exclude_job_holds, get_modifiable_job
from graphmatch.operations.selectors import resolve_selectors
from graphmatch.operations.timing import list_nested_jobs, reconcile_nested_jobs
from graphmatch.operations.unit_of_work import LocatedHolds, UnitOfWork
from graphmatch.search.placement import MatchRecord, StoredRecord
from graphmatch.search.records import (
    PathPredicate,
    get_attributes,
    iter_records,
    list_record_paths,
    make_subtree_predicate,
    mark_movable_records,
    remove_records,
)
from graphmatch.search.revision import Revision
from graphmatch.search.views import AvailabilityView
lazy from graphmatch.operations.routing.reroute import Rerouter, is_way_lost


def replace_resource(uow: UnitOfWork, job_id: str, resource: str) -> Job:
    """Replace the resources that the selector `resource` names, in the job and its nested jobs."""
    job = get_modifiable_job(uow, job_id)
    resources = resolve_selectors(uow, resource)
    for anchor, part in resources.values():
        uow.working_set.set_down(anchor, anchor.down | 1 << part, is_override=True)
    return _replace_resources(uow, job, resources)


def require_whole_holds(job: Job, paths: Collection[str]) -> None:
    """Raise Conflict if one of `paths` is inside an exclusive hold, or `job` holds none of it."""
    owned = {hold.path for hold in job.holds if hold.exclusive}
    touched = {path for hold in job.holds for path in (hold.path, *list_ancestor_paths(hold.path))}
    for path in paths:
        if owner := next(
            (ancestor for ancestor in list_ancestor_paths(path) if ancestor in owned), None
        ):
            raise Conflict(f"job {job.id} holds {path} only as a part of {owner}. Name that.")
        if path not in touched:
            raise Conflict(f"job {job.id} holds nothing of {path}.")


def _replace_resources(uow: UnitOfWork, job: Job, resources: Mapping[str, ResourceRef]) -> Job:
    is_lost = make_subtree_predicate(resources)
    if not job.routes:
        changed, located_holds = _replace_matches(uow, job, resources, is_lost)
    elif any(is_way_lost(route, is_lost) for route in job.routes):
        changed, located_holds = _reroute_job(uow, job, resources, is_lost)
    else:
        try:
            changed, located_holds = _replace_matches(uow, job, resources, is_lost)
        except NoMatch:  # a stage may still move to another site
            changed, located_holds = _reroute_job(uow, job, resources, is_lost)
    before, after = ({hold.path for hold in version.holds} for version in (job, changed))
    details = {"resources": list(resources), "by": sorted(after - before)}
    changed = uow.update_job(job, changed, located_holds, "replaced", **details)
    if nested_jobs := list_nested_jobs(uow, job):
        removed = {**resources, **uow.working_set.locate(before - after)}
        is_removed = make_subtree_predicate(removed)
        for child in nested_jobs:
            if any(map(is_removed, list_record_paths(child.matches))):
                _replace_resources(uow, child, removed)
        reconcile_nested_jobs(uow, job, changed)
    return changed


def _reroute_job(
    uow: UnitOfWork, job: Job, resources: Collection[str], is_lost: PathPredicate
) -> tuple[Job, LocatedHolds]:
    summary = f"No route of {job.id} avoids {min(resources)} while its other stages stay."
    uow.working_set.complete(uow.ledger.catalog)
    with exclude_job_holds(uow, job):
        return Rerouter(uow, job, is_lost).reroute(summary)


def _replace_matches(
    uow: UnitOfWork, job: Job, resources: Mapping[str, ResourceRef], is_lost: PathPredicate
) -> tuple[Job, LocatedHolds]:
    """Return `job` with other matches in place of the lost ones, and its holds. Store nothing."""
    modifier = JobModifier(uow, job)
    lost_path = next(filter(is_lost, list_record_paths(modifier.records)), None)
    if lost_path is None:
        require_whole_holds(job, resources)
        raise Conflict(
            f"job {job.id} holds {next(iter(resources))} only because a debit flows to it."
        )
    record_variants = [modifier.records]
    nodes = {
        anchor.path for anchor, part in resources.values() if part and anchor.blueprint.is_node
    }
    if nodes and job.request:
        # Fallback for a node without another such part: the colocated matches move as well.
        record_variants.append(mark_movable_records(modifier.records, is_lost, nodes))

    def try_replacement(view: AvailabilityView, same_sizes: bool) -> Revision | None:
        if not view.status:
            with _ignore_stored_statuses(uow):
                return try_replacement(replace(view, status=True), same_sizes)
        revisions = (
            _fill_lost_matches(uow, modifier, records, is_lost, view, same_sizes)
            for records in record_variants
        )
        return next(filter(None, revisions), None)

    with exclude_job_holds(uow, job):
        revision = modifier.require_revision(
            try_replacement, f"No resource can replace {lost_path} in {job.id}."
        )
        views = revision.search.candidates.phase_views.views
        if not any(views[gap.goal.plan_node.phase].windows for gap in revision.gaps):
            raise Conflict(f"job {job.id} had {lost_path} for a phase that is over.")
        changed, located_holds = modifier.apply_revision(revision, is_lost)
    if kept_paths := [hold.path for hold in changed.holds if is_lost(hold.path)]:
        raise NoMatch(
            "impossible", Shortfall(f"Other debits of {job.id} flow through {kept_paths[0]}.")
        )
    return changed, located_holds


@contextmanager
def _ignore_stored_statuses(uow: UnitOfWork) -> Iterator[None]:
    """Treat every resource as up, except those that are excluded only for being replaced."""
    working_set = uow.working_set
    working_set.complete(uow.ledger.catalog)
    stored_masks = uow.anchors.fetch_down_masks(working_set.anchors)
    current_masks = {anchor: anchor.down for anchor in stored_masks}
    for anchor, mask in stored_masks.items():
        working_set.set_down(anchor, anchor.down & ~mask, is_override=True)
    try:
        yield
    finally:
        for anchor, mask in current_masks.items():
            working_set.set_down(anchor, mask, is_override=True)


def _fill_lost_matches(
    uow: UnitOfWork,
    modifier: JobModifier,
    records: Sequence[StoredRecord],
    is_lost: PathPredicate,
    view: AvailabilityView,
    same_sizes: bool,
) -> Revision | None:
    """Return a revision that replaces the lost matches in `records`, or None if none exists.

    The first search may use every usable spare. A second one removes only the spares that the first
    used, so that the job keeps the others.
    """

    def fill_with_spares(spares: Sequence[StoredRecord]) -> Revision | None:
        revision = modifier.build_revision(remove_records(records, spares), is_lost, view)
        anchors = (
            anchor for anchor, _ in uow.working_set.locate(list_record_paths(spares)).values()
        )
        return revision if revision.fill_gaps(anchors, same_sizes) else None

    spares = [record for record in iter_records(records) if "spare" in get_attributes(record)]
    usable_spares = [spare for spare in spares if not any(map(is_lost, list_record_paths([spare])))]
    if not usable_spares or not any(
        map(is_lost, list_record_paths(remove_records(records, spares)))
    ):
        return fill_with_spares([])
    revision = fill_with_spares(usable_spares)
    if revision is None:
        return None
    new_matches = revision.search.state.matches[revision.kept_count :]
    matched_paths = {
        get_path(resource)
        for match in new_matches
        if not match.plan_node.is_slot
        for resource in match.list_resources()
    }
    used_spares = [
        spare for spare in usable_spares if not matched_paths.isdisjoint(_list_leaf_paths(spare))
    ]
    return (
        revision
        if len(used_spares) == len(usable_spares)
        else fill_with_spares(used_spares) or revision
    )


def _list_leaf_paths(spare: StoredRecord) -> list[str]:
    """Return the paths of the leaves of `spare`, which, unlike its node, no other spare shares."""
    return [
        path
        for record in map(MatchRecord.from_stored, iter_records([spare]))
        if "amounts" not in record.attributes
        and all("amounts" in get_attributes(child) for child in record.children)
        for path in record.paths
    ]
