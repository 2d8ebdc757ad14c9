"""Cluster descriptions for the benchmarks."""

import random
from typing import Any

NODES_PER_RACK = 32
CORES_PER_NODE = 36  # in the regular cluster

Document = dict[str, Any]


def build_regular_cluster(node_count: int, **node_fields: Any) -> Document:
    """Return racks of identical nodes: 2 sockets, each with 18 cores, 2 GPUs and 4 x 32 GB."""
    node = _build_node(NODES_PER_RACK, sockets=2, cores=18, gpus=2, pools=4)
    racks = {
        "type": "rack",
        "count": node_count // NODES_PER_RACK,
        "contains": [node | node_fields],
    }
    return {"resources": [{"type": "cluster", "contains": [racks]}]}


def build_uneven_cluster(node_count: int, with_links: bool = True) -> Document:
    """Return racks of 8 to 48 nodes in five configurations.

    `with_links` adds switches, power pools, a file system and a licence.
    """
    rng = random.Random(node_count)
    node_configurations = [
        (2, 16, 0, 2),
        (2, 32, 0, 4),
        (1, 48, 0, 4),
        (2, 18, 2, 4),
        (4, 12, 2, 2),
    ]
    racks: list[Document] = []
    links, first_node = [], 0
    while first_node < node_count:
        count, rack_index = min(rng.randint(8, 48), node_count - first_node), len(racks)
        properties = {"arch": rng.choice(["x86_64"] * 3 + ["aarch64"]), "watts": 500}
        node = _build_node(count, *rng.choice(node_configurations)) | {"properties": properties}
        racks.append({"type": "rack", "contains": [node]})
        links += [
            f"(leaf{rack_index // 2})-[has-a]->(node[{first_node}-{first_node + count - 1}])",
            f"(rack{rack_index})-[uses]->(pdu{rack_index})",
        ]
        first_node += count
    resources: list[Document] = [{"type": "cluster", "contains": racks}]
    if not with_links:
        return {"resources": resources}
    last_rack = len(racks) - 1
    resources += [
        {"type": "switch", "names": f"leaf[0-{last_rack // 2}]"},
        {"type": "power", "names": f"pdu[0-{last_rack}]", "size": 30_000, "unit": "W"},
        {"type": "power", "name": "feed", "size": 600 * node_count, "unit": "W"},
        {"type": "bandwidth", "name": "lustre", "size": 10 * node_count, "unit": "GB/s"},
        {"type": "license", "name": "solver", "size": node_count},
    ]
    return {"resources": resources, "links": [*links, f"(pdu[0-{last_rack}])-[uses]->(feed)"]}


def _build_node(count: int, sockets: int, cores: int, gpus: int, pools: int) -> Document:
    parts = [
        {"type": "core", "count": cores},
        *([{"type": "gpu", "count": gpus}] if gpus else []),
        {"type": "memory", "count": pools, "size": 32, "unit": "GB"},
    ]
    socket = {"type": "socket", "count": sockets, "contains": parts}
    return {"type": "node", "count": count, "contains": [socket]}
