"""Flux's own documents on the core: R as a cluster, and jobspecs as Flux's tools write them."""

from collections import Counter

import pytest

from graphmatch import InputError, NoMatch
from graphmatch.jobspecs import read_request
from graphmatch.writers.r import build_r_document
from tests.flux.documents import make_jobspec, make_r, make_slot


def get_execution(cluster, job):
    return build_r_document(job, cluster.inventory(job))["execution"]


def count_tasks_by_node(cluster, job):
    return Counter(task.nodes[0].rpartition("/")[2] for task in cluster.tasks(job))


def test_each_rank_on_one_host_is_a_node(cluster):
    document = make_r("h,h")
    document["execution"]["R_lite"] = [
        {"rank": "0", "children": {"core": "0-1"}},
        {"rank": "1", "children": {"core": "2-3"}},
    ]
    assert not cluster.load(document).warnings
    assert len(cluster.allocate("node=2", dry_run=True).holds) == 2
    job = cluster.allocate(make_jobspec(4, constraints={"hostlist": ["h"]}))
    execution = get_execution(cluster, job)
    assert execution["R_lite"] == document["execution"]["R_lite"]
    assert execution["nodelist"] == ["h,h"]
    cluster.release(job)
    assert [hold.type for hold in cluster.adopt("both", document).holds] == ["node", "node"]


def test_no_job_outlasts_the_expiration_of_r(cluster, tmp_path):
    assert "expire at 2000" in cluster.load(make_r(starttime=1000, expiration=2000)).warnings[0]
    cluster.export_backup(tmp_path / "backup")
    cluster.import_backup(tmp_path / "backup", replace=True)
    assert cluster.allocate("slot/core", now=1500).end == 2000
    job = cluster.allocate(make_jobspec(duration=100), now=1500)
    for call in (
        lambda: cluster.allocate(make_jobspec(duration=501), now=1500),
        lambda: cluster.allocate(make_jobspec(duration=100), now=1950),
        lambda: cluster.allocate("slot/core", now=2000),
        lambda: cluster.extend(job, 401, now=1500),
    ):
        with pytest.raises(NoMatch, match=r"impossible.*the cluster"):
            call()
    assert cluster.set_end(job, None, now=1500).end == 2000
    cluster.load(make_r(expiration=3000))
    assert cluster.allocate("slot/core", now=2500).end == 3000
    assert cluster.check() == []


@pytest.mark.parametrize("name", ["status", "name", "free_gpu", "flux_fast"])
def test_constraints_and_r_use_the_flux_name_of_a_property(cluster, name):
    cluster.load(make_r(properties={name: "1"}))
    having, lacking = (
        get_execution(cluster, cluster.allocate(make_jobspec(constraints={"properties": [word]})))
        for word in (name, f"^{name}")
    )
    assert (having["nodelist"], having["properties"]) == (["n1"], {name: "1"})
    assert lacking["nodelist"] == ["n0"]


@pytest.mark.parametrize(
    ("resources", "per_resource", "expected_count"),
    [
        ("node=2{x}/slot{task}/core", {"type": "node", "count": 3}, 3),
        ("node=2{x}/slot{task}/core", {"type": "core", "count": 2}, 8),
        ("node=2/slot{task}/core=2", {"type": "core", "count": 2}, 4),
        ("node=2/slot=4{task}/core", {"type": "node"}, 1),
        ("slot=8{task}/core", {"type": "node", "count": 5}, 5),
        ("slot=2{task}/node", {"type": "node", "count": 2}, 2),
    ],
)
def test_the_shell_option_per_resource_sets_the_task_count(
    cluster, resources, per_resource, expected_count
):
    cluster.load(make_r(cores="0-3"))
    job = cluster.allocate(
        make_jobspec(resources, shell={"options": {"per-resource": per_resource}})
    )
    assert count_tasks_by_node(cluster, job) == {"n0": expected_count, "n1": expected_count}


def test_an_invalid_per_resource_option_is_an_error_at_its_key():
    with pytest.raises(InputError, match=r"per-resource\.type"):
        read_request(make_jobspec(shell={"options": {"per-resource": {"type": "rack"}}}))


def test_a_shape_selects_resources_by_id(cluster):
    cluster.load(make_r(cores="0-3"))
    job = cluster.allocate('node{id:"n1"}/slot/core=2{id:"2-3"}')
    assert [hold.path for hold in job.holds] == ["/cluster0/n1/core2", "/cluster0/n1/core3"]


@pytest.mark.parametrize("count", [{"per_slot": 1}, {"total": 3}])
def test_each_copy_of_an_or_slot_takes_the_first_shape_that_fits(cluster, count):
    cluster.load(make_r(cores="0-3", gpus="0"))
    jobspec = make_jobspec([make_slot(3, core=1, gpu=1), make_slot(3, core=3)])
    jobspec["tasks"][0]["count"] = count
    job = cluster.allocate(jobspec)
    assert Counter(hold.type for hold in job.holds) == {"core": 5, "gpu": 2}
    assert [len(slot.tasks) for slot in job.slots] == [1, 1, 1]


def test_each_node_takes_its_own_shape_of_an_or_slot(cluster):
    document = make_r()
    document["execution"]["R_lite"] = [
        {"rank": "0", "children": {"core": "0-3"}},
        {"rank": "1", "children": {"core": "0", "gpu": "0"}},
    ]
    cluster.load(document)
    shapes = [make_slot(core=1, gpu=1), make_slot(core=2)]
    job = cluster.allocate(make_jobspec([{"type": "node", "count": 2, "with": shapes}]))
    assert count_tasks_by_node(cluster, job) == {"n0": 1, "n1": 1}


@pytest.mark.parametrize(
    ("counts", "expected_message"), [((1, 2), "one count"), ((300, 300), "xor_slot")]
)
def test_or_slots_that_cannot_be_expanded_are_an_error(counts, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_request(make_jobspec([make_slot(counts[0], gpu=1), make_slot(counts[1], core=1)]))


@pytest.mark.parametrize(
    ("key", "value"),
    [("policy", "fair"), ("layout", "wide"), ("layout", {"x": 2}), ("power", "low"), ("work", "a")],
)
def test_a_users_attribute_with_the_name_of_an_option_is_kept(cluster, key, value):
    cluster.load(make_r())
    job = cluster.allocate(make_jobspec(2, duration=60, cwd="/", **{key: value}))
    assert job.attributes["system"][key] == value
    assert key in job.warnings[0]
    assert len(cluster.shrink(job, job.holds[0].path, final=True).holds) == 1
    with pytest.raises(InputError):
        cluster.allocate(make_jobspec(**{key: value}))


def test_with_the_namespace_only_its_keys_are_options():
    request = read_request(make_jobspec(lease=5, policy="first", graphmatch={"policy": "spread"}))
    assert (request.policy, request.lease, request.warnings) == ("spread", None, ())
    assert request.attributes["system"] == {"lease": 5, "policy": "first"}
    with pytest.raises(InputError, match='Did you mean "policy"'):
        read_request(make_jobspec(graphmatch={"polcy": "spread"}))
