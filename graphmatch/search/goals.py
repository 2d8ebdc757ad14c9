"""The goals of a search, and the agenda of those that are pending."""

from collections.abc import Sequence
from typing import NamedTuple

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.search.division import Division
from graphmatch.search.state import Match


class SearchGoal(NamedTuple):
    """A demand for `remaining` more matches of `plan_node` below `parent_match`.

    Matches are taken in candidate order, starting at the anchor with index `first_index` and
    omitting that anchor's parts in `skipped_mask`, so that no set is tried in two orders.

    With a `division`, matches are added until its totals are met, and `remaining` is a minimum.
    """

    plan_node: PlanNode
    parent_match: Match
    remaining: float
    first_index: int = 0
    skipped_mask: int = 0
    previous_match: Match | None = None
    division: Division | None = None
    anchor: Anchor | None = None  # if given, all matches must lie in it


# The pending goals as a linked list of (head, tail). An integer head is a cut: it discards the
# choice points beyond that stack depth.
type Agenda = tuple[SearchGoal | int, Agenda] | None


def make_agenda(goals: Sequence[SearchGoal]) -> Agenda:
    agenda: Agenda = None
    for goal in reversed(goals):
        agenda = (goal, agenda)
    return agenda


def continue_goal(
    goal: SearchGoal, match: Match, rest: Agenda, index: int, skipped_mask: int
) -> Agenda:
    """Prepend to `rest` what remains of `goal` after `match`."""
    plan_node, parent_match, remaining, _, _, previous_match, division, anchor = goal
    remaining -= 1
    if division:
        division = division.add_match(match.shares)
        counts = None if division.is_complete() else division.get_remaining_counts()
        remaining = counts[0] if counts else 0
    if previous_match and plan_node.is_slot and previous_match.scope == match.scope:
        match.previous_copy = previous_match
    if remaining > 0:
        rest = (
            SearchGoal(
                plan_node, parent_match, remaining, index, skipped_mask, match, division, anchor
            ),
            rest,
        )
    return rest
