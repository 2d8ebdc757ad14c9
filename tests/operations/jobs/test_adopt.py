"""Adoption of externally allocated jobs, and job output formats."""

import json

import pytest

from graphmatch import Conflict, InputError
from graphmatch.writers.formats import FORMATS
from tests.operations.jobs.helpers import assert_fails, get_held_names, request_nodes

NODE0 = "/cluster_X/rack0/node0"
MIXED = {"tasks": 3, "rspec": [{"type": "Core", "count": 4}, "GPU"], "duration": 100}


def render_job(cluster, job, output_format):
    return FORMATS[output_format](job, cluster.inventory(job), cluster.tasks(job))


def test_adopt_is_safe_to_repeat_and_refuses_a_conflict(small):
    holds = ["node[0-1]", f"{NODE0}/socket0", {"path": "/matlab", "amount": 4}]
    job = small.adopt("old", holds, start=-50, end=100, now=0)
    assert (job.state, get_held_names(job)) == ("allocated", ["matlab", "node0", "node1"])
    assert small.adopt("old", job.to_dict()["holds"], end=100, now=5) == job
    with assert_fails(small, Conflict):
        small.adopt("old", holds, end=101, now=5)
    for held_resource in (f"{NODE0}/socket1/gpu1", "rack0", {"path": "/matlab", "amount": 7}):
        with assert_fails(small, "busy") as refusal:
            small.adopt("new", ["node7", held_resource], now=5)
        assert refusal.value.shortfall.jobs == ["old"]
    assert small.adopt("next", ["rack0"], start=100, now=5).state == "reserved"


def test_adopt_ignores_statuses_and_windows(small):
    small.set_status("node0", "down")
    small.maintain("node1", now=0)
    assert get_held_names(small.adopt("old", ["node[0-1]"], now=0)) == ["node0", "node1"]


@pytest.mark.parametrize(
    "holds",
    [
        [],
        "node0",
        ["node9"],
        ["gpu0"],
        [{"path": NODE0, "amount": 2}],
        [{"path": NODE0, "type": "core"}],
        [{"path": NODE0, "exclusiv": True}],
        [{"path": "/matlab", "amount": float("nan")}],
        [7],
        {"version": 1},
    ],
)
def test_adopt_rejects_invalid_holds(small, holds):
    with assert_fails(small, InputError):
        small.adopt("old", holds, now=0)


def test_an_adopted_job_changes_like_any_other(small):
    small.adopt("old", ["node[0-1]"], start=10, end=100, now=0)
    assert small.set_status("node0", "down").stuck == ["old"]
    with assert_fails(small, "down"):
        small.start("old", now=10)
    assert get_held_names(small.replace("old", "node0", now=10)) == ["node1", "node2"]
    small.start("old", now=10)
    small.grow("old", 1, now=10)
    small.grow("old", {"rspec": "GPU"}, now=10)
    assert get_held_names(small.shrink("old", "node1", now=10)) == ["gpu0", "node2", "node3"]
    assert small.extend("old", 10, now=10).end == 110


def test_the_debits_of_an_adopted_job_stay_as_they_were_given(site):
    debits = [{"path": path, "amount": 500} for path in ("/feed", "/pdu0")]
    site.adopt("old", ["cpu[01-02]", *debits], now=0)
    assert [hold.amount for hold in site.shrink("old", "cpu01", now=0).holds] == [500, 500, 1]


@pytest.mark.parametrize("request_", [request_nodes(2, 100), MIXED])
def test_a_job_round_trips_through_the_r_format(small, request_):
    job = small.allocate(request_, now=10)
    document = json.loads(render_job(small, job, "r"))
    small.release(job.id)
    adopted = small.adopt("again", document, now=10)
    assert (adopted.holds, adopted.start, adopted.end) == (job.holds, 10, 110)


@pytest.mark.parametrize(
    ("output_format", "lines"),
    [
        ("taskmap", ["[[0,1,2,1],[1,1,1,1]]"]),
        ("hostlist", ["node[0-1]"]),
        ("hostfile", ["node0 slots=2", "node1 slots=1"]),
        ("machinefile", ["node0", "node0", "node1"]),
        ("rankfile", ["rank 0=node0 slot=0-3", "rank 1=node0 slot=8-11", "rank 2=node1 slot=0-3"]),
        (
            "bindings",
            [
                "RANK=0 HOST=node0 CPUS=0-3 CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID",
                "RANK=1 HOST=node0 CPUS=8-11 CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID",
                "RANK=2 HOST=node1 CPUS=0-3 CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID",
            ],
        ),
    ],
)
def test_launcher_file_formats(small, output_format, lines):
    assert render_job(small, small.allocate(MIXED, now=0), output_format).splitlines() == lines


def test_an_owned_rack_gives_its_nodes_that_are_up(small):
    small.set_status("node1", "down")
    job = small.allocate({"tasks": 3, "rspec": {"type": "Rack", "tasks": "*"}}, now=0)
    small.set_status("rack0", "drained")
    assert render_job(small, job, "machinefile").split() == ["node0", "node2", "node3"]
    assert render_job(small, job, "hostlist") == "node[0,2-3]\n"


def test_every_format_renders_a_modified_job_with_pools(site):
    node = {"type": "Node", "contains": ["GPU", "Core", {"type": "Bandwidth", "count": 5}]}
    job = site.allocate({"tasks": 3, "rspec": node, "duration": 100}, now=0)
    site.replace(job.id, "gpu01", now=0)
    job = site.shrink(job.id, "gpu02", now=0)
    texts = {output_format: render_job(site, job, output_format) for output_format in FORMATS}
    assert (texts["machinefile"], texts["taskmap"]) == ("gpu04\ngpu03\n", "[[1,1,1,1],[0,1,1,1]]\n")
    vertices = json.loads(texts["jgf"])["graph"]["nodes"]
    paths = {vertex["metadata"]["paths"]["containment"] for vertex in vertices}
    assert all(any(path.endswith(hold.path) for path in paths) for hold in job.holds)
