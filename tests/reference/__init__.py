"""An exact matcher on z3, written from the request semantics alone, as a test oracle.

It shares no code with the planner or the search, and is only fast enough for small clusters.

    reference = Reference(cluster.inventory(), cluster.jobs())
    request = graphmatch.jobspecs.read_request(...)
    reference.find_fitting_alternative(request, start=50, now=0)  # an index, or None
    reference.find_refusal_reason(request, start=0)  # None, "impossible", "down" or "busy"
    reference.find_faults(request, job)  # the faults of a match; [] if it is valid
    reference.find_undersized_ranges(request, job)  # [] if no outer range could be larger

Statuses are the inventory's, and released jobs are ignored. `now` defaults to the start. With
`parent`, which is a job without phases, requests are matched within that job.
"""

from math import inf

from graphmatch.model.filters import matches_filter
from graphmatch.model.request import SLOT
from graphmatch.model.resources import is_within_path
from tests.reference.availability import build_availability_constraints, build_status_constraints
from tests.reference.comparisons import require_comparisons
from tests.reference.encoding import RequestEncoding
from tests.reference.exclusivity import require_exclusivity
from tests.reference.formulas import make_indicator, make_not, make_or, make_real, make_sum
from tests.reference.graph import ReferenceGraph
from tests.reference.job_constraints import (
    build_hold_constraints,
    build_slot_constraints,
    build_spare_constraints,
)
from tests.reference.ranges import (
    convert_ranges_to_totals,
    get_range,
    iter_outer_ranges,
    list_fixed_duration_variants,
    list_ranges,
    pin_ranges,
)
from tests.reference.threads import require_thread_rules
from tests.reference.totals import require_job_wide_counts


