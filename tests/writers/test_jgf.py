import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmatch.model.resources import Edge, Inventory, Resource
from graphmatch.readers import read_cluster
from graphmatch.writers.formats import write_cluster
from graphmatch.writers.jgf import build_cluster_jgf
from tests.readers.helpers import FIXTURES, SAMPLES

VALUES = st.sampled_from([True, False, 1, 1.0, "1", "true", "a\nb", [], [1, 2], ["a"], [True]])


def assert_round_trip(inventory):
    reloaded = read_cluster("jgf", text=write_cluster(inventory))
    assert reloaded == inventory
    # Python takes 1, 1.0 and True for equal.
    for first, second in zip(inventory.resources, reloaded.resources, strict=True):
        assert repr(sorted(first.properties.items())) == repr(sorted(second.properties.items()))


@pytest.mark.parametrize(
    "path", sorted([*FIXTURES.iterdir(), *SAMPLES.iterdir()]), ids=lambda p: p.name
)
def test_every_cluster_file_round_trips(path):
    assert_round_trip(read_cluster(path))


@st.composite
def generate_inventories(draw):
    resources = []
    for index in range(draw(st.integers(1, 8))):
        type_name = draw(st.sampled_from(["node", "core", "gpu", "seat", "cluster"]))
        container = draw(st.sampled_from(["", *(r.path for r in resources)]))
        if type_name == "node" and "node" in container:
            type_name = "core"
        name = draw(st.sampled_from([f"{type_name}{index}", f"{type_name} {index}é"]))
        resources.append(
            Resource(
                f"{container}/{name}",
                name,
                type_name,
                size=draw(st.sampled_from([0, 0.5, 1, 7])) if type_name == "seat" else None,
                status=draw(st.sampled_from(["up", "down", "drained"])),
                properties=draw(st.dictionaries(st.sampled_from(["a", "B"]), VALUES)),
                named=draw(st.booleans()),
            )
        )
    forward_edges = [
        Edge(type_name, source.path, target.path)
        for index, source in enumerate(resources)
        for target in resources[index + 1 :]
        for type_name in ("HAS_A", "USES")
    ]
    edges = draw(st.lists(st.sampled_from(forward_edges))) if forward_edges else []
    return read_cluster(Inventory(resources, edges))


@given(generate_inventories())
def test_a_generated_cluster_round_trips(inventory):
    assert_round_trip(inventory)


@given(generate_inventories())
def test_fluxion_gets_one_root_single_edges_and_only_text_as_properties(inventory):
    graph = build_cluster_jgf(inventory)["graph"]
    vertices = [vertex["metadata"] for vertex in graph["nodes"]]
    assert len({(edge["source"], edge["target"]) for edge in graph["edges"]}) == len(graph["edges"])
    assert sum(vertex["paths"]["containment"].count("/") == 1 for vertex in vertices) == 1
    assert {type(v) for vertex in vertices for v in vertex.get("properties", {}).values()} <= {str}


def test_a_part_keeps_the_id_in_its_name_whatever_the_case():
    parts = [Resource(f"/node0/{name}", name, "gpu") for name in ("GPU2", "Gpu3", "gpu5")]
    inventory = read_cluster(Inventory([Resource("/node0", "node0", "node"), *parts]))
    vertices = [vertex["metadata"] for vertex in build_cluster_jgf(inventory)["graph"]["nodes"]]
    assert [vertex["id"] for vertex in vertices if vertex["type"] == "gpu"] == [2, 3, 5]
    assert_round_trip(inventory)
