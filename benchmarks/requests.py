"""Benchmark requests as Flux jobspecs. Each text is unique, so none is served from a text cache."""

import itertools
import json
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from benchmarks.clusters import CORES_PER_NODE, Document

_serial_numbers = itertools.count()


class RequestShape(NamedTuple):
    resources: Document
    core_count: int  # cores held on the regular cluster
    whole_nodes: bool = False

    def render_jobspec(self, duration: int = 3600, as_yaml: bool = False) -> str:
        number = next(_serial_numbers)
        task = {"command": ["simulate", str(number)], "slot": "task", "count": {"per_slot": 1}}
        jobspec = {
            "resources": [self.resources],
            "tasks": [task],
            "attributes": {"system": {"duration": duration + number % 1000, "cwd": "/scratch"}},
            "version": 1,
        }
        return yaml.safe_dump(jobspec) if as_yaml else json.dumps(jobspec)


def build_resource(resource_type: str, count: int, *children: Document, **fields: Any) -> Document:
    return {
        "type": resource_type,
        "count": count,
        **fields,
        **({"with": list(children)} if children else {}),
    }


def build_slot(count: int, *members: Document) -> Document:
    return build_resource("slot", count, *members, label="task")


def request_cores(count: int) -> RequestShape:
    return RequestShape(build_slot(count, build_resource("core", 1)), count)


def request_nodes(count: int) -> RequestShape:
    """Return the request for `count` exclusive nodes that `flux run -N` sends."""
    exclusive_nodes = build_resource(
        "node", count, build_slot(1, build_resource("core", 1)), exclusive=True
    )
    return RequestShape(exclusive_nodes, count * CORES_PER_NODE, whole_nodes=True)


def request_rack_nodes(count: int) -> RequestShape:
    return request_nodes(count)._replace(
        resources=build_resource("rack", 1, request_nodes(count).resources)
    )


def request_gpu_nodes(count: int) -> RequestShape:
    members = build_slot(
        1, build_resource("core", 4), build_resource("gpu", 1), build_resource("memory", 32)
    )
    return RequestShape(
        build_resource("node", count, build_resource("socket", 2, members)), count * 8
    )


# Request shape and job count by name. Each burst fits 1,024 nodes.
BURSTS = {
    "1 core": (request_cores(1), 2000),
    "1 whole node": (request_nodes(1), 1000),
    "16 whole nodes": (request_nodes(16), 64),
    "256 whole nodes": (request_nodes(256), 4),
    "8 nodes of one rack": (request_rack_nodes(8), 128),
    "GPU request": (request_gpu_nodes(4), 256),
}


def generate_mixed_requests(cluster_nodes: int, seed: int) -> Iterator[tuple[RequestShape, str]]:
    """Yield requests of all sizes. 5% need an eighth of `cluster_nodes` or more, to be refused."""
    rng = random.Random(seed)
    factories = [
        lambda: request_cores(rng.randint(1, 32)),
        lambda: request_gpu_nodes(rng.randint(1, 4)),
        lambda: request_nodes(rng.randint(1, 4)),
        lambda: request_nodes(rng.randint(5, 32)),
        lambda: request_nodes(rng.randint(cluster_nodes // 8, cluster_nodes // 4)),
    ]
    while True:
        shape = rng.choices(factories, [40, 15, 30, 10, 5])[0]()
        yield shape, shape.render_jobspec(rng.randint(3600, 86_400))


RESERVATION_QUEUES = ("whole nodes", "GPUs with cores and memory")


def generate_running_jobs(cluster_nodes: int) -> list[str]:
    """Return jobs of 64 nodes and 30 min to 12 h that fill the cluster."""
    rng = random.Random(cluster_nodes)
    shapes = [request_nodes(64)] * (cluster_nodes // 64)
    return [shape.render_jobspec(60 * rng.randint(30, 720)) for shape in shapes]


def generate_reservations(queue: str) -> list[str]:
    """Return 400 jobs of 1 to 200 nodes, or 200 with GPUs on 4 to 60 nodes, of 30 min to 12 h."""
    rng = random.Random(queue)

    def request_gpus() -> RequestShape:
        socket_count, gpu_count = rng.choice([(1, 1), (1, 2), (2, 1), (2, 2)])
        node_count = rng.randint(4, 60)
        amounts = {"gpu": gpu_count, "core": 4 * gpu_count, "memory": 32 * gpu_count}
        slot = build_slot(1, *(build_resource(*amount) for amount in amounts.items()))
        nodes = build_resource("node", node_count, build_resource("socket", socket_count, slot))
        return RequestShape(nodes, node_count * socket_count * amounts["core"])

    if queue == "whole nodes":
        shapes = [request_nodes(rng.randint(1, 200)) for _ in range(400)]
    else:
        shapes = [request_gpus() for _ in range(200)]
    return [shape.render_jobspec(60 * rng.randint(30, 720)) for shape in shapes]