class Reference:
    def __init__(self, inventory, jobs=(), parent=None):
        self.graph, self.parent = ReferenceGraph(inventory), parent
        self.jobs = [
            job for job in jobs if job.state != "released" and job.parent == (parent and parent.id)
        ]
        self._deadline = parent.end_or_infinity if parent else inf

    def find_fitting_alternative(self, request, start=0, now=None):
        """Return the index of the first alternative that fits at `start`, or None."""
        for index, alternative in enumerate(request.alternatives):
            if self._fits(alternative, start, now, self.jobs):
                return index
        return None

    def find_refusal_reason(self, request, start=0, now=None):
        """Return "busy", "down" or "impossible" if `request` is refused, or None if it fits."""
        if self.find_fitting_alternative(request, start, now) is not None:
            return None
        now = start if now is None else now
        if any(self._fits(item, now, now, ()) for item in request.alternatives):
            return "busy"
        if any(
            self._fits(item, now, now, (), ignores_status=True) for item in request.alternatives
        ):
            return "down"
        return "impossible"

    def find_faults(self, request, job, now=None):
        """Return one fault, or [] if a solution of `request` has `job`'s exact holds and slots."""
        alternative = convert_ranges_to_totals(request.alternatives[job.alternative])
        if alternative.work:
            alternative = pin_ranges(alternative, self._list_outer_values(alternative, job)[:1])
        if not job.end_or_infinity == self._get_end(alternative, job.start) <= self._deadline:
            return ["its end does not follow from its duration, or is after its parent's"]

        def list_counts(resource_request, limit):
            if resource_request.type == SLOT:
                limit = sum(slot.label == resource_request.label for slot in job.slots)
                if alternative.spares:  # the copies in a spare are not among the job's slots
                    limit = resource_request.count.max or limit
            return resource_request.count.list_values_up_to(limit)

        encoding = self._encode_alternative(alternative, job.start, list_counts)
        other_jobs = [other for other in self.jobs if other.id != job.id]
        terms_by_fault = {
            "its holds are not what the request asks for": build_hold_constraints(encoding, job),
            "its spares are not those of its holds": build_spare_constraints(encoding, job),
            "its slots are not those of its holds": build_slot_constraints(encoding, job),
            "it is on something that is down": build_status_constraints(encoding),
            "it conflicts with a job, or overdraws a pool": build_availability_constraints(
                encoding, self.parent, other_jobs, job.start if now is None else now
            ),
        }
        if encoding.formula.is_satisfiable_with(
            term for terms in terms_by_fault.values() for term in terms
        ):
            return []
        accumulated_terms = []
        for fault, terms in terms_by_fault.items():
            accumulated_terms += terms
            if not encoding.formula.is_satisfiable_with(accumulated_terms):
                return [fault]
        raise AssertionError("the solver gave inconsistent results for the same terms")

    def find_undersized_ranges(self, request, job, now=None):
        """Return a fault if an outer range of `job` could be larger, given the ranges before it."""
        alternative = convert_ranges_to_totals(request.alternatives[job.alternative])
        other_jobs = [other for other in self.jobs if other.id != job.id]
        values = self._list_outer_values(alternative, job)
        for index, (resource_request, value) in enumerate(values):
            allowed_values = get_range(resource_request).list_values_up_to(4 * value)
            larger_values = [larger for larger in allowed_values if larger > value]
            # With a total or with `work`, a value may fit although a smaller one does not.
            is_monotonic = not (resource_request.total or (alternative.work and not index))
            for larger in larger_values[:1] if is_monotonic else larger_values:
                variant = pin_ranges(alternative, [*values[:index], (resource_request, larger)])
                if self._fits(variant, job.start, now, other_jobs):
                    return [f"{resource_request.type} became {value}, but {larger} fit"]
        return []

    def _list_outer_values(self, alternative, job):
        """Return (resource request, value in `job`) for each outer range of `alternative`."""
        values_by_id = {
            id(resource_request): min(result["counts"])
            for resource_request, result in zip(list_ranges(alternative), job.ranges, strict=True)
        }
        outer_ranges = iter_outer_ranges(alternative.resources, self.graph)
        return [(item, values_by_id[id(item)]) for item in outer_ranges]

    def _get_end(self, alternative, start):
        return start + alternative.duration if alternative.duration else self._deadline

    def _fits(self, alternative, start, now, jobs, ignores_status=False):
        for variant in list_fixed_duration_variants(
            convert_ranges_to_totals(alternative), self.graph
        ):
            if not start < self._get_end(variant, start) <= self._deadline:
                continue
            encoding = self._encode_alternative(variant, start, _list_minimum_count)
            terms = build_availability_constraints(
                encoding, self.parent, jobs, start if now is None else now
            )
            terms += [] if ignores_status else build_status_constraints(encoding)
            if encoding.formula.is_satisfiable_with(terms):
                return True
        return False

    def _encode_alternative(self, alternative, start, list_counts):
        graph, end = self.graph, self._get_end(alternative, start)
        encoding = RequestEncoding(graph, alternative, start, end, list_counts)
        require_exclusivity(encoding)
        require_job_wide_counts(encoding)
        require_thread_rules(encoding)
        require_comparisons(encoding)
        watt_terms = []
        for node in graph.nodes if alternative.constraint or alternative.power else ():
            properties = graph.get_properties(node)
            node_picks = [
                pick
                for pick in encoding.picks
                if is_within_path(pick.path, node)
                or (pick.is_owned and is_within_path(node, pick.path))
            ]
            draws_power = make_or(
                pick.selected for pick in node_picks if pick.is_node_local or not pick.amount
            )
            watt_terms.append(make_indicator(draws_power, properties.get("watts", 0)))
            if alternative.constraint and not matches_filter(alternative.constraint, properties):
                encoding.formula.require(make_not(make_or(pick.selected for pick in node_picks)))
        if alternative.power:
            encoding.formula.require(f"(<= {make_sum(watt_terms)} {make_real(alternative.power)})")
        return encoding


def _list_minimum_count(resource_request, _limit):
    return [resource_request.count.min]
