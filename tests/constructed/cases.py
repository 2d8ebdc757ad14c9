"""A constructed case, and the builders of request documents that the families share."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

from graphmatch import Job


class Case(NamedTuple):
    feasible_request: dict
    infeasible_request: dict
    check_job: Callable[[Job], object]  # asserts that a job satisfies `feasible_request`


def draw_share(rng):
    """Return the share of a placement to request: all of it in a third of the cases."""
    return 1 if rng.random() < 1 / 3 else rng.uniform(0.9, 1)


def scale_counts(counts, share):
    return {key: ceil(share * count) for key, count in counts.items()}


def label_groups(counts):
    """Return `counts`, which is keyed by shape, as a mapping of labels to (shape, count)."""
    return {f"group{index}": group for index, group in enumerate(counts.items())}


def build_task_groups(counts):
    """Return a request with one task group for each shape in `counts`."""
    return {
        "task-groups": [
            {"name": label, "tasks": count, "rspec": shape.build_resource_requests()}
            for label, (shape, count) in label_groups(counts).items()
        ]
    }


def build_jobspec(resource_requests):
    return {"version": 1, "resources": resource_requests}


def build_node_slot(label, count, shape, **node_options):
    """Return a Flux slot of `count` different nodes, each of which supplies `shape`."""
    node = {"type": "node", "exclusive": shape.owns_node, **node_options}
    if children := shape.build_resource_requests():
        node["with"] = [child | {"exclusive": True} for child in children]
    return {"type": "slot", "label": label, "count": count, "with": [node]}
