"""Flux's jobs on a graph that is richer than R."""

import pytest

from graphmatch import InputError
from graphmatch.flux.site_graph import build_inventory
from graphmatch.readers import read_cluster
from tests.conftest import CLUSTERS
from tests.flux.documents import make_r, make_slot

SMALL = CLUSTERS / "small.yaml"


def make_small_r(hosts="node[4-5]", cores="0-15", **execution):
    return make_r(hosts, cores, "0-1", **execution)


def test_jobs_get_memory_and_licenses_of_the_loaded_graph(start_instance, small):
    instance = start_instance(make_small_r(properties={"debug": "1"}))
    for flux_id in (1, 2):
        resources = [make_slot(core=1, memory=100), {"type": "license", "count": 6}]
        instance.submit(flux_id, resources, constraints={"properties": ["debug"]})
    instance.submit(3, "node=3").submit(4, constraints={"ranks": ["0"]}).step()
    assert (instance.get_execution(1)["nodelist"], instance.get_execution(4)["nodelist"]) == (
        ["node5"],
        ["node4"],
    )
    assert (list(instance.running), list(instance.denied)) == ([1, 4], [3])
    instance.reload().submit(2, [make_slot(core=1), {"type": "license", "count": 6}]).step()
    assert 2 not in instance.running
    assert 2 in instance.free(1).step().running


def test_a_load_by_someone_else_gets_the_ranks_and_properties_again(start_instance, small):
    instance = start_instance(make_small_r(properties={"debug": "1"})).step()
    small.load(SMALL)
    instance.submit(1, constraints={"properties": ["debug"]}).step(2)
    assert instance.get_ranks(1) == "1"


def test_a_job_that_owns_a_rack_keeps_it_until_its_last_release(start_instance, small):
    instance = (
        start_instance(make_small_r("node[0-3]")).submit(1, 'slot{task}/rack{id:"0"}').submit(2)
    )
    assert instance.step().get_ranks(1) == "0-3"
    assert 2 not in instance.free(1, "0").step().running
    assert 2 in instance.free(1).step().running


def test_a_partial_release_keeps_the_storage_of_its_slot(start_instance, cluster):
    node = {
        "type": "node",
        "count": 2,
        "names": "n[0-1]",
        "contains": [{"type": "core", "count": 2}],
    }
    cluster.load({"resources": [node, {"type": "ssd", "size": 10}]})
    instance = start_instance().submit(1, "slot=2{task}/[node;ssd=5]")
    instance.submit(2, "slot{task}/[core;ssd=1]").step().submit(3, priority=17)
    assert list(instance.free(1, "0").step().running) == [1, 3]
    assert 2 in instance.free(1).step().running


def test_a_file_is_reduced_to_the_cores_that_flux_has(start_instance, cluster):
    instance = start_instance(make_r("node[0-7]", "2-15"), cluster=str(SMALL))
    instance.submit(1, "slot{task}/node").submit(2, [make_slot(core=1, gpu=1)]).step()
    assert instance.get_execution(1)["R_lite"][0]["children"] == {"core": "2-15"}
    assert list(instance.denied) == [2]


@pytest.mark.parametrize(
    ("document", "expected_message"),
    [
        (make_small_r("node[7-8]"), 'no node "node8" for rank 1'),
        (make_small_r(cores="0-16"), "has no core number 16"),
        (make_small_r(cores="1-15"), "Flux does not have .*node4/socket0/core0"),
    ],
)
def test_a_loaded_cluster_that_does_not_fit_is_never_replaced(document, expected_message):
    with pytest.raises(InputError, match=expected_message):
        build_inventory(document, read_cluster(SMALL), None)


def test_a_cluster_from_an_earlier_r_is_replaced():
    earlier = build_inventory(make_r("a,b"), None, None)
    inventory = build_inventory(make_r("c"), earlier, None)
    assert [node.name for node in inventory.resources if node.type == "node"] == ["c"]


def test_properties_from_r_extend_a_schema_and_leave_with_r():
    site = read_cluster(
        {
            "schema": {"arch": "string"},
            "resources": [
                {
                    "type": "node",
                    "name": "n",
                    "properties": {"arch": "arm"},
                    "contains": [{"type": "core"}],
                }
            ],
        }
    )
    first = build_inventory(make_r("n", "0", properties={"a": "0", "status": "0"}), site, None)
    assert first.resources[0].properties.keys() == {"arch", "a", "flux_status", "flux_properties"}
    assert build_inventory(make_r("n", "0"), first, None).resources == site.resources
