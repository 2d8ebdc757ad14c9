"""The expected result of a correct answer to each lesson."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from graphmatch.model.jobs import Job, Task
from graphmatch.model.resources import Inventory, Resource, is_within_path
from graphmatch.model.routes import NETWORK_LINK


class AnswerOutcome:
    """The job that an answer matched, with the inventory queries that the goals need."""

    def __init__(self, job: Job, inventory: Inventory, tasks: Sequence[Task]) -> None:
        self.job = job
        self.tasks = tasks
        self.resources = {resource.path: resource for resource in inventory.resources}
        self._edges = inventory.edges

    def sum_held_amounts(self) -> dict[str, float]:
        """Return the amounts that the job makes unavailable to other jobs, by resource label."""
        totals: dict[str, float] = {}
        for hold in self.job.holds:
            resource = self.resources[hold.path]
            if (hold.exclusive or resource.size is not None) and not self._is_upstream_pool(
                hold.path
            ):
                label = _get_resource_label(resource)
                totals[label] = totals.get(label, 0) + hold.amount
        return totals

    def count_tasks_by_node(self) -> Counter[str]:
        return Counter(node for task in self.tasks for node in task.nodes[:1])

    def sum_debits(self, resource_type: str, container_paths: Iterable[str]) -> float:
        """Return the amount held from pools of `resource_type` at or below `container_paths`."""
        holds = [hold for hold in self.job.holds if hold.type == resource_type]
        return sum(
            hold.amount
            for container_path in container_paths
            for hold in holds
            if is_within_path(hold.path, container_path)
        )

    def find_switches(self) -> set[str]:
        """Return the paths of the resources that have a HAS_A edge to a held resource."""
        held_paths = {hold.path for hold in self.job.holds}
        return {
            edge.source
            for edge in self._edges
            if edge.kind == "HAS_A" and edge.target in held_paths
        }

    def find_pdu(self, node: str) -> str:
        """Return the path of the pool that `node` or one of its ancestors uses."""
        return next(
            edge.target
            for edge in self._edges
            if edge.kind == "USES"
            and is_within_path(node, edge.source)
            and self.resources[edge.target].type == "power"
        )

    def _is_upstream_pool(self, path: str) -> bool:
        """Return whether another pool uses `path`, whose debit then duplicates that pool's."""
        return any(edge.target == path and self.resources[edge.source].size for edge in self._edges)


class LessonGoal(NamedTuple):
    task_count: int
    amounts: Mapping[str, float]  # by resource label; the job must hold nothing else
    conditions: Mapping[str, Callable[[AnswerOutcome], bool]]


def _get_resource_label(resource: Resource) -> str:
    """Return the noun for `resource` in findings, such as "GPU" or "GB of memory"."""
    if resource.type == "license":
        return f"{resource.name} seat"
    if resource.type == NETWORK_LINK:
        return f"{resource.unit} of link"
    if resource.unit:
        return f"{resource.unit} of {resource.type}"
    return {"core": "core", "gpu": "GPU"}.get(resource.type, f"whole {resource.type}")


def _require_per_task(core_count: int = 0, gpu_count: int = 0) -> Callable[[AnswerOutcome], bool]:
    """Return a predicate: each task has one node, `core_count` cores and `gpu_count` GPUs."""
    return lambda outcome: all(
        (len(task.nodes), len(task.cores), len(task.gpus)) == (1, core_count, gpu_count)
        for task in outcome.tasks
    )


def _has_node_local_memory(outcome: AnswerOutcome) -> bool:
    return all(
        outcome.sum_debits("memory", [node]) == 8 * task_count
        for node, task_count in outcome.count_tasks_by_node().items()
    )


def _has_large_gpus(outcome: AnswerOutcome) -> bool:
    gpus = [outcome.resources[hold.path] for hold in outcome.job.holds if hold.type == "gpu"]
    return all(gpu.properties["memory_gb"] >= 80 for gpu in gpus)


def _is_powered_by_own_pdus(outcome: AnswerOutcome) -> bool:
    node_counts_by_pdu = Counter(outcome.find_pdu(node) for node in outcome.count_tasks_by_node())
    return all(
        outcome.sum_debits("power", [pdu]) == 1500 * node_count
        for pdu, node_count in node_counts_by_pdu.items()
    )


def _is_reduced_at_gpu(outcome: AnswerOutcome) -> bool:
    hops = [hop for route in outcome.job.routes for hop in route["hops"]]
    return [(hop["from"], hop["to"], hop["bandwidth"], hop["stages"]) for hop in hops] == [
        ("camera", "rack0", 8, []),
        ("rack0", "rack1", 8, []),
        ("rack1", "rack0", 1, [0]),
        ("rack0", "archive", 1, []),
    ]


def _require_even_spread(node_count: int) -> Callable[[AnswerOutcome], bool]:
    """Return a predicate: the tasks are divided evenly among `node_count` nodes."""
    return lambda outcome: (
        list(outcome.count_tasks_by_node().values())
        == [len(outcome.tasks) // node_count] * node_count
    )


GOALS = {
    1: LessonGoal(4, {"core": 4}, {"Each task has a core of its own.": _require_per_task(1)}),
    2: LessonGoal(
        3,
        {"core": 12, "GB of memory": 24},
        {
            "Each task has 4 cores of one node.": _require_per_task(4),
            "Each task has its 8 GB on that node.": _has_node_local_memory,
        },
    ),
    3: LessonGoal(8, {"whole node": 2}, {"Each node runs 4 tasks.": _require_even_spread(2)}),
    4: LessonGoal(
        2,
        {"GPU": 2, "core": 4},
        {
            "Each task has a GPU and 2 cores of one node.": _require_per_task(2, 1),
            "The tasks are on different nodes.": _require_even_spread(2),
        },
    ),
    5: LessonGoal(
        3,
        {"GPU": 3},
        {
            "Each task has a GPU of its own.": _require_per_task(gpu_count=1),
            "Every GPU has at least 80 GB.": _has_large_gpus,
        },
    ),
    6: LessonGoal(
        1,
        {"whole node": 3},
        {"One switch has all three.": lambda outcome: len(outcome.find_switches()) == 1},
    ),
    7: LessonGoal(
        3, {"core": 3, "ansys seat": 3}, {"Each task has a core of its own.": _require_per_task(1)}
    ),
    8: LessonGoal(
        3,
        {"whole node": 3, "W of power": 4500},
        {
            "Each task has a node of its own.": _require_even_spread(3),
            "Each node draws its 1500 W from its own PDU.": _is_powered_by_own_pdus,
        },
    ),
    9: LessonGoal(
        1,
        {"GPU": 1, "Gbit/s of link": 18},
        {"8 Gbit/s reach the GPU, and 1 Gbit/s goes on to the archive.": _is_reduced_at_gpu},
    ),
}
