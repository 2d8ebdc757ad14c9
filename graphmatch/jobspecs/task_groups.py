"""Insert slots into an `rspec` of the discussion dialect, so that every task has a slot."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from graphmatch.formats import hostlists
from graphmatch.formats.documents import Field, attach_position
from graphmatch.jobspecs import limits
from graphmatch.jobspecs.drafts import ResourceDraft, iter_drafts
from graphmatch.jobspecs.labels import LabelRegistry
from graphmatch.model.counts import ONE, ONE_OR_MORE, Count
from graphmatch.model.errors import InputError, Position
from graphmatch.model.request import SLOT, TaskGroup


class TaskOverride(NamedTuple):
    """An `rspec` that replaces the group's for the 1-based task numbers in `task`."""

    task: Field
    rspec: list[ResourceDraft]


class TaskGroupDraft(NamedTuple):
    position: Position
    name: str | None
    task_count: Count
    rspec: list[ResourceDraft]
    overrides: list[TaskOverride]

    def list_drafts(self) -> list[ResourceDraft]:
        return [*self.rspec, *(draft for override in self.overrides for draft in override.rspec)]


def lower_group(
    group: TaskGroupDraft, labels: LabelRegistry
) -> tuple[list[ResourceDraft], list[TaskGroup]]:
    """Return drafts and task groups, with one slot per run of tasks that share an rspec."""
    runs: list[tuple[list[ResourceDraft], Count]] = []
    seen_rspecs = set()
    for rspec, task_count in _iter_task_runs(group):
        runs.append((_copy_rspec(rspec, labels) if rspec[0] in seen_rspecs else rspec, task_count))
        seen_rspecs.add(rspec[0])
    drafts, tasks = [], []
    for index, (rspec, task_count) in enumerate(runs):
        roots, slot, tasks_per_slot = _insert_slot(rspec, task_count, group.name is not None)
        if group.name and not index:
            slot.label = group.name
            labels.add(slot)
        slot.label = slot.label or labels.generate_label(group.name or "default", slot)
        drafts += roots
        tasks += [TaskGroup(slot.label, tasks_per_slot)] if task_count.min else []
    return drafts, tasks


def _iter_task_runs(group: TaskGroupDraft) -> Iterator[tuple[list[ResourceDraft], Count]]:
    """Yield the rspec and the length of each run of consecutive tasks with the same rspec."""
    if not group.overrides:
        yield group.rspec, group.task_count
        return
    if group.task_count.is_range:
        raise group.overrides[0].task.make_error('overrides need an exact number of "tasks".')
    last_task = int(group.task_count.min)
    overridden = _map_overrides(group.overrides, last_task)
    last_emitted = 0
    numbered = enumerate(sorted(overridden))
    for _, run in groupby(numbered, lambda pair: (pair[1] - pair[0], id(overridden[pair[1]]))):
        numbers = [number for _, number in run]
        if numbers[0] > last_emitted + 1:
            yield group.rspec, Count.exactly(numbers[0] - last_emitted - 1)
        yield overridden[numbers[0]], Count.exactly(len(numbers))
        last_emitted = numbers[-1]
    if last_emitted < last_task:
        yield group.rspec, Count.exactly(last_task - last_emitted)


def _map_overrides(overrides: list[TaskOverride], last_task: int) -> dict[int, list[ResourceDraft]]:
    """Return the overriding rspec by task number. Valid numbers are 1 to `last_task`."""
    rspecs_by_task: dict[int, list[ResourceDraft]] = {}
    for field, rspec in overrides:
        with attach_position(field):
            numbers = hostlists.expand_ids(
                ",".join(item.read_string() for item in field.read_list(or_one=True))
            )
            limits.add_usage("listed names and numbers", len(numbers))
        if not numbers or numbers[0] < 1 or numbers[-1] > last_task:
            raise field.make_error(f"overrides count tasks from 1, and there are {last_task}.")
        if duplicates := [number for number in numbers if number in rspecs_by_task]:
            raise field.make_error(f"task {duplicates[0]} is overridden twice.")
        rspecs_by_task |= dict.fromkeys(numbers, rspec)
    return rspecs_by_task


def _copy_rspec(rspec: list[ResourceDraft], labels: LabelRegistry) -> list[ResourceDraft]:
    """Return a deep copy of `rspec` with new unique labels from `labels`."""
    label_mapping = {
        draft.label: labels.generate_label(draft.label, draft)
        for draft in iter_drafts(rspec)
        if draft.label
    }
    return [draft.copy(label_mapping) for draft in rspec]


def _insert_slot(
    rspec: list[ResourceDraft], task_count: Count, is_named: bool, is_total: bool = False
) -> tuple[list[ResourceDraft], ResourceDraft, int]:
    """Return `rspec` with a slot inserted, that slot, and the task count of each slot copy.

    `is_named` is whether the slot will be labeled with the name of its task group. If `is_total`
    is True, `task_count` is for all matches of the parent together, and not for each.
    """
    first = rspec[0]
    task_values = {draft.tasks for draft in rspec} - {None}
    if len(task_values) > 1:
        raise first.make_error('the wants of one slot must agree on "tasks".')
    tasks_per_slot = task_values.pop() if task_values else 1
    if tasks_per_slot == "*" and any(draft.tasks == "*" and draft.children for draft in rspec):
        if len(rspec) > 1:
            raise first.make_error('a want with "tasks: *" and children must be the only one here.')
        is_total = (
            is_total
            or first.count.is_range
            or (
                first.count != ONE and bool(task_count.is_range or task_count.min % first.count.min)
            )
        )
        if not is_total:
            task_count = _divide_task_count(task_count, int(first.count.min), first)
        first.children, slot, slot_task_count = _insert_slot(
            first.children, task_count, is_named, is_total
        )
        return rspec, slot, slot_task_count
    for draft in iter_drafts(rspec):
        if draft.tasks not in (None, tasks_per_slot):
            raise draft.make_error(
                '"tasks" has no effect here, unless the want above has "tasks: *".'
            )
    if tasks_per_slot == "*" and task_count.is_range:
        raise first.make_error('"tasks: *" needs an exact number of tasks.')
    slot_task_count = int(task_count.min) if tasks_per_slot == "*" else tasks_per_slot or 0
    slot_count = _divide_task_count(task_count, slot_task_count, first) if task_count.min else ONE
    # If the rspec is a single slot, reuse it instead of wrapping it in another.
    is_bare_slot = len(rspec) == 1 and first.is_slot and first.count == ONE and not first.total
    slot = (
        first
        if is_bare_slot and not (is_named and first.label)
        else ResourceDraft(first.position, SLOT, children=rspec)
    )
    if is_total and task_count.min:
        slot.count, slot.total = ONE_OR_MORE, slot_count
    else:
        slot.count = slot_count
    return [slot], slot, slot_task_count


def _divide_task_count(task_count: Count, divisor: int, draft: ResourceDraft) -> Count:
    """Return `task_count` / `divisor`, or raise InputError at `draft` if it is not an integer."""
    if divisor == 1:
        return task_count
    if task_count.is_range:
        raise InputError("a range of tasks needs one task for each copy.", draft.position)
    if not divisor or task_count.min % divisor:
        message = f"{task_count} tasks cannot be divided evenly by {divisor}."
        raise InputError(message, draft.position)
    return Count.exactly(task_count.min // divisor)
