"""Task counts that depend on the compute nodes of a job, as Flux's `--tasks-per-node` does."""

from collections.abc import Sequence

from graphmatch.model.anchors import Anchor
from graphmatch.model.request import PER_HOST, TaskGroup
from graphmatch.search.state import Match


def count_host_tasks(group: TaskGroup, leaf_matches: Sequence[Sequence[Match]]) -> list[int]:
    """Return the task count of each slot copy, whose discrete leaves are in `leaf_matches`.

    The tasks of a node are divided evenly among the copies on it.
    """
    matches_by_node: dict[Anchor, dict[int, list[Match]]] = {}
    for index, matches in enumerate(leaf_matches):
        for match in matches:
            if match.anchor and match.anchor.blueprint.is_node:
                matches_by_node.setdefault(match.anchor, {}).setdefault(index, []).append(match)
    counts = [0] * len(leaf_matches)
    for node, matches_by_copy in matches_by_node.items():
        task_count = group.count
        if group.per != PER_HOST:
            task_count *= _count_cores(node, [m for ms in matches_by_copy.values() for m in ms])
        quotient, remainder = divmod(task_count, len(matches_by_copy))
        for position, index in enumerate(matches_by_copy):
            counts[index] += quotient + (position < remainder)
    return counts


def _count_cores(node: Anchor, matches: Sequence[Match]) -> int:
    """Return how many usable cores of `node` are in `matches`, or in an owned container of one."""
    blueprint, mask = node.blueprint, 0
    for leaf in matches:
        match: Match | None = leaf
        while match:
            if match.anchor is node and match.plan_node.is_job_exclusive:
                mask |= match.mask
            match = match.parent_match
    usable = blueprint.include_descendants(mask) & ~blueprint.include_descendants(node.down)
    return (usable & blueprint.parts_by_type.get("core", 0)).bit_count()
