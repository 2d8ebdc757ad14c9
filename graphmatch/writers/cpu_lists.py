"""The operating system's CPU numbers for the tasks of one node."""

from collections import Counter
from collections.abc import Iterator, Sequence

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError
from graphmatch.model.resources import Resource
from graphmatch.writers.grants import get_logical_id

type _TaskCores = Sequence[Sequence[str]]  # the paths of each task's cores


def count_threads(core: Resource, node: Resource) -> int:
    threads = core.properties.get("threads", node.properties.get("threads_per_core", 1))
    return threads if type(threads) is int and 1 <= threads <= 1024 else 1


def has_assumed_cpus(core: Resource, node: Resource) -> bool:
    """Return whether `core` has several threads, whose numbers the cluster does not give."""
    return "cpus" not in core.properties and count_threads(core, node) > 1


def list_core_cpus(core: Resource, node: Resource, core_count: int) -> Sequence[int]:
    """Return the CPU numbers of `core`, which is one of the `core_count` cores of `node`.

    Without the property `cpus`, they are in the usual order of Linux on x86: the first thread of
    every core, then the second.
    """
    if "cpus" not in core.properties:
        logical_id = get_logical_id(core)
        return [logical_id + thread * core_count for thread in range(count_threads(core, node))]
    value = core.properties["cpus"]
    cpus = value if isinstance(value, list | tuple) else [value]
    if not all(type(cpu) is int and cpu >= 0 for cpu in cpus):
        raise InputError(
            f'the "cpus" of {describe_value(core.path)} must be a list of whole numbers.'
        )
    return cpus


def divide_cpus(task_cores: _TaskCores, cpus_by_core: dict[str, Sequence[int]]) -> list[list[int]]:
    """Return the CPUs of each task. Tasks that share cores get equally many of their threads.

    That number is the largest that fits, so it is at least what each task asked for. Tasks that
    outnumber their threads share the whole cores.
    """
    result = [[cpu for core in cores for cpu in cpus_by_core[core]] for cores in task_cores]
    for indexes in _iter_sharing_groups(task_cores):
        group = [task_cores[index] for index in indexes]
        cpu_count = sum(len(cpus_by_core[core]) for core in {c for cores in group for c in cores})
        for thread_count in range(cpu_count // len(group), 0, -1):
            if shares := _take_threads(group, cpus_by_core, thread_count):
                for index, share in zip(indexes, shares, strict=True):
                    result[index] = share
                break
    return result


def _iter_sharing_groups(task_cores: _TaskCores) -> Iterator[list[int]]:
    """Yield the indexes of each set of several tasks that shared cores connect."""
    tasks_by_core: dict[str, list[int]] = {}
    for index, cores in enumerate(task_cores):
        for core in cores:
            tasks_by_core.setdefault(core, []).append(index)
    for cores in task_cores:
        group: set[int] = set()
        pending = list(cores)
        while pending:
            added = set(tasks_by_core.pop(pending.pop(), ())) - group
            group |= added
            pending += (core for index in added for core in task_cores[index])
        if len(group) > 1:
            yield sorted(group)


def _take_threads(
    group: _TaskCores, cpus_by_core: dict[str, Sequence[int]], thread_count: int
) -> list[list[int]] | None:
    """Give each task of `group` `thread_count` threads of its cores, or return None.

    A task first empties the cores that the fewest tasks after it can use.
    """
    free = {core: list(cpus_by_core[core]) for cores in group for core in cores}
    later_tasks = Counter(core for cores in group for core in cores)
    shares = []
    for cores in group:
        later_tasks.subtract(cores)
        share: list[int] = []
        for core in sorted(cores, key=later_tasks.__getitem__):
            taken = free[core][: thread_count - len(share)]
            share, free[core] = share + taken, free[core][len(taken) :]
        if len(share) < thread_count:
            return None
        shares.append(share)
    return shares
