"""Moves the stages and hops of a job away from lost resources. Everything else stays."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from graphmatch.model.jobs import Job
from graphmatch.model.request import ResourceRequest
from graphmatch.model.routes import RouteDocument, Stage
from graphmatch.operations.job_modifier import JobModifier
from graphmatch.operations.planning import get_plan
from graphmatch.operations.requests import parse_stored_request
from graphmatch.operations.routing.binding import (
    RouteBinding,
    bind_routes,
    read_binding,
    sum_debits,
)
from graphmatch.operations.routing.router import Router, list_first_keys
from graphmatch.operations.unit_of_work import LocatedHolds, UnitOfWork
from graphmatch.search.placement import MatchRecord, StoredRecord
from graphmatch.search.policies import get_policy
from graphmatch.search.records import PathPredicate, list_record_paths, read_records
from graphmatch.search.revision import Revision
from graphmatch.search.solver import Solver, StepBudget
from graphmatch.search.views import AvailabilityView


def is_way_lost(route: Mapping[str, Any], is_lost: PathPredicate) -> bool:
    """Return whether `route`, an item of `Job.routes`, passes a lost link or site."""
    return any(map(is_lost, [*route["visits"], *(hop["link"] for hop in route["hops"])]))


def is_route_hit(job: Job, is_lost: PathPredicate) -> bool:
    """Return whether a link or a resource of a stage of `job` is lost."""
    labels = {stage["label"] for route in job.routes for stage in route["stages"]}
    paths = [path for slot in job.slots if slot.label in labels for path in slot.resources]
    return any(map(is_lost, [*paths, *sum_debits(job.routes)]))


class Rerouter:
    """Use it inside `exclude_job_holds`, on a complete working set in which `is_lost` is down."""

    def __init__(self, uow: UnitOfWork, job: Job, is_lost: PathPredicate) -> None:
        self._uow, self._job, self._is_lost = uow, job, is_lost
        self._old = JobModifier(uow, job)
        self._alternative = parse_stored_request(uow, job.request or "").alternatives[
            job.alternative
        ]
        self._old_requests = [r for request in self._old.requests for r in request.resources]
        self._old_keys = list_first_keys(self._old_requests)
        self._old_records: dict[int, list[StoredRecord]] = {}  # by the index of their request
        for stored, record in zip(job.matches, read_records(job.matches), strict=True):
            index = bisect_right(self._old_keys, record.key) - 1
            self._old_records.setdefault(index, []).append(stored)
        stage_paths = read_binding(self._alternative, job.routes).stage_paths
        self._kept_stages = {s: path for s, path in stage_paths.items() if not self._is_hit(s)}

    def reroute(self, failure_summary: str) -> tuple[Job, LocatedHolds]:
        """Return the job on its new routes and its holds, or raise NoMatch. Store nothing."""
        revision = self._old.require_revision(self._find_revision, failure_summary)
        changed, holds = self._modifier.apply_revision(revision, self._is_lost)
        return replace(changed, routes=revision.search.candidates.plan.routes), holds

    def _is_hit(self, stage: Stage) -> bool:
        records = self._old_records.get(stage.request_index, [])
        return any(map(self._is_lost, list_record_paths(records)))

    def _find_revision(self, view: AvailabilityView, same_sizes: bool) -> Revision | None:
        uow, alternative = self._uow, self._alternative
        kept_routes = {
            index: cast(RouteDocument, document)
            for index, (route, document) in enumerate(
                zip(alternative.routes, self._job.routes, strict=True)
            )
            if not is_way_lost(document, self._is_lost)
            and all(stage in self._kept_stages for stage in route.stages)
        }
        policy = get_policy(self._job.policy)
        solver = Solver(get_plan(uow, alternative), uow.working_set, policy, StepBudget())
        match_binding = partial(self._match_binding, view, same_sizes)
        return Router(
            uow, solver, alternative, view, match_binding, kept_routes, self._kept_stages
        ).find_match()

    def _match_binding(
        self,
        view: AvailabilityView,
        same_sizes: bool,
        binding: RouteBinding,
        documents: Sequence[RouteDocument] | None,
    ) -> Revision | None:
        bound = bind_routes(self._uow, self._alternative, binding)
        modifier = self._modifier = JobModifier(self._uow, self._job, rerouted=bound)
        modifier.plan.routes = tuple(documents or ())
        requests = [request for each in modifier.requests for request in each.resources]
        keys = list_first_keys(requests)
        records, new_keys = self._carry_records(requests, keys)
        revision = modifier.build_revision(records, self._is_lost, view)
        root = revision.search.root
        for plan_node in root.plan_node.children:
            for source in (source for source in plan_node.origins if source.key in new_keys):
                revision.add_gap(plan_node, root, source, source.copies * plan_node.unit_scale)
        if not revision.fill_gaps(same_sizes=same_sizes):
            return None
        if documents:
            revision.grow_ranges(lambda plan_node: plan_node.key in new_keys)
            self._restore_task_ranks(revision)
        return revision

    def _carry_records(
        self, requests: Sequence[ResourceRequest], keys: Sequence[int]
    ) -> tuple[list[StoredRecord], set[int]]:
        """Return the old records that remain, with their new `keys`, and the keys without any."""
        moved = {
            stage.request_index
            for route in self._alternative.routes
            for stage in route.stages
            if stage not in self._kept_stages
        }
        old_indexes: dict[ResourceRequest, list[int]] = {}
        for index, request in enumerate(self._old_requests):
            if index not in moved:
                old_indexes.setdefault(request, []).append(index)
        records: list[StoredRecord] = []
        new_keys: set[int] = set()
        for index, request in enumerate(requests):
            if old_indexes.get(request):
                old_index = old_indexes[request].pop(0)
                offset = keys[index] - self._old_keys[old_index]
                records += _shift_keys(self._old_records.get(old_index, []), offset)
            else:
                new_keys.update(range(keys[index], keys[index + 1]))
        return records, new_keys

    def _restore_task_ranks(self, revision: Revision) -> None:
        """Give each new copy of a slot the ranks of a copy that the job has lost."""
        matches = [match for match in revision.search.state.matches if match.plan_node.is_slot]
        kept_ranks = {rank for match in matches for rank in match.tasks or ()}
        lost_slots = [slot for slot in self._job.slots if kept_ranks.isdisjoint(slot.tasks)]
        for match in matches:
            label = (match.source or match.plan_node.origins[0]).label
            slot = next((slot for slot in lost_slots if slot.label == label), None)
            if slot and not match.tasks:
                lost_slots.remove(slot)
                match.tasks = slot.tasks


def _shift_keys(records: Sequence[StoredRecord], offset: int) -> list[StoredRecord]:
    """The key of an implicit slot is derived from the negated key of its parent."""
    return [
        MatchRecord(
            key + (offset if key >= 0 else -offset),
            paths,
            _shift_keys(children, offset),
            attributes,
        ).to_stored()
        for key, paths, children, attributes in read_records(records)
    ]
