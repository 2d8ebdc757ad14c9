import json

import pytest

from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Hold
from graphmatch.model.resources import Edge
from graphmatch.readers import read_cluster, read_r_holds, read_r_hostnames
from tests.readers.helpers import (
    FIXTURES,
    get_input_error,
    index_by_path,
    read_cluster_text,
    read_sample,
)


def test_grug_multiplies_within_scopes():
    resources = index_by_path(read_cluster_text(read_sample("recipe.graphml")))
    assert resources["/lab0/rack1/node3"].rank == 3
    assert resources["/lab0/rack1/node3/socket1/core5"].size is None
    assert resources["/lab0/rack1/node3/socket1/memory0"].size == 16


def test_grug_associations_are_has_a_edges():
    edges = read_cluster_text(read_sample("recipe.graphml")).edges
    assert len(edges) == 8
    assert Edge("HAS_A", "/lab0/switch0", "/lab0/rack1/node2") in edges
    assert [edge.target for edge in edges if edge.source == "/lab0/rack1/pdu0"] == [
        "/lab0/rack1/node2",
        "/lab0/rack1/node3",
    ]


def test_cores_with_duplicate_names_get_node_wide_ids():
    text = read_sample(
        "recipe.graphml", '<data key="id_scope">1</data><data key="scale">3', '<data key="scale">3'
    )
    assert index_by_path(read_cluster_text(text))["/lab0/rack0/node0/socket1/core0"].properties == {
        "id": 3
    }


def test_jgf_reads_every_subsystem_and_drops_reverse_edges():
    inventory = read_cluster_text(read_sample("graph.json"))
    resources = index_by_path(inventory)
    assert list(resources) == ["/lab", "/lab/n1", "/lab/n1/core0", "/panel0", "/lab/n1/power0"]
    assert list(inventory.edges) == [Edge("HAS_A", "/panel0", "/lab/n1")]
    assert (resources["/lab/n1"].rank, resources["/lab/n1"].status) == (7, "down")
    assert resources["/lab/n1"].properties == {"fast": True, "flux_size": "xl"}
    assert resources["/lab/n1/core0"].properties == {"id": 5}
    assert "flux_size" in inventory.warnings[0]


def test_jgf_without_paths_derives_containment_from_edges():
    nodes = {"7": {"metadata": {"type": "core", "id": 0}}, "8": {"metadata": {"type": "node"}}}
    edges = [{"source": "7", "target": "8", "relation": "in"}]
    inventory = read_cluster({"graph": {"nodes": nodes, "edges": edges}})
    assert (list(index_by_path(inventory)), inventory.edges) == (["/node8", "/node8/core0"], [])
    edges.append({"source": "7", "target": "8"})
    with pytest.raises(InputError, match="cycle"):
        read_cluster({"graph": {"nodes": nodes, "edges": edges}})


def test_jgf_gives_each_rank_of_one_host_a_node_with_its_own_cores():
    def make_vertex(resource_type, path, rank):
        metadata = {"type": resource_type, "rank": rank, "paths": {"containment": path}}
        return {"id": f"{path}@{rank}", "metadata": metadata}

    nodes = [make_vertex("node", "/host", rank) for rank in (0, 1)]
    nodes += [
        make_vertex("core", f"/host/core{core}", rank) for core, rank in ((0, 0), (1, 0), (0, 1))
    ]
    inventory = read_cluster({"graph": {"nodes": nodes}})
    assert [resource.path for resource in inventory.resources if resource.type == "core"] == [
        "/broker0/host/core0",
        "/broker0/host/core1",
        "/broker1/host/core0",
    ]
    assert not inventory.warnings


def test_r_pairs_hosts_with_sorted_ranks():
    resources = index_by_path(read_cluster_text(read_sample("r.json")))
    nodes = [
        (resource.name, resource.rank, dict(resource.properties))
        for resource in resources.values()
        if resource.type == "node"
    ]
    assert nodes == [("a1", 4, {}), ("a2", 5, {"fast": True}), ("b", 9, {"fast": True})]
    assert {"/cluster0/a2/gpu0", "/cluster0/b/core3"} <= resources.keys()


def test_r_gives_each_rank_of_one_host_a_node():
    inventory = read_cluster_text(read_sample("r.json", '"b"', '"a1"'))
    assert {node.path: node.rank for node in inventory.resources if node.type == "node"} == {
        "/cluster0/broker4/a1": 4,
        "/cluster0/a2": 5,
        "/cluster0/broker9/a1": 9,
    }


