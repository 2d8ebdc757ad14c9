"""The interface through which `RequestMatcher` solves one alternative, with or without routes."""

from collections.abc import Iterator

from graphmatch.model.refusals import Reason, Shortfall
from graphmatch.search.solver import Solver
from graphmatch.search.views import AvailabilityView
lazy from graphmatch.search.earliest import iter_start_views, restrict_to_suitable_nodes
lazy from graphmatch.search.shortfall import compute_shortfall


class AlternativeSolver(Solver):
    """A solver that also lists start times and explains refusals. `RouteSolver` overrides both."""

    def restrict_view(self, view: AvailabilityView, duration: float) -> AvailabilityView | None:
        """Return `view` with the nodes that may suit from its start, or None if too few do."""
        return restrict_to_suitable_nodes(self, view, duration)

    def iter_start_views(
        self, view: AvailabilityView, duration: float
    ) -> Iterator[AvailabilityView]:
        """Yield a view of `duration` for each start in `view` at which the plan may fit."""
        return iter_start_views(self, view, duration)

    def compute_shortfall(self, view: AvailabilityView, reason: Reason) -> Shortfall:
        """Explain why the plan was refused in `view` for `reason`."""
        return compute_shortfall(self, view, reason)
