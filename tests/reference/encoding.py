"""Encodes a request as an SMT formula, with one variable per candidate of each resource request.

The formula covers only the request. `Reference` adds the constraints of jobs and statuses.
"""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import takewhile
from math import inf
from typing import NamedTuple

from graphmatch.model.filters import matches_filter
from graphmatch.model.request import SLOT, THREAD, ResourceRequest
from graphmatch.model.resources import NODE_TYPES, is_within_path, normalize_type_name
from graphmatch.model.units import get_unit_ratio
from tests.reference.colocation import require_colocation
from tests.reference.formulas import (
    SmtFormula,
    make_and,
    make_at_most,
    make_exact_count,
    make_implication,
    make_not,
    make_or,
    make_real,
    make_sum,
)
from tests.reference.ranges import list_totals


@dataclass(eq=False)
class PickVariable:
    """A candidate resource for a request. `selected` names the Boolean variable that picks it.

    For a pool, `amount` names the variable for the debit, in the pool's own unit.
    """

    selected: str
    resource_request: ResourceRequest  # with its type and defaults resolved
    origin: ResourceRequest  # the object in the request's tree
    path: str
    context: EncodingContext
    is_in_spare: str  # a term: it is a spare, or a descendant of one
    amount: str | None = None
    thread_count: str | None = None  # a variable, if the request is counted in threads
    is_node_local: bool = False  # its slot confines it to one node
    link_parents: list = field(default_factory=list)  # the picks whose exclusivity admits it

    @property
    def copies(self):
        return self.context.copies

    @property
    def intervals(self):
        return self.context.intervals

    @property
    def is_owned(self):
        return self.amount is None and self.resource_request.sharing != "shared"

    def is_active_at(self, timestamp):
        return any(start <= timestamp < end for start, end in self.intervals)


@dataclass(eq=False)
class SlotCopy:
    selected: str
    origin: ResourceRequest
    is_in_spare: str
    members: list = field(default_factory=list)


@dataclass(frozen=True)
class EncodingContext:
    """One match of a request's parent."""

    selected: str
    intervals: tuple
    lineage: tuple = ()  # the enclosing picks and slot copies, outermost first
    is_linked: bool = False  # it is a link's target, or a descendant of one
    is_in_spare: str = "false"

    @cached_property
    def ancestors(self):
        return tuple(item for item in self.lineage if isinstance(item, PickVariable))

    @cached_property
    def copies(self):
        return tuple(item for item in self.lineage if isinstance(item, SlotCopy))


class ChoiceSet(NamedTuple):
    """The picks or the slot copies of the request `origin`, for one match of its parent."""

    origin: ResourceRequest
    context: EncodingContext
    choices: list


