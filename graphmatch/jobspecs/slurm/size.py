"""Infer a job component's node, task and GPU counts from one another."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from graphmatch.formats import slurm_values
from graphmatch.formats.slurm_values import MAX_COUNT, Gres
from graphmatch.jobspecs.slurm.arguments import SlurmArgument, SlurmArguments
from graphmatch.jobspecs.slurm.geometry import Geometry

ANY_NODE_COUNT = range(1, MAX_COUNT + 1)


@dataclass(slots=True)
class ComponentSize:
    """The counts of one job component. 0 or an empty sequence means unspecified."""

    node_counts: Sequence[int]  # allowed values, ascending
    named_nodes: Sequence[str]
    tasks: int
    tasks_per_node: int
    cpus_per_task: int
    gres_per_job: list[Gres]
    gres_per_node: list[Gres]
    gres_per_task: list[Gres]
    gpus_per_socket: list[Gres]
    warning: str = ""

    @property
    def has_gpus(self) -> bool:
        lists = (self.gres_per_job, self.gres_per_node, self.gres_per_task, self.gpus_per_socket)
        return any(map(count_gpus, lists))


def count_gpus(gres: Iterable[Gres]) -> int:
    return sum(item.amount for item in gres if item.kind == "gpu")


def restrict_counts(
    counts: Sequence[int], minimum: int = 1, maximum: int = MAX_COUNT
) -> Sequence[int]:
    """Return the ascending `counts` from `minimum` to `maximum`."""
    return counts[bisect_left(counts, minimum) : bisect_right(counts, maximum)]


def compute_size(arguments: SlurmArguments, geometry: Geometry) -> ComponentSize:
    """Return the counts that `arguments` state or imply, or raise InputError if they conflict."""
    gres_per_task = _merge_gres(
        arguments, arguments.parse_value("tres-per-task", slurm_values.parse_tres), "gpus-per-task"
    )
    size = ComponentSize(
        arguments.parse_value("nodes", slurm_values.parse_node_counts) or ANY_NODE_COUNT,
        arguments.parse_value("nodelist", slurm_values.parse_node_names) or (),
        arguments.parse_count("ntasks"),
        arguments.parse_count("ntasks-per-node") or arguments.parse_count("tasks-per-node"),
        arguments.parse_count("cpus-per-task")
        or sum(item.amount for item in gres_per_task if item.kind == "cpu"),
        arguments.parse_value("gpus", slurm_values.parse_gpus) or [],
        _merge_gres(
            arguments, arguments.parse_value("gres", slurm_values.parse_gres), "gpus-per-node"
        ),
        [item for item in gres_per_task if item.kind != "cpu"],
        arguments.parse_value("gpus-per-socket", slurm_values.parse_gpus) or [],
    )
    _apply_gpus_per_socket(size, geometry, arguments)
    _infer_counts_from_gpus(size, arguments)
    if "ntasks-per-gpu" in arguments:
        _apply_tasks_per_gpu(
            size, arguments.parse_count("ntasks-per-gpu"), arguments["ntasks-per-gpu"]
        )
    has_exact_nodes = (
        len(size.node_counts) == 1
        if "nodes" in arguments
        else size.named_nodes or "extra-node-info" in arguments
    )
    if has_exact_nodes and not size.tasks and geometry.cpu_count > 1:
        size.tasks_per_node = size.tasks_per_node or geometry.cpu_count
    _restrict_node_counts(size, arguments)
    return size


def _merge_gres(
    arguments: SlurmArguments, listed_gres: list[Gres] | None, gpu_option: str
) -> list[Gres]:
    """Return `listed_gres` plus the GPUs of `gpu_option`. As in Slurm, listed GPUs override."""
    gpus = arguments.parse_value(gpu_option, slurm_values.parse_gpus) or []
    listed_models = {item.model for item in listed_gres or () if item.kind == "gpu"}
    if gpus and listed_models and listed_models != {item.model for item in gpus}:
        raise arguments[gpu_option].make_error("another option asks for GPUs of another type.")
    return (listed_gres or []) + ([] if listed_models else gpus)


def _apply_gpus_per_socket(
    size: ComponentSize, geometry: Geometry, arguments: SlurmArguments
) -> None:
    """Set the GPUs per node that `--gpus-per-socket` implies."""
    if not size.gpus_per_socket:
        return
    if not geometry.sockets:
        raise arguments["gpus-per-socket"].make_error("it needs --sockets-per-node.")
    gpus = [item._replace(amount=item.amount * geometry.sockets) for item in size.gpus_per_socket]
    if count_gpus(size.gres_per_node) not in (0, count_gpus(gpus)):
        raise arguments["gpus-per-socket"].make_error(
            f"it makes {count_gpus(gpus)} GPUs a node, "
            f"but another option says {count_gpus(size.gres_per_node)}."
        )
    size.gres_per_node = [item for item in size.gres_per_node if item.kind != "gpu"] + gpus


def _infer_counts_from_gpus(size: ComponentSize, arguments: SlurmArguments) -> None:
    """Set the task or node counts of `size` that two options for the same GPUs imply."""
    if count_gpus(size.gres_per_node) and count_gpus(size.gres_per_task):
        argument = arguments.get("gpus-per-task") or arguments["tres-per-task"]
        tasks = _divide_gpus(size.gres_per_node, size.gres_per_task, argument)
        size.tasks_per_node = _reconcile_task_count(size.tasks_per_node, tasks, argument)
        if size.tasks % tasks:
            raise argument.make_error(
                f"the GPUs make {tasks} tasks a node, and {size.tasks} do not divide by that."
            )
    if size.gres_per_job and count_gpus(size.gres_per_task):
        tasks = _divide_gpus(size.gres_per_job, size.gres_per_task, arguments["gpus"])
        size.tasks = _reconcile_task_count(size.tasks, tasks, arguments["gpus"])
    if size.gres_per_job and count_gpus(size.gres_per_node):
        node_count = _divide_gpus(size.gres_per_job, size.gres_per_node, arguments["gpus"])
        if node_count not in size.node_counts:
            raise arguments["gpus"].make_error(
                f"the GPUs make {node_count} nodes, which --nodes does not allow."
            )
        size.node_counts = [node_count]


def _divide_gpus(total_gres: list[Gres], unit_gres: list[Gres], argument: SlurmArgument) -> int:
    """Return the GPU count of `total_gres` divided by that of `unit_gres`.

    Remove the GPUs from `total_gres` and copy their model to `unit_gres`, both in place. Errors are
    reported at `argument`.
    """
    quotient, remainder = divmod(count_gpus(total_gres), count_gpus(unit_gres))
    if remainder:
        raise argument.make_error(
            f"{count_gpus(total_gres)} GPUs do not divide by {count_gpus(unit_gres)}."
        )
    models = {item.model for item in total_gres + unit_gres if item.kind == "gpu" and item.model}
    if any(item.model for item in total_gres if item.kind == "gpu"):
        if len(models) > 1:
            raise argument.make_error("ask for several types of GPU in one option only.")
        unit_gres[:] = [
            item._replace(model=min(models)) if item.kind == "gpu" else item for item in unit_gres
        ]
    total_gres[:] = [item for item in total_gres if item.kind != "gpu"]
    return quotient


def _reconcile_task_count(requested: int, implied: int, argument: SlurmArgument) -> int:
    """Return `implied`, or raise InputError at `argument` if a nonzero `requested` differs."""
    if requested not in (0, implied):
        raise argument.make_error(
            f"the GPUs make {implied} tasks, but another option says {requested}."
        )
    return implied


def _apply_tasks_per_gpu(size: ComponentSize, tasks_per_gpu: int, argument: SlurmArgument) -> None:
    if count_gpus(size.gres_per_node):
        size.tasks_per_node = tasks_per_gpu * count_gpus(size.gres_per_node)
    elif size.gres_per_job:
        size.tasks = _reconcile_task_count(
            size.tasks, tasks_per_gpu * count_gpus(size.gres_per_job), argument
        )
    elif size.tasks % tasks_per_gpu:
        raise argument.make_error(f"{size.tasks} tasks do not divide by {tasks_per_gpu}.")
    elif size.tasks:
        size.gres_per_job = [Gres("gpu", None, size.tasks // tasks_per_gpu)]
    else:
        raise argument.make_error("it needs --ntasks or some GPUs.")


def _restrict_node_counts(size: ComponentSize, arguments: SlurmArguments) -> None:
    """Restrict `size.node_counts` to those that the task, GPU and named node counts allow."""
    if size.tasks:
        if size.node_counts[0] > size.tasks:
            size.warning = (
                f"the job has one node for each task: {size.tasks}, not {size.node_counts[0]}."
            )
        size.node_counts = restrict_counts(size.node_counts, maximum=size.tasks) or [size.tasks]
    if size.tasks and size.tasks_per_node:
        min_nodes = -(-size.tasks // size.tasks_per_node)
        size.node_counts = restrict_counts(size.node_counts, min_nodes)
        if not size.node_counts:
            raise arguments.make_error(
                ("nodes", "gpus", "ntasks"),
                f"{size.tasks} tasks, {size.tasks_per_node} a node, need {min_nodes} nodes.",
            )
    max_nodes = min((gres.amount for gres in size.gres_per_job), default=MAX_COUNT)
    size.node_counts = restrict_counts(size.node_counts, maximum=max_nodes)
    if not size.node_counts:
        raise arguments.make_error(
            ("nodes", "gpus", "ntasks"), f"the job has GPUs for only {max_nodes} of its nodes."
        )
    # With fewer nodes than names, the job takes some of the named ones.
    size.node_counts = (
        restrict_counts(size.node_counts, len(size.named_nodes)) or size.node_counts[-1:]
    )
    has_total = size.gres_per_job or (size.tasks and not size.tasks_per_node)
    if size.named_nodes and "nodes" not in arguments and not has_total:
        size.node_counts = size.node_counts[:1]
