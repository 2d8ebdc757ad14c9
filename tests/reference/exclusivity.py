"""The sharing rules among the picks of one job."""

from collections import defaultdict

from tests.reference.formulas import make_implication, make_not, make_or


def require_exclusivity(encoding):
    """Add the constraints that `exclusive` and `distinct` impose among the job's own picks."""
    picks_by_path = defaultdict(list)
    for pick in encoding.picks:
        picks_by_path[pick.path].append(pick)
    for pick in encoding.picks:
        conflicting_picks = [
            other for other in picks_by_path[pick.path] if pick.resource_request.distinct
        ]
        if pick.is_owned and pick.resource_request.sharing == "exclusive":
            within = (
                other
                for path in (pick.path, *encoding.graph.list_descendants(pick.path))
                for other in picks_by_path[path]
            )
            conflicting_picks += [other for other in within if not _is_descendant(other, pick)]
        shares_threads = pick.thread_count and not pick.resource_request.distinct
        if others := [
            other.selected
            for other in conflicting_picks
            if other is not pick and not (shares_threads and other.origin is pick.origin)
        ]:
            encoding.formula.require(make_implication(pick.selected, make_not(make_or(others))))


def _is_descendant(pick, ancestor):
    frontier, seen = [pick], set()
    while frontier:
        current = frontier.pop()
        frontier += [
            parent
            for parent in (*current.context.ancestors, *current.link_parents)
            if parent not in seen
        ]
        seen.update(frontier)
    return ancestor in seen
