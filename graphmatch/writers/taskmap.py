"""Flux's task map (RFC 34): blocks of [first node, node count, tasks per node, repeat count]."""

from collections.abc import Sequence
from itertools import groupby

from graphmatch.model.errors import Conflict
from graphmatch.model.jobs import Job, Task
from graphmatch.model.resources import Inventory
from graphmatch.writers.grants import list_node_shares


def build_task_map(job: Job, inventory: Inventory, tasks: Sequence[Task]) -> list[list[int]]:
    """Return the task map of `tasks`, or an empty list if a task has no node.

    Node indexes start at 0 and follow the order of the job's R.
    """
    if not all(task.nodes for task in tasks):
        return []
    node_indexes = {
        share.node.path: index for index, share in enumerate(list_node_shares(job, inventory))
    }
    for task in tasks:
        if task.nodes[0] not in node_indexes:
            raise Conflict(f"task {task.rank} is on {task.nodes[0]}, which is out of service.")
    return encode_task_map([node_indexes[task.nodes[0]] for task in sorted(tasks)])


def encode_task_map(node_of_rank: Sequence[int]) -> list[list[int]]:
    """Run-length encode `node_of_rank`, the node index of each rank, into blocks."""
    blocks: list[list[int]] = []
    for node, ranks in groupby(node_of_rank):
        task_count = len(list(ranks))
        if blocks and blocks[-1][0] + blocks[-1][1] == node and blocks[-1][2] == task_count:
            blocks[-1][1] += 1
        else:
            blocks.append([node, 1, task_count])
    return [[*block, len(list(repeats))] for block, repeats in groupby(blocks)]
