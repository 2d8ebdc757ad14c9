"""A small cluster with every job state, type of hold and resource status."""

from graphmatch.config import DATA_DIRECTORY
from graphmatch.readers import read_cluster

SMALL = read_cluster(DATA_DIRECTORY / "fixtures/clusters/small.yaml")
RACK0, RACK1 = "/cluster_X/rack0", "/cluster_X/rack1"
NODE0, NODE1, NODE2, NODE3 = (f"{RACK0}/node{number}" for number in range(4))
CORE = f"{NODE1}/socket0/core0"
LICENSES = {"type": "license", "count": 4}


def remove_subtree(inventory, path):
    def is_kept(other_path):
        return not (other_path + "/").startswith(path + "/")

    resources = [resource for resource in inventory.resources if is_kept(resource.path)]
    edges = [edge for edge in inventory.edges if is_kept(edge.source) and is_kept(edge.target)]
    return type(inventory)(resources, edges, inventory.schema)


def populate_cluster(cluster):
    cluster.load(SMALL)
    cluster.adopt("gone", ["node7"], 0, 5, now=0, owner="åsa")
    cluster.adopt("past", ["node0", {"path": "/matlab", "amount": 2}], 0, 50, now=0)
    cluster.release_many(["gone", "past"], now=5)
    cluster.load(remove_subtree(SMALL, f"{RACK1}/node7"))
    nodes = {"rspec": {"type": "node", "where": 'name = "node0"'}, "duration": 100}
    cluster.allocate(nodes | {"job-resources": [LICENSES]}, job_id="whole", now=10)
    cluster.allocate(
        {"tasks": 2, "rspec": "Core", "duration": 50}, job_id="child", within="whole", now=10
    )
    memory = {"path": f"{NODE1}/socket0/memory0", "amount": 40}
    cluster.adopt("parts", [CORE, memory, "node2"], 10, 200, now=10)
    cluster.shrink("parts", "node2", now=15)
    cluster.reserve(nodes, job_id="later", start=300, now=20)
    burst = LICENSES | {"phase": {"offset": 100, "length": 20}}
    phased = {"rspec": {"type": "node", "where": 'name = "node3"'}, "job-resources": [burst]}
    cluster.allocate(phased | {"duration": 500}, lease=1000, now=20)
    cluster.maintain("node0", 50, 400, job_id="window", now=20)
    cluster.set_status(f"{RACK1}/node4/socket0/gpu0", "down")
    cluster.set_status("node5", "drained")
    return cluster
