"""Layouts assign tasks to slots, and the resources of a slot to its tasks."""

import heapq
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate

from graphmatch.model.anchors import Anchor, ResourceRef
from graphmatch.model.jobs import Slot, Task
from graphmatch.search.plugins import load_plugin

# Maps a task count and the capacity of each target to the task indexes (from 0) of each target.
type Layout = Callable[[int, Sequence[int]], Sequence[Sequence[int]]]


def distribute_tasks(task_count: int, capacities: Sequence[int]) -> Sequence[Sequence[int]]:
    """Assign each next task to the target with the most capacity per task."""
    if len(set(capacities)) == 1:
        return pack_tasks(task_count, capacities)
    counts = [
        max(0, task_count - len(capacities)) * capacity // sum(capacities)
        for capacity in capacities
    ]
    heap = [(-capacity / (counts[index] + 1), index) for index, capacity in enumerate(capacities)]
    heapq.heapify(heap)
    for _ in range(task_count - sum(counts)):
        index = heap[0][1]
        counts[index] += 1
        heapq.heapreplace(heap, (-capacities[index] / (counts[index] + 1), index))
    return make_consecutive_ranges(counts)


def assign_round_robin(
    task_count: int, capacities: Sequence[int], block_size: int = 1
) -> Sequence[Sequence[int]]:
    """Assign tasks to the targets cyclically, `block_size` at a time, in nearly equal counts."""
    if block_size == 1:
        return [range(index, task_count, len(capacities)) for index in range(len(capacities))]
    return deal_tasks(list(map(len, pack_tasks(task_count, capacities))), block_size)


def deal_tasks(counts: Sequence[int], block_size: int) -> Sequence[Sequence[int]]:
    """Assign tasks cyclically, `block_size` at a time, until each target has its `counts` entry."""
    assignments: list[list[int]] = [[] for _ in counts]
    unfilled, next_task = list(range(len(counts))), 0
    while unfilled := [index for index in unfilled if len(assignments[index]) < counts[index]]:
        for index in unfilled:
            size = min(block_size, counts[index] - len(assignments[index]))
            assignments[index] += range(next_task, next_task + size)
            next_task += size
    return assignments


def pack_tasks(task_count: int, capacities: Sequence[int]) -> Sequence[Sequence[int]]:
    """Assign consecutive tasks to each target, in counts that differ by at most 1."""
    quotient, remainder = divmod(task_count, len(capacities))
    return make_consecutive_ranges(
        [quotient + 1] * remainder + [quotient] * (len(capacities) - remainder)
    )


LAYOUTS: dict[str, Layout] = {
    "distribute": distribute_tasks,
    "round-robin": assign_round_robin,
    "pack": pack_tasks,
}


def get_block_size(name: str) -> int:
    """Return N for the layout `round-robin-N`, 1 for `round-robin`, and 0 for any other."""
    match = re.fullmatch("round-robin(?:-([1-9][0-9]{0,8}))?", name)
    return int(match[1] or 1) if match else 0


def get_layout(name: str) -> Layout:
    """Return the built-in or plug-in layout `name`, or raise `InputError`."""
    if block_size := get_block_size(name):
        return partial(assign_round_robin, block_size=block_size)
    return load_plugin("layout", "graphmatch.layouts", name, LAYOUTS)


def bind_tasks(
    index: int, slot: Slot, nodes: dict[Anchor, list[ResourceRef]], layout: Layout
) -> Iterator[Task]:
    """Yield the tasks of `slot` with their resources. `nodes` has the usable cores and GPUs."""
    anchors = list(nodes)
    paths_by_type = {
        (anchor, resource_type): [
            anchor.path + anchor.blueprint.suffixes[part]
            for _, part in resources
            if anchor.blueprint.parts[part].type == resource_type
        ]
        for anchor, resources in nodes.items()
        for resource_type in ("core", "gpu")
    }
    ranks = slot.tasks
    if len(ranks) < len(anchors) or not anchors:
        for rank, task_anchors in zip(ranks, _split_evenly(anchors, len(ranks)), strict=True):
            cores, gpus = (
                tuple(
                    path for anchor in task_anchors for path in paths_by_type[anchor, resource_type]
                )
                for resource_type in ("core", "gpu")
            )
            yield Task(rank, index, tuple(anchor.path for anchor in task_anchors), cores, gpus)
        return
    capacities = [len(paths_by_type[anchor, "core"]) or 1 for anchor in anchors]
    for anchor, task_indexes in zip(anchors, layout(len(ranks), capacities), strict=True):
        portions = (
            _split_evenly(paths_by_type[anchor, resource_type], len(task_indexes))
            for resource_type in ("core", "gpu")
        )
        for task_index, task_cores, task_gpus in zip(task_indexes, *portions, strict=True):
            yield Task(
                ranks[task_index], index, (anchor.path,), tuple(task_cores), tuple(task_gpus)
            )


def _split_evenly[T](items: Sequence[T], task_count: int) -> list[Sequence[T]]:
    """Split `items` into `task_count` consecutive slices; if too few, tasks share an item."""
    starts = [len(items) * task_index // task_count for task_index in range(task_count)]
    return [
        items[start : max(end, start + 1)]
        for start, end in zip(starts, [*starts[1:], len(items)], strict=False)
    ]


def make_consecutive_ranges(counts: Sequence[int]) -> list[range]:
    """Return consecutive ranges, starting at 0, with the lengths in `counts`."""
    return [range(end - count, end) for count, end in zip(counts, accumulate(counts), strict=True)]
