"""Constraints that force a request's encoding to yield exactly a given job's holds and slots."""

from math import inf

from graphmatch.model.request import SLOT
from graphmatch.model.resources import is_within_path
from tests.reference.formulas import (
    make_and,
    make_exact_count,
    make_implication,
    make_not,
    make_or,
    make_real,
    make_sum,
)


def iter_timed_holds(job):
    """Yield (hold, start, end) for each hold of `job`. An unbounded end is infinity."""
    for hold in job.holds:
        start, end = hold.during or (job.start, job.end)
        yield hold, start, inf if end is None else end


def build_hold_constraints(encoding, job):
    """Return terms that equate the selected picks with the holds of `job` at every timestamp."""
    intervals = [interval for pick in encoding.picks for interval in pick.intervals]
    intervals += [(start, end) for _, start, end in iter_timed_holds(job)]
    terms = []
    for timestamp in {time for interval in intervals for time in interval} - {inf}:
        holds = [hold for hold, start, end in iter_timed_holds(job) if start <= timestamp < end]
        terms += _iter_hold_constraints_at(encoding, holds, timestamp)
    return terms


def _iter_hold_constraints_at(encoding, holds, timestamp):
    graph = encoding.graph
    picks = [pick for pick in encoding.picks if pick.is_active_at(timestamp)]
    owned_paths = [hold.path for hold in holds if hold.exclusive]
    for pick in picks:
        if not pick.amount and not any(is_within_path(pick.path, path) for path in owned_paths):
            is_implied = not pick.is_owned and any(
                is_within_path(hold.path, pick.path) for hold in holds
            )
            yield "true" if is_implied else make_not(pick.selected)
    for hold in holds:
        if graph.is_pool(hold.path):
            yield "false" if hold.exclusive else "true"
        else:
            yield make_or(
                other.selected
                for other in picks
                if other.path == hold.path and other.is_owned == hold.exclusive
            )
    for pool in filter(graph.is_pool, graph.resources_by_path):
        amounts = [make_real(hold.amount) for hold in holds if hold.path == pool]
        difference = f"(- {make_sum(encoding.list_debits(pool, timestamp))} {make_sum(amounts)})"
        yield f"(>= {difference} (- 0.000001))"  # holds are rounded
        # A debit needs no hold while the job owns its pool.
        if not any(is_within_path(pool, path) for path in owned_paths):
            yield f"(<= {difference} 0.000001)"


def build_slot_constraints(encoding, job):
    """Return terms that pair the slots of `job` one-to-one with the selected slot copies.

    A slot must list all of its copy's leaves, and only its copy's picks.
    """
    pairs = {
        (index, copy): encoding.formula.declare_variable()
        for index, slot in enumerate(job.slots)
        for copy in encoding.copies
        if copy.origin.label == slot.label
    }
    terms = [
        make_exact_count(
            1, [selected for (slot_index, _), selected in pairs.items() if slot_index == index]
        )
        for index in range(len(job.slots))
    ]
    for copy in encoding.copies:
        paired = [selected for (_, paired_copy), selected in pairs.items() if paired_copy is copy]
        is_listed = _make_in_use(copy)
        terms.append(f"(ite {is_listed} {make_exact_count(1, paired)} {make_not(make_or(paired))})")
        picks = [pick for pick in encoding.picks if copy in pick.copies]
        for index, slot in enumerate(job.slots):
            if (index, copy) in pairs:
                listed = [
                    make_or(_make_in_use(other) for other in picks if other.path == path)
                    for path in slot.resources
                ]
                unlisted = [
                    _make_in_use(other)
                    for other in picks
                    if other.path not in slot.resources and _is_slot_leaf(other, copy)
                ]
                terms.append(
                    make_implication(
                        pairs[index, copy], make_and([*listed, make_not(make_or(unlisted))])
                    )
                )
    return terms


def build_spare_constraints(encoding, job):
    """Return terms that equate `job.spares` with the spare nodes, or the leaves of spare slots."""
    picks = required_picks = encoding.spare_picks
    if encoding.spare_template and encoding.spare_template.type == SLOT:
        picks = encoding.picks
        required_picks = [
            pick
            for pick in picks
            if pick.copies
            and pick.copies[-1].origin is encoding.spare_template
            and _is_slot_leaf(pick, pick.copies[-1])
        ]

    def make_spare(pick):
        return make_and([pick.selected, pick.is_in_spare])

    unlisted = [make_spare(pick) for pick in required_picks if pick.path not in job.spares]
    return [
        make_not(make_or(unlisted)),
        *(make_or(make_spare(pick) for pick in picks if pick.path == path) for path in job.spares),
    ]


def _make_in_use(choice):
    """Return a term that is true if the pick or slot copy `choice` is selected, and no spare."""
    return make_and([choice.selected, make_not(choice.is_in_spare)])


def _is_slot_leaf(pick, copy):
    """Return whether `pick` is a leaf that `copy` reaches by nesting alone, without links."""
    return pick.copies[-1] is copy and not (
        pick.context.is_linked or pick.resource_request.children or pick.resource_request.links
    )
