"""Runs the stages of counting for one search: classify the nodes, solve, and assign."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.counting.assignment import Assignment, AssignmentError
from graphmatch.search.counting.contexts import get_role, list_contexts
from graphmatch.search.counting.items import list_items
from graphmatch.search.counting.node_classes import NodeClass, NodeClassifier
from graphmatch.search.counting.patterns import Pattern, select_extreme_patterns
from graphmatch.search.counting.program import CountingProgram

_MAX_ITEMS = 64
_FEW_COLUMNS = 3_000  # a program with more is first solved with only the extreme patterns
_MAX_COLUMNS = 300_000


def propose_assignment(
    search: BacktrackingSearch,
) -> Assignment | Literal["infeasible", "undecided"]:
    """Return an assignment of nodes, whose groups are added to `search`, or why there is none.

    `search` must have no matches, and its working set must be complete.
    """
    contexts = list_contexts(search)
    children = {c: None for context in contexts for c in context.match.plan_node.children}
    items = list_items([c for c in children if get_role(c) == "bundle"], search.bounds)
    if len(items) > _MAX_ITEMS or any(c.is_divided and get_role(c) == "omitted" for c in children):
        return "undecided"
    classifier = NodeClassifier(search, contexts, items)
    classes = classifier.list_classes()
    select_extremes = cache(select_extreme_patterns)

    def get_all_patterns(node_class: NodeClass) -> Sequence[Pattern]:
        return node_class.patterns

    def get_extreme_patterns(node_class: NodeClass) -> Sequence[Pattern]:
        return select_extremes(node_class.patterns)

    column_count = sum(len(node_class.patterns) for node_class in classes)
    selectors = [get_all_patterns] if column_count <= _MAX_COLUMNS else []
    if column_count > _FEW_COLUMNS and (
        sum(len(get_extreme_patterns(each)) for each in classes) < column_count / 2
    ):
        selectors.insert(0, get_extreme_patterns)
    for select_patterns in selectors:
        program = CountingProgram(search, contexts, items, classes, select_patterns)
        solution = program.program.solve()
        if not isinstance(solution, str):
            try:
                assignment = Assignment(search, items, program, solution)
                assignment.add_groups(contexts[0], [search.root])
            except AssignmentError:
                break
            return assignment
        if select_patterns is get_all_patterns and classifier.capacities.is_complete:
            return solution
    return "undecided"