def test_r_keeps_its_scheduling_graph_and_ranks_it_again():
    document = json.loads(read_sample("r.json", '"b"', '"n1"'))
    resources = index_by_path(
        read_cluster(document | {"scheduling": json.loads(read_sample("graph.json"))})
    )
    assert resources["/lab/n1"].rank == 9
    assert {"/lab/n1/power0", "/lab/a1/core1"} <= resources.keys()


def test_hwloc_puts_parts_in_the_socket_of_their_cpus():
    inventory = read_cluster_text(read_sample("machine.xml"))
    actual = {
        resource.path.removeprefix("/cluster0/ada7"): resource.size or resource.properties
        for resource in inventory.resources[1:]
    }
    assert actual == {
        "": {"arch": "x86_64"},
        "/socket0": {},
        "/socket0/memory0": 8192,
        "/socket0/core0": {"cpus": [0, 4]},
        "/socket0/core1": {"cpus": [1, 5]},
        "/socket1": {},
        "/socket1/memory1": 4096,
        "/socket1/core2": {"cpus": [2, 64]},
        "/socket1/gpu0": {"device": 3, "model": "A100"},
        "/storage0": 1000,
    }


def test_hwloc_repeats_over_hosts():
    resources = index_by_path(read_cluster_text(read_sample("machine.xml"), hosts="n[08-10]"))
    assert resources["/cluster0/n10"].rank == 2
    assert "/cluster0/n09/socket1/gpu0" in resources
    assert "5,000,000" in get_input_error(read_sample("machine.xml"), hosts="n[1-900000]").message
    assert "hwloc" in get_input_error(read_sample("r.json"), hosts="n1").message


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "expected_message"),
    [
        ("recipe.graphml", ">16<", ">many<", 17, "whole number"),
        ("recipe.graphml", '"scale">3<', '"scale">999999999<', 25, "5,000,000"),
        ("recipe.graphml", 'target="socket"', 'target="sockt"', 24, '"socket"'),
        ("recipe.graphml", "ASSOCIATE_IN", "JOIN", 30, "gen_method"),
        ("recipe.graphml", "</graph>", "", 32, "not valid XML"),
        ("machine.xml", 'SYSTEM "hwloc2.dtd"', '[<!ENTITY a "b">]', 2, "entities"),
        ("machine.xml", "0x00000011", "eleven", 9, "cpuset"),
        ("graph.json", '"size": 2', '"size": "2"', 9, "whole number"),
        ("graph.json", "/lab/n1/core0", "/lab/n1", 4, "two resources"),
        ("graph.json", '"target": "3"', '"target": "33"', 14, "no vertex"),
        ("r.json", '"9"', '"5"', 5, "twice"),
        ("r.json", ', "b"', "", 7, "2 hosts"),
        ("r.json", '"2-3"', '"3-2"', 4, "backwards"),
    ],
)
def test_a_malformed_file_reports_its_line(name, old, new, line, expected_message):
    error = get_input_error(read_sample(name, old, new))
    assert expected_message in error.message
    assert error.position.line == line


def make_r_document(host, **children):
    lite = [{"rank": "0", "children": children}]
    return {"version": 1, "execution": {"R_lite": lite, "nodelist": [host], "expiration": 60}}


def test_r_with_all_cores_of_a_node_holds_the_node():
    small = read_cluster(FIXTURES / "small.yaml")
    node = "/cluster_X/rack1/node5"
    assert read_r_holds(make_r_document("node5", core="0-15"), small) == (
        [Hold(node, "node")],
        None,
        60,
    )
    assert read_r_holds(make_r_document("Node5", core="9", gpu="0"), small)[0] == [
        Hold(f"{node}/socket1/core9", "core"),
        Hold(f"{node}/socket0/gpu0", "gpu"),
    ]
    with pytest.raises(InputError, match="node5 has no core number 16"):
        read_r_holds(make_r_document("node5", core="16"), small)
    with pytest.raises(InputError, match="no node is called"):
        read_r_holds(make_r_document("node9", core="0"), small)


def test_r_names_each_host_once():
    assert read_r_hostnames(json.loads(read_sample("r.json", '"b"', '"a1"'))) == ["a1", "a2"]