class RequestEncoding:
    """The formula for `alternative` between `start` and `end`.

    `list_counts(resource_request, limit)` returns the counts that a request may have.
    """

    def __init__(self, graph, alternative, start, end, list_counts):
        self.graph, self.start, self.end, self.list_counts = graph, start, end, list_counts
        self.formula = SmtFormula()
        self.picks, self.copies, self.choice_sets = [], [], []
        self._job_context = EncodingContext("true", ((start, end),))
        self._shared_targets, self._label_links = {}, []
        self._spare_count, self.spare_picks = alternative.spares, []
        self.spare_template = alternative.spares and find_spare_template(alternative.resources)
        for resource_request in alternative.resources:
            self._encode_request(
                resource_request, self._job_context, graph.paths_by_type.__getitem__
            )
        for link, sources, copies in self._label_links:
            targets = [pick for pick in self.picks if pick.resource_request.label == link.target]
            self._require_link(
                link,
                sources,
                [pick for pick in targets if copies[: len(pick.copies)] == pick.copies],
            )
        for selected, users, _ in self._shared_targets.values():
            self.formula.require(f"(= {selected} {make_or(users)})")

    def list_debits(self, pool, timestamp):
        """Return the terms of all debits from `pool` at `timestamp`, in the pool's unit."""

        def get_unit(path):
            return self.graph.resources_by_path[path].unit

        return [
            f"(* {make_real(get_unit_ratio(get_unit(pick.path), get_unit(pool)))} {pick.amount})"
            for pick in self.picks
            if pick.amount
            and pool in self.graph.find_debited_pools(pick.path)
            and pick.is_active_at(timestamp)
        ]

    def _encode_request(self, resource_request, context, find_candidates):
        """Encode `resource_request` for one parent match, and return its picks.

        For a slot, return the picks of the members of all its copies.
        """
        context = replace(
            context,
            intervals=self._list_phase_intervals(resource_request.phase) or context.intervals,
        )
        if resource_request.type == SLOT:
            return self._encode_slot(resource_request, context, find_candidates)
        origin, spare_count = resource_request, self._get_spare_count(resource_request)
        resource_request, paths = self._resolve_candidates(resource_request, find_candidates)
        picks = [
            PickVariable(
                self.formula.declare_variable(),
                resource_request,
                origin,
                path,
                context,
                self.formula.declare_variable() if spare_count else context.is_in_spare,
            )
            for path in paths
        ]
        self.choice_sets.append(ChoiceSet(origin, context, picks))
        self.picks += picks
        self.spare_picks += picks if spare_count else []
        self.formula.require(*(make_implication(pick.selected, context.selected) for pick in picks))
        if paths and self.graph.is_pool(paths[0]):
            self._require_amount(resource_request, picks, context.selected)
            for link in resource_request.links:
                self._encode_link(link, picks, context)
        elif resource_request.unit == THREAD:
            self._require_threads(resource_request, picks, context.selected)
        else:
            self._require_count(resource_request, picks, context.selected, spare_count)
        for pick in picks:
            child_context = replace(
                context,
                selected=pick.selected,
                lineage=(*context.lineage, pick),
                is_in_spare=pick.is_in_spare,
            )
            for child in resource_request.children:
                self._encode_request(
                    child,
                    child_context,
                    lambda resource_type, parent_path=pick.path: self.graph.find_candidates(
                        parent_path, resource_type
                    ),
                )
            for link in () if pick.amount else resource_request.links:
                self._encode_link(link, [pick], child_context)
        return picks

    def _resolve_candidates(self, resource_request, find_candidates):
        """Return `resource_request` with its type and defaults resolved, and its candidates."""
        paths = None
        if resource_request.type is None and self.graph.paths_by_type.get(
            normalize_type_name(resource_request.name)
        ):
            resource_request = replace(
                resource_request, type=normalize_type_name(resource_request.name), name=None
            )
        elif resource_request.type is None:
            paths = [
                path
                for path, resource in self.graph.resources_by_path.items()
                if resource_request.name in (path, resource.name)
            ]
            resource_request = replace(
                resource_request, type=self.graph.resources_by_path[paths[0]].type, name=None
            )
        if resource_request.distinct is None:
            resource_request = replace(
                resource_request, distinct=resource_request.type in NODE_TYPES
            )
        return resource_request, [
            path
            for path in find_candidates(resource_request.type)
            if (paths is None or path in paths)
            and resource_request.name in (None, self.graph.resources_by_path[path].name)
            and (
                resource_request.where is None
                or matches_filter(resource_request.where, self.graph.get_properties(path))
            )
        ]

    def _list_counts(self, resource_request, limit):
        """Return the allowed counts: any value of a range that is divided by a total."""
        totals = list_totals(resource_request)
        if not totals:
            return self.list_counts(resource_request, limit)
        # Each match has at least one match of each descendant.
        return resource_request.count.list_values_up_to(
            min(total.max or inf for total in totals) if limit is None else limit
        )

    def _get_spare_count(self, resource_request):
        return self._spare_count if resource_request is self.spare_template else 0

    def _require_count(self, resource_request, choices, selected, spare_count):
        """Require an allowed number of `choices` besides `spare_count` spares, if `selected`."""
        chosen = [choice.selected for choice in choices]
        allowed = (
            make_exact_count(value + spare_count, chosen)
            for value in self._list_counts(resource_request, len(chosen))
        )
        self.formula.require(make_implication(selected, make_or(allowed)))
        if spare_count:
            spares = [make_and([choice.selected, choice.is_in_spare]) for choice in choices]
            self.formula.require(make_implication(selected, make_exact_count(spare_count, spares)))

    def _require_threads(self, resource_request, picks, selected):
        limit = 0
        for pick in picks:
            pick.thread_count = self.formula.declare_variable("Int")
            self.formula.require(
                f"(>= {pick.thread_count} 0)", f"(= {pick.selected} (> {pick.thread_count} 0))"
            )
            limit += self.graph.count_threads(pick.path, resource_request.threads_per_core)
        total = make_sum(pick.thread_count for pick in picks)
        allowed = (
            f"(= {total} {make_real(n)})" for n in self._list_counts(resource_request, limit)
        )
        self.formula.require(make_implication(selected, make_or(allowed)))

    def _require_amount(self, resource_request, picks, selected):
        unit = (
            resource_request.unit
            or self.graph.resources_by_path[self.graph.paths_by_type[resource_request.type][0]].unit
        )
        amount_terms, maximum = [], Fraction(0)
        for pick in picks:
            pool = self.graph.resources_by_path[pick.path]
            pick.amount = self.formula.declare_variable("Real")
            self.formula.require(
                f"(>= {pick.amount} 0.0)", f"(= {pick.selected} (> {pick.amount} 0.0))"
            )
            amount_terms.append(f"(* {make_real(get_unit_ratio(pool.unit, unit))} {pick.amount})")
            maximum += Fraction(str(pool.size)) * get_unit_ratio(pool.unit, unit)
        if resource_request.takes_all:
            self._require_whole_pools(picks, selected)
            return
        if resource_request.per != THREAD:  # `require_thread_rules` sets that amount
            allowed = (
                f"(= {make_sum(amount_terms)} {make_real(value)})"
                for value in self.list_counts(resource_request, maximum)
            )
            self.formula.require(make_implication(selected, make_or(allowed)))
        if not resource_request.split or (
            resource_request.type == "license" and resource_request.name is None
        ):
            self.formula.require(make_at_most(1, [pick.selected for pick in picks]))

    def _require_whole_pools(self, picks, selected):
        """Require some of `picks`, each with its full size and with all others on its node."""
        self.formula.require(make_implication(selected, make_or(pick.selected for pick in picks)))
        for pick in picks:
            node, size = (
                self.graph.find_node(pick.path),
                self.graph.resources_by_path[pick.path].size,
            )
            terms = [other.selected for other in picks if is_within_path(other.path, node)]
            terms.append(f"(= {pick.amount} {make_real(size)})")
            self.formula.require(make_implication(pick.selected, make_and(terms)))

    def _encode_slot(self, resource_request, context, find_candidates):
        copies, spare_count = [], self._get_spare_count(resource_request)
        for _ in range(
            int(max(self._list_counts(resource_request, None), default=0)) + spare_count
        ):
            is_in_spare = self.formula.declare_variable() if spare_count else context.is_in_spare
            copy = SlotCopy(self.formula.declare_variable(), resource_request, is_in_spare)
            self.formula.require(
                make_implication(copy.selected, copies[-1].selected if copies else context.selected)
            )
            copy_context = replace(
                context,
                selected=copy.selected,
                lineage=(*context.lineage, copy),
                is_in_spare=is_in_spare,
            )
            picks_by_member = [
                (member, self._encode_request(member, copy_context, find_candidates))
                for member in resource_request.children
            ]
            copy.members = [pick for _, picks in picks_by_member for pick in picks]
            parent = context.ancestors[-1] if context.ancestors else None
            require_colocation(self, resource_request, picks_by_member, parent)
            for link in resource_request.links:
                discrete_picks = [pick for pick in copy.members if pick.amount is None]
                self._encode_link(link, discrete_picks or copy.members, copy_context)
            copies.append(copy)
        self._require_count(resource_request, copies, context.selected, spare_count)
        self.copies += copies
        self.choice_sets.append(ChoiceSet(resource_request, context, copies))
        return [pick for copy in copies for pick in copy.members]

    def _encode_link(self, link, sources, context):
        target_request, context = link.target, replace(context, is_linked=True)
        if isinstance(target_request, str):
            self._label_links.append((link, sources, context.copies))
            return
        if link.incoming and target_request.sharing == "exclusive":
            target_request = replace(target_request, sharing="job-exclusive", distinct=True)
        if link.kind == "uses" and target_request.per:
            copies = context.copies if target_request.per == "slot" else ()
            key = (id(link), copies)
            if key not in self._shared_targets:
                selected = self.formula.declare_variable()
                is_in_spare = copies[-1].is_in_spare if copies else "false"
                scope = EncodingContext(selected, context.intervals, copies, True, is_in_spare)
                self._shared_targets[key] = (
                    selected,
                    [],
                    self._encode_request(
                        target_request, scope, self.graph.paths_by_type.__getitem__
                    ),
                )
            _, users, targets = self._shared_targets[key]
            users.append(context.selected)
        else:

            def find_candidates(resource_type):
                paths = self.graph.paths_by_type[resource_type]
                return [
                    path
                    for path in paths
                    if any(self._are_linked(link, source.path, path) for source in sources)
                ]

            has_single_source = len(sources) == 1 and not sources[0].amount
            targets = self._encode_request(
                target_request,
                context,
                find_candidates if has_single_source else self.graph.paths_by_type.__getitem__,
            )
        self._require_link(link, sources, targets)

    def _are_linked(self, link, source_path, target_path):
        source, target = (target_path, source_path) if link.incoming else (source_path, target_path)
        return target in self.graph.find_link_targets(
            source, link.kind, link.hops, self.graph.resources_by_path[target].type
        )

    def _require_link(self, link, sources, targets):
        """Require each selected source to link to one selected target, or to all selected pools."""
        for pick in sources:
            linked_targets = [
                target for target in targets if self._are_linked(link, pick.path, target.path)
            ]
            if not any(target.amount for target in targets):
                self.formula.require(
                    make_implication(
                        pick.selected, make_or(target.selected for target in linked_targets)
                    )
                )
            else:
                others = make_or(
                    target.selected for target in targets if target not in linked_targets
                )
                self.formula.require(make_implication(pick.selected, make_not(others)))
            if link.incoming and link.kind != "uses":
                pick.link_parents += linked_targets

    def _list_phase_intervals(self, phase):
        if phase is None:
            return ()
        begin = (self.start if phase.offset >= 0 else self.end) + phase.offset
        intervals = []
        while begin < self.end and (not intervals or phase.every):
            intervals.append((max(begin, self.start), min(begin + (phase.length or inf), self.end)))
            begin += phase.every or 0
        return tuple(intervals)


def find_spare_template(resource_requests):
    """Return the request that a spare duplicates, or None if there is no node and no slot.

    It is the first node, or the outermost slot of which that is a single member, or the first slot.
    """

    def iter_lineages(items, ancestors, is_far_end):
        for item in items:
            yield (*ancestors, item), is_far_end
            yield from iter_lineages(item.children, (*ancestors, item), False)
            for link in item.links:
                if not isinstance(link.target, str):
                    is_target_far = link.incoming or link.kind == "uses"
                    yield from iter_lineages([link.target], (item,), is_target_far)

    lineages = list(iter_lineages(resource_requests, (), False))
    for (*ancestors, item), is_far_end in lineages:
        if item.type in NODE_TYPES and not is_far_end:
            slots = list(takewhile(lambda ancestor: ancestor.type == SLOT, reversed(ancestors)))
            return slots[-1] if slots and item.count.max == 1 else item
    return next((lineage[-1] for lineage, _ in lineages if lineage[-1].type == SLOT), None)
