"""Random partly used clusters, with a plain model of their free resources."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import batched
from random import Random
from typing import NamedTuple

from graphmatch.model.resources import Edge, Inventory, Resource

LICENSE_PATH = "/site/solver"
GPU_MODELS = ("a100", "h100")
_RACKS_PER_FEED = 3
_NODES_PER_ADOPTED_JOB = 200


class NodeKind(NamedTuple):
    """`cores` and `gpus` are per socket, `memory` is in GiB, and `threads` is per core."""

    sockets: int
    cores: int
    threads: int
    memory: int
    watts: int
    gpus: int = 0
    gpu_model: str | None = None


_NODE_KINDS = (
    NodeKind(1, 4, 1, 32, 250),
    NodeKind(1, 4, 4, 48, 300),
    NodeKind(1, 8, 2, 64, 400),
    NodeKind(2, 8, 1, 128, 650),
    NodeKind(2, 4, 2, 96, 900, 1, "a100"),
    NodeKind(2, 6, 2, 128, 1600, 2, "h100"),
)
_NODE_KIND_WEIGHTS = (3, 2, 3, 1, 2, 1)


class Capacity(NamedTuple):
    cores: int
    memory: int
    gpus: int
    gpu_model: str | None = None


_NO_CAPACITY = Capacity(0, 0, 0)


@dataclass(eq=False)
class Node:
    """A node and its free resources. One that is down has none."""

    path: str
    kind: NodeKind
    properties: dict
    rack: str
    switch: str
    pdu: str
    is_idle: bool = False
    free: Capacity = _NO_CAPACITY
    free_by_socket: tuple[Capacity, ...] = ()
    free_nics_by_socket: tuple[int, ...] = ()


class Site:
    """Racks, leaf switches, PDUs behind feeds, a licence, and the holds of other jobs.

    The leaf switches divide the racks if `seed` is even, and straddle them if it is odd.
    """

    def __init__(self, node_count, seed):
        self.name = f"{node_count}nodes{seed}"
        self._rng = rng = Random(self.name)
        self.resources, self._edges = {}, []
        self.nodes, self.nodes_by_path = [], {}
        self.feeds_by_pdu = {}
        self.free_amounts = {}  # by the path of each pool
        self.unavailable_paths = set()  # held by another job, or down
        self._holds_by_node, self._pool_holds = defaultdict(list), []
        self._idle_probability = rng.uniform(0.25, 0.45)
        self.switch_size = rng.choice([8, 10, 12] if node_count < 300 else [12, 16, 20])
        self.rack_size = 2 * self.switch_size + (seed % 2) * (self.switch_size // 2 - 1)
        self._add_resource("", "site", "cluster")
        spine = self._add_resource("/site", "spine", "switch")
        for index in range(-(-node_count // self.switch_size)):
            leaf = self._add_resource("/site", f"leaf{index}", "switch")
            self._edges.append(Edge("HAS_A", spine, leaf))
        for rack_index, ranks in enumerate(
            batched(range(node_count), self.rack_size, strict=False)
        ):
            self._add_rack(rack_index, ranks)
        self._add_used_pool("solver", "license", None, node_count, minimum_free_share=0.5)

    def load_into(self, cluster):
        cluster.reset()
        cluster.load(Inventory(list(self.resources.values()), self._edges))
        cluster.adopt("pools", self._pool_holds)
        for index, holds_by_node in enumerate(
            batched(self._holds_by_node.values(), _NODES_PER_ADOPTED_JOB, strict=False)
        ):
            cluster.adopt(f"parts{index}", [hold for holds in holds_by_node for hold in holds])

    def _add_resource(self, container, name, resource_type, **fields):
        path = f"{container}/{name}"
        self.resources[path] = Resource(path, name, resource_type, **fields)
        return path

    def _add_used_pool(self, name, resource_type, unit, size, minimum_free_share):
        path = self._add_resource("/site", name, resource_type, size=size, unit=unit)
        self.free_amounts[path] = self._rng.randint(int(minimum_free_share * size), size - 1)
        self._pool_holds.append({"path": path, "amount": size - self.free_amounts[path]})
        return path

    def _add_rack(self, rack_index, ranks):
        rack = self._add_resource("/site", f"rack{rack_index}", "rack")
        feed_name = f"feed{rack_index // _RACKS_PER_FEED}"
        if rack_index % _RACKS_PER_FEED == 0:
            self._add_used_pool(feed_name, "power", "W", 1200 * self.rack_size, 0.6)
        pdu = self._add_used_pool(f"pdu{rack_index}", "power", "W", 500 * self.rack_size, 0.3)
        self.feeds_by_pdu[pdu] = f"/site/{feed_name}"
        self._edges += [Edge("USES", rack, pdu), Edge("USES", pdu, self.feeds_by_pdu[pdu])]
        for rank in ranks:
            self._add_node(rack, pdu, rank)

    def _add_node(self, rack, pdu, rank):
        rng = self._rng
        kind = rng.choices(_NODE_KINDS, _NODE_KIND_WEIGHTS)[0]
        properties = {
            "watts": kind.watts,
            "generation": rng.randint(1, 3),
            "ssd": rng.random() < 0.5,
            "zone": rank // self.rack_size,
        }
        status = rng.choice(["down", "drained"]) if rng.random() < 0.02 else "up"
        path = self._add_resource(
            rack, f"n{rank}", "node", rank=rank, status=status, properties=properties
        )
        node = Node(path, kind, properties, rack, f"/site/leaf{rank // self.switch_size}", pdu)
        self.nodes.append(node)
        self.nodes_by_path[path] = node
        self._edges.append(Edge("HAS_A", node.switch, path))
        memory = self._add_resource(path, "memory0", "memory", size=kind.memory, unit="GiB")
        parts_by_socket = [self._add_socket(node, index) for index in range(kind.sockets)]
        if status != "up":
            self.unavailable_paths.add(path)
        elif rng.random() < 0.03:
            self._hold_exclusively(node, path)
        else:
            self._occupy_node(node, memory, parts_by_socket)

    def _add_socket(self, node, socket_index):
        """Add the parts of one socket, and return their paths by type."""
        kind, container = node.kind, node.path
        if kind.sockets > 1:
            container = self._add_resource(node.path, f"socket{socket_index}", "socket")
        specifications = {
            "core": (kind.cores, {"threads": kind.threads}),
            "gpu": (kind.gpus, {"model": kind.gpu_model}),
            "nic": (min(kind.gpus, 1), {}),
        }
        return {
            part_type: [
                self._add_resource(
                    container,
                    f"{part_type}{socket_index * count + index}",
                    part_type,
                    properties=properties | {"numa": socket_index},
                )
                for index in range(count)
            ]
            for part_type, (count, properties) in specifications.items()
        }

    def _occupy_node(self, node, memory, parts_by_socket):
        """Give other jobs a random part of `node`, unless it is drawn to be idle."""
        rng, kind = self._rng, node.kind
        load = 0 if rng.random() < self._idle_probability else rng.uniform(0.1, 0.7)
        used_memory = rng.randint(1, 3 * kind.memory // 4) if load else 0
        if used_memory:
            self._holds_by_node[node].append({"path": memory, "amount": used_memory})
        self.free_amounts[memory] = kind.memory - used_memory
        for parts in parts_by_socket:
            free_counts = dict.fromkeys(parts, 0)
            for part_type, paths in parts.items():
                for path in paths:
                    if rng.random() < load:
                        self._hold_exclusively(node, path)
                    else:
                        free_counts[part_type] += 1
            node.free_by_socket += (
                Capacity(free_counts["core"], 0, free_counts["gpu"], kind.gpu_model),
            )
            node.free_nics_by_socket += (free_counts["nic"],)
        node.is_idle = not load
        node.free = Capacity(
            sum(socket.cores for socket in node.free_by_socket),
            self.free_amounts[memory],
            sum(socket.gpus for socket in node.free_by_socket),
            kind.gpu_model,
        )

    def _hold_exclusively(self, node, path):
        self._holds_by_node[node].append(path)
        self.unavailable_paths.add(path)
