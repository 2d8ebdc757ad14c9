from collections import Counter

import pytest
import yaml

from graphmatch.model.resources import Edge, PropertyRule
from graphmatch.readers import read_cluster
from tests.readers.helpers import FIXTURES, get_input_error, index_by_path, read_cluster_text


def test_generated_indexes_are_global_and_restart_in_each_node():
    small = read_cluster(FIXTURES / "small.yaml")
    resources = index_by_path(small)
    assert "/cluster_X/rack1/node7/socket1/core15" in resources
    assert resources["/cluster_X/rack1/node4"].rank == 4
    assert resources["/cluster_X/rack1/node4/socket1/memory1"][3:5] == (64, "GB")
    assert Counter(edge.kind for edge in small.edges) == {"HAS_A": 8, "USES": 2}


def test_site_distributes_names_over_racks_and_declares_a_schema():
    site = read_cluster(FIXTURES / "site.yaml")
    assert sum(resource.type == "node" for resource in site.resources) == 64
    assert Edge("USES", "/site/rack1/cpu21/nic", "/uplink1") in site.edges
    assert PropertyRule("model", "string", True, "The kind of GPU", ("gpu",)) in site.schema
    assert not site.warnings


def test_mapping_and_file_give_equal_inventories():
    path = FIXTURES / "site.yaml"
    assert read_cluster(yaml.safe_load(path.read_text())) == read_cluster(str(path))


def test_properties_are_normalized_and_shared():
    first, second, third = read_cluster_text("""
        resources:
        - {type: Licence, properties: {a: , b: "", c: [1, 2.5]}}
        - {type: x, properties: {c: [1.0, 2.5], b: true, a: true}}
        - {type: x, properties: {c: [1.0, 2.5], b: true, a: 1}}""").resources
    assert (first.name, first.properties) == ("license0", {"a": True, "b": True, "c": [1.0, 2.5]})
    assert first.properties is second.properties
    assert third.properties["a"] is not True


def test_one_pool_makes_pools_of_its_whole_type():
    pools = read_cluster_text("resources: [{type: seat}, {type: seat, size: 4}]").resources
    assert [pool.size for pool in pools] == [1, 4]


def test_named_parts_get_their_logical_numbers():
    node = "resources: [{type: node, contains: [{type: gpu, names: 'gpu[1-2]'}]}]"
    assert [gpu.properties["id"] for gpu in read_cluster_text(node).resources[1:]] == [0, 1]


LINK_TEMPLATE = """resources:
- {type: node, names: "gpu[0-1]", contains: [{type: gpu, count: 2}, {type: core}]}
- {type: switch, name: Top}
links:
- %s
"""


@pytest.mark.parametrize(
    "link",
    [
        "(Top)-[has-a]->(gpu1)",
        "(top)-[:HAS_A]->(GPU1)",
        "(/gpu1)<--[has-a]--(/Top)",
        "(Top)-[has-a]->(gpu[1,1])",
    ],
)
def test_explicit_name_takes_precedence_over_generated_name(link):
    assert list(read_cluster_text(LINK_TEMPLATE % link).edges) == [Edge("HAS_A", "/Top", "/gpu1")]


@pytest.mark.parametrize(
    ("link", "expected_message"),
    [
        ("(Top)-[has-a]->(core0)", "/gpu0/core0, /gpu1/core0"),
        ("(Tpo0p)-[has-a]->(gpu1)", "no resource is called"),
        ("(Top)-[contains]->(gpu1)", '"has-a" or "uses"'),
        ("(Top)-[has-a*]->(gpu1)", '"has-a" or "uses"'),
        ("(Top)-[has_aa]->(gpu1)", "has-a"),
        ("(Top)-[has-a]->(:Node)", "a name, a hostlist or a path"),
        ("(Top)", "a link such as"),
        ("(Top)-[uses]->(gpu1)-[uses]->(Top)", "cycle"),
        ("(/gpu0/core0)-[has-a]->(Top)-[has-a]->(gpu0)", "cycle"),
    ],
)
def test_a_bad_link_reports_its_line(link, expected_message):
    error = get_input_error(LINK_TEMPLATE % link)
    assert expected_message in error.message
    assert error.position.line == 5


def test_a_part_may_use_its_container():
    assert len(read_cluster_text(LINK_TEMPLATE % "(/gpu0/core0)-[uses]->(gpu0)").edges) == 1


@pytest.mark.parametrize(
    ("entry", "expected_message"),
    [
        ("{type: node, cuont: 2}", '"count"'),
        ("{count: 2}", '"type"'),
        ("{type: core, count: 0}", "whole number"),
        ("{type: Job}", "needs the type"),
        ("{type: 'a b'}", "cannot be a type"),
        ("{type: x, name: a/b}", "cannot be a name"),
        ('{type: x, name: "a\\nb"}', "cannot be a name"),
        ("{type: x, name: memory0}", "two resources"),
        ("{type: x, name: a, count: 2}", "names"),
        ("{type: x, names: 'a[1-3]', count: 2}", "3 names"),
        ("{type: x, name: %s}" % ("a" * 2000), "too long"),
        ("{type: x, status: broken}", "status"),
        ("{type: node, size: 2}", "count"),
        ("{type: x, size: -1}", "size"),
        ("{type: x, unit: GB}", "needs a size"),
        ("{type: memory, size: 1, unit: W}", "convert"),
        ("{type: node, contains: [{type: storage_node}]}", "inside the node"),
        ("{type: node, contains: [{type: gpu, properties: {id: a}}]}", "whole number"),
        ("{type: x, properties: {free_core: 1}}", "needs the property name"),
        ("{type: x, properties: {a: [1, b]}}", "one of these kinds"),
        ("{type: x, properties: {a: {b: 1}}}", "one of these kinds"),
        ("{type: x, count: 99999, contains: [{type: y, count: 99999}]}", "5,000,000"),
        ("{type: x, contains: [" * 40 + "]}" * 40, "32 deep"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_resource_reports_its_line(entry, expected_message):
    error = get_input_error(f"resources:\n- {{type: memory, size: 1, unit: GB}}\n- {entry}\n")
    assert expected_message in error.message
    assert (error.position.source, error.position.line) == ("input", 3)


@pytest.mark.parametrize(
    ("properties", "expected_message"),
    [
        ("{clock: fast}", "of type number"),
        ("{clock: 2, disks: [1.5]}", "of type integer"),
        ("{clock: 2, dsks: 1}", 'Did you mean "disks"'),
        ("{disks: 1}", 'lacks "clock"'),
    ],
)
def test_schema_violations_are_rejected(properties, expected_message):
    schema = "schema: {clock: {type: number, required: true}, disks: integer}"
    error = get_input_error(f"{schema}\nresources:\n- {{type: node, properties: {properties}}}")
    assert expected_message in error.message
    assert error.position.line == 3
