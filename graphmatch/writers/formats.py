"""The output formats of a job, by name. Non-empty output ends with a newline."""

from collections.abc import Callable, Mapping, Sequence

from graphmatch.formats.json_codec import encode_json
from graphmatch.model.jobs import Job, Task
from graphmatch.model.resources import Inventory
from graphmatch.writers import launch
from graphmatch.writers.bindings import format_bindings
from graphmatch.writers.jgf import build_cluster_jgf, build_job_jgf
from graphmatch.writers.r import build_r_document
from graphmatch.writers.routes import build_route_document
from graphmatch.writers.taskmap import build_task_map

type Writer = Callable[[Job, Inventory, Sequence[Task]], str]

FORMATS: Mapping[str, Writer] = {
    "r": lambda job, inventory, _: _format_json(build_r_document(job, inventory)),
    "jgf": lambda job, inventory, _: _format_json(build_job_jgf(job, inventory)),
    "taskmap": lambda job, inventory, tasks: _format_json(build_task_map(job, inventory, tasks)),
    "route": lambda job, _inventory, _tasks: _format_json(build_route_document(job)),
    "hostlist": launch.format_hostlist,
    "hostfile": launch.format_hostfile,
    "machinefile": launch.format_machinefile,
    "rankfile": launch.format_rankfile,
    "bindings": format_bindings,
}
JSON_FORMATS = frozenset({"r", "jgf", "taskmap", "route"})


def write_cluster(inventory: Inventory) -> str:
    """Return `inventory` as JGF text."""
    return _format_json(build_cluster_jgf(inventory))


def _format_json(document: object) -> str:
    return encode_json(document).decode() + "\n"
