"""Rows of the integer program for comparisons between the nodes of the whole job."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode, ValueConstraint
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.candidates import Candidates
from graphmatch.search.comparisons import iter_operands
from graphmatch.search.linear_program import LinearProgram

# A constraint, whether the side is its first, and a node's value for that side.
type ComparedValue = tuple[ValueConstraint, bool, Hashable]


def list_compared_values(
    candidates: Candidates, bundle: PlanNode, node: Anchor
) -> tuple[ComparedValue, ...]:
    """Return the values that `node` would have in the job-wide comparisons of `bundle`."""
    get_value = candidates.comparisons.get_value
    return tuple(
        (constraint, operand is constraint.operands[0], get_value((node, 0), operand.key))
        for constraint, operand in iter_operands(bundle)
        if constraint.is_job_wide and bundle.type in NODE_TYPES
    )


def add_comparison_rows(
    program: LinearProgram, variables: Iterable[tuple[ComparedValue, int, float]]
) -> None:
    """Constrain `variables`: each counts matches with a value, and comes with its maximum."""
    groups: dict[tuple[ValueConstraint, Hashable], list[tuple[bool, int, float]]]
    groups = defaultdict(list)
    for (constraint, is_first, value), variable, maximum in variables:
        groups[constraint, value].append((is_first, variable, maximum))
    choices: dict[ValueConstraint, dict[int, float]] = defaultdict(dict)
    for (constraint, _), members in groups.items():
        if not constraint.is_equal and len(constraint.operands) == 1:
            program.add_row({variable: 1 for _, variable, _ in members}, maximum=1)
            continue
        # 1 if the value is that of the equality, or if it belongs to the first side.
        choice = program.add_variable(1)
        for is_first, variable, maximum in members:
            if constraint.is_equal or is_first:
                program.add_row({variable: 1, choice: -maximum}, maximum=0)
            else:
                program.add_row({variable: 1, choice: maximum}, maximum=maximum)
        if constraint.is_equal:
            choices[constraint][choice] = 1
    for weights in choices.values():
        program.add_row(weights, maximum=1)
