"""Checks whether holds are available in a view, and finds the jobs that conflict with them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from graphmatch.model.anchors import ActiveHold, Anchor, ResourceRef
from graphmatch.model.jobs import Hold
from graphmatch.model.sorting import get_shortlex_sort_key
from graphmatch.search.pool_allocator import TOLERANCE
from graphmatch.search.views import AvailabilityView, Window
from graphmatch.search.working_set import WorkingSet


def find_conflicts(
    working_set: WorkingSet, holds: Sequence[tuple[ResourceRef, Hold]], view: AvailabilityView
) -> dict[str, list[str]]:
    """Map the path of each of `holds` that is unavailable in `view` to the conflicting job ids."""
    views = {view.windows[0]: view}
    holds_by_resource: dict[tuple[ResourceRef, bool], list[Hold]] = {}
    for resource, hold in holds:
        holds_by_resource.setdefault((resource, hold.exclusive), []).append(hold)
    job_ids_by_path: dict[str, set[str]] = {}
    for (resource, exclusive), resource_holds in holds_by_resource.items():
        for window, amount in _iter_loads(resource_holds, view.windows[0]):
            window_view = views.get(window) or views.setdefault(window, view.with_window(*window))
            if not _is_free(working_set, resource, exclusive, amount, window_view):
                overlapping = iter_overlapping_holds(
                    working_set, resource, window_view.list_overlapping_holds, inside=exclusive
                )
                any_hold_conflicts = exclusive or resource[0].blueprint.pools >> resource[1] & 1
                job_ids = (
                    active_hold.job
                    for active_hold in overlapping
                    if any_hold_conflicts or active_hold.exclusive
                )
                job_ids_by_path.setdefault(resource_holds[0].path, set()).update(job_ids)
    return {path: sort_job_ids(job_ids) for path, job_ids in job_ids_by_path.items()}


def iter_overlapping_holds(
    working_set: WorkingSet,
    resource: ResourceRef,
    get_holds: Callable[[Anchor], Iterable[ActiveHold]],
    inside: bool = True,
) -> Iterator[ActiveHold]:
    """Yield the holds from `get_holds` that overlap `resource`.

    These are the holds on it, the exclusive holds on its containers and, if `inside` is True, the
    holds on its descendants.
    """
    anchor, part = resource
    blueprint = anchor.blueprint
    overlap_mask = blueprint.subtree_masks[part] if inside else 1 << part
    for hold in get_holds(anchor):
        if (
            overlap_mask | (blueprint.ancestor_masks[part] if hold.exclusive else 0)
        ) >> hold.part & 1:
            yield hold
    for container in anchor.list_ancestors()[1:]:
        yield from (hold for hold in get_holds(container) if hold.exclusive)
    for descendant in working_set.list_descendants(anchor) if inside else ():
        yield from get_holds(descendant)


def sort_job_ids(ids: Iterable[str]) -> list[str]:
    """Return `ids` without duplicates and in shortlex order: j9 precedes j10."""
    return sorted(set(ids), key=get_shortlex_sort_key)


def get_hold_window(hold: Hold) -> Window:
    """Return the (start, end) of `hold`, with an infinite value for an open side."""
    start, end = hold.during or (-math.inf, None)
    return start, math.inf if end is None else end


def _iter_loads(holds: Sequence[Hold], bounds: Window) -> Iterator[tuple[Window, float]]:
    """Yield each interval of `bounds` in which some of `holds` is active, with the total amount."""
    if len(holds) == 1 and holds[0].during is None:
        yield bounds, holds[0].amount
        return
    changes: dict[float, float] = defaultdict(float)
    for hold in holds:
        start, end = (
            max(get_hold_window(hold)[0], bounds[0]),
            min(get_hold_window(hold)[1], bounds[1]),
        )
        if start < end:
            changes[start] += hold.amount
            changes[end] -= hold.amount
    load: float = 0
    for start, end in pairwise(sorted(changes)):
        load += changes[start]
        if load > TOLERANCE:
            yield (start, end), load


def _is_free(
    working_set: WorkingSet,
    resource: ResourceRef,
    exclusive: bool,
    amount: float,
    view: AvailabilityView,
) -> bool:
    """Return whether `view` admits a hold of `amount` on `resource`."""
    anchor, part = resource
    availability = view.get_availability(anchor)
    if (
        availability.closed | availability.touched if exclusive else availability.closed
    ) >> part & 1:
        return False
    if exclusive:
        return not any(
            view.get_availability(descendant).touched
            for descendant in working_set.list_descendants(anchor)
        )
    size = anchor.blueprint.parts[part].size
    return size is None or dict(availability.taken).get(part, 0) + amount <= size + TOLERANCE
