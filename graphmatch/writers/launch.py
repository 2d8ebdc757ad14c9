"""Formats for launchers: hostlists and MPI's files."""

from collections import Counter
from collections.abc import Iterable, Sequence

from graphmatch.formats.hostlists import compress_hostlist, compress_ids
from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Job, Task
from graphmatch.model.resources import Inventory
from graphmatch.writers.bindings import group_parts_by_node, list_bindings
from graphmatch.writers.grants import get_host_name, get_logical_id, list_node_shares

_MAX_SLOT_LIST_LENGTH = 63  # Open MPI cuts off the rest without an error
_ALL_PACKAGES = "S*"  # Open MPI reads a bare `*` as core 0


def format_hostlist(job: Job, inventory: Inventory, tasks: Sequence[Task]) -> str:
    return _join_lines(
        [compress_hostlist(get_host_name(share.node) for share in list_node_shares(job, inventory))]
    )


def format_hostfile(job: Job, inventory: Inventory, tasks: Sequence[Task]) -> str:
    """Return an Open MPI hostfile with one slot per task, or per core if `tasks` is empty."""
    slots = Counter(get_host_name(binding.node) for binding in list_bindings(inventory, tasks))
    if not tasks:
        for share in list_node_shares(job, inventory):
            slots[get_host_name(share.node)] += len(share.cores) or 1
    return _join_lines(f"{host} slots={count}" for host, count in slots.items())


def format_machinefile(job: Job, inventory: Inventory, tasks: Sequence[Task]) -> str:
    """Return the host of each task, for MPICH and Slurm's arbitrary distribution."""
    return _join_lines(get_host_name(binding.node) for binding in list_bindings(inventory, tasks))


def format_rankfile(job: Job, inventory: Inventory, tasks: Sequence[Task]) -> str:
    """Return an Open MPI rankfile. A task without cores is bound to all cores of its node."""
    parts_by_node = group_parts_by_node(inventory)
    lines = []
    for rank, node, cores, _, _ in list_bindings(inventory, tasks):
        bound_cores = cores or [part for part in parts_by_node[node.path] if part.type == "core"]
        ids = compress_ids(map(get_logical_id, bound_cores))
        if len(ids) > _MAX_SLOT_LIST_LENGTH:
            raise InputError(
                f"the cores of task {rank} take more than {_MAX_SLOT_LIST_LENGTH} characters, "
                "which is all that Open MPI reads of a rankfile's line. Use the format bindings."
            )
        lines.append(f"rank {rank}={get_host_name(node)} slot={ids or _ALL_PACKAGES}")
    return _join_lines(lines)


def _join_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
