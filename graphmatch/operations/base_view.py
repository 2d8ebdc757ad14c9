"""The view from which every match starts: the whole cluster, or a parent job's holds."""

import math
from dataclasses import replace

from graphmatch.model.errors import Conflict
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.views import AvailabilityView, collect_granted_anchors


def build_base_view(
    uow: UnitOfWork, parent_id: str | None, ignored_job_id: str | None = None
) -> AvailabilityView:
    """Return a view from now on: of the whole cluster, or of `parent_id`'s holds until its end."""
    ignored = frozenset([ignored_job_id] if ignored_job_id else ())
    deadline = uow.ledger.catalog.expiration or math.inf
    view = AvailabilityView(((uow.now, deadline),), uow.now, True, ignored)
    if parent_id is None:
        return view
    parent = uow.get_live_job(parent_id)
    if parent.state != "allocated":
        raise Conflict(f"job {parent.id} has not started, so nothing can run within it yet.")
    holds = uow.locate_holds(parent.holds)
    owned = [
        descendant
        for (anchor, _), hold in holds
        if hold.exclusive
        for descendant in uow.working_set.list_descendants(anchor)
    ]
    granted = collect_granted_anchors((anchor for (anchor, _), _ in holds), owned)
    windows = ((uow.now, parent.end_or_infinity),)
    return replace(view, windows=windows, parent=parent.id, granted=granted)
