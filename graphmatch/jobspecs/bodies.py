"""The resource trees and task groups of one alternative, without its job-wide options."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from graphmatch.jobspecs import limits
from graphmatch.jobspecs.drafts import ResourceDraft, iter_drafts
from graphmatch.model.errors import InputError
from graphmatch.model.request import SLOT, ResourceRequest, TaskGroup, iter_resource_requests
from graphmatch.model.routes import Route


class AlternativeBody(NamedTuple):
    """The resources and tasks of an alternative. Immutable, so requests can share it.

    `phased_resources` lists the resource requests that have a phase, so that validating phases
    needs no tree traversal.
    """

    resources: tuple[ResourceRequest, ...]
    tasks: tuple[TaskGroup, ...]
    phased_resources: tuple[ResourceRequest, ...]
    name: str | None = None
    warnings: tuple[str, ...] = ()
    routes: tuple[Route, ...] = ()


def make_body(
    resource_requests: tuple[ResourceRequest, ...], tasks: Iterable[TaskGroup]
) -> AlternativeBody:
    """Return a body, or raise InputError if its slot copies or tasks exceed `MAX_TASKS`."""
    body = AlternativeBody(
        resource_requests,
        tuple(tasks),
        tuple(
            resource_request
            for resource_request in iter_resource_requests(resource_requests)
            if resource_request.phase
        ),
    )
    slot_copies = {
        resource_request.label: match_count
        for resource_request, match_count in iter_minimum_matches(resource_requests)
        if resource_request.type == SLOT
    }
    limits.check_limit(
        sum(slot_copies.values()),
        limits.MAX_TASKS,
        "copies of slots",
        resource_requests[0].position,
    )
    task_counts = Counter[str]()
    for group in body.tasks:
        task_counts[group.slot] += group.count * (
            1 if group.per == "total" else int(slot_copies[group.slot])
        )
    limits.check_limit(
        task_counts.total(), limits.MAX_TASKS, "tasks", resource_requests[0].position
    )
    return body


def iter_minimum_matches(
    resource_requests: Iterable[ResourceRequest], parent_count: float = 1
) -> Iterator[tuple[ResourceRequest, float]]:
    """Yield each resource request with its match count when all counts are at their minimum.

    `parent_count` is the match count of the parent of `resource_requests`.
    """
    for resource_request in resource_requests:
        match_count = min(parent_count * resource_request.count.min, limits.MAX_AMOUNT)
        if resource_request.total:
            match_count = max(match_count, resource_request.total.min)
        yield resource_request, match_count
        targets = (
            link.target
            for link in resource_request.links
            if isinstance(link.target, ResourceRequest)
        )
        yield from iter_minimum_matches((*resource_request.children, *targets), match_count)


def ensure_slot(drafts: list[ResourceDraft]) -> list[ResourceDraft]:
    """Return `drafts`, wrapped in a new slot if they contain none."""
    if any(draft.is_slot for draft in iter_drafts(drafts)):
        return drafts
    return [ResourceDraft(drafts[0].position, SLOT, children=drafts)]


def list_slot_tasks(drafts: Sequence[ResourceDraft]) -> list[TaskGroup]:
    """Return the task groups of the slots in the normalized `drafts`.

    A slot without a `tasks` key runs one task if it contains no other slot, and otherwise none.
    """
    task_groups = []
    for draft in iter_drafts(drafts):
        if draft.tasks == "*" or (draft.tasks is not None and not draft.is_slot):
            message = '"tasks" must be on a slot here, and be the task count per slot copy.'
            raise InputError(message, draft.position)
        if draft.is_slot:
            is_innermost = not any(descendant.is_slot for descendant in iter_drafts(draft.children))
            task_count = int(is_innermost) if draft.tasks is None else draft.tasks
            task_groups += [TaskGroup(draft.label or "", task_count)] if task_count else []
    return task_groups
