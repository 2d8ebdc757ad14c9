"""Refusals report their shortfall, and `explain` shows how a request is parsed."""

import json
import re
from itertools import pairwise

import pytest

from graphmatch import NoMatch, Shortfall
from tests.search.helpers import build_nodes_yaml, load_resources, match_dry_run

GPU_NODES = {"tasks": 4, "rspec": {"type": "node", "contains": {"type": "gpu", "count": 2}}}


def test_a_busy_refusal_as_text_and_as_data(site):
    site.set_status("gpu[01-02]", "down")
    site.allocate({"rspec": {"type": "node", "name": "cpu01"}}, job_id="elsewhere", now=0)
    nodes = {"type": "node", "name": "gpu[03-09]", "count": 7}
    site.allocate({"rspec": nodes, "duration": 600}, job_id="j17", now=0)
    refusal = match_dry_run(site, GPU_NODES)
    assert str(refusal) == (
        "Refused: busy. Wanted 4 nodes with 2 GPUs each; 3 are free.\n"
        "  64 nodes → 12 have 2 GPUs → 10 are up → 3 have 2 GPUs free\n"
        "  Down or drained: /site/rack3/gpu01, /site/rack3/gpu02.\n"
        "  In the way: j17.\n"
        "  Earliest start: 600, when j17 ends."
    )
    data = json.loads(json.dumps(refusal.to_dict()))["shortfall"]
    assert (data["want"], data["wanted"], data["available"]) == ("4 nodes with 2 GPUs each", 4, 3)
    assert [step["left"] for step in data["funnel"]] == [64, 12, 10, 3]
    assert (data["jobs"], data["earliest"], data["after"]) == (["j17"], 600, ["j17"])
    assert str(Shortfall.from_dict(data)) == str(refusal.shortfall)


@pytest.mark.parametrize(
    ("request_", "text"),
    [
        ("node=65", "Wanted 65 nodes; 64 exist."),
        ("slot=2/gpus", 'The cluster has no type or resource "gpus". Did you mean "gpu"?'),
        ("(:Node)-[uses]->(matlb)", 'no type or resource "matlb". Did you mean "matlab"?'),
        ("license{name:ansis}", 'no license named "ansis". Did you mean "ansys"?'),
        ("slot=49/[core;gpu]", "48 exist. Short of gpu."),
        (
            "node=2/slot{task,total:200}/core",
            "200 slots in all of 1 core each, on 2 nodes; 96 exist",
        ),
        ("switch=1-2/node{total:60}", "60 nodes in all, under at most 2 switches; 40 exist."),
        (
            '(:Node {count: 3})-[uses]->(:License {name: "matlab", count: 7})',
            "Wanted 21 of license (/matlab); 20 exist.",
        ),
        (
            {"rspec": {"type": "node", "where": "bigmem and watts > 9000"}},
            "No node has watts > 9000.",
        ),
        ("slot=2/node/slot{task,total:200}/core", "of 1 core each, on 2 nodes; 96 exist"),
        (
            "(p:Rack {name: rack3}), (:Switch)-[has-a]->(:Slot {count: 13})"
            "-[has-a]->(:Node)<-[has-a]-(p)",
            "comes closest, with 12 of 13 nodes.",
        ),
        ("slot=49/gpu", "Wanted 49 GPUs; 48 exist."),
        ("slot/core=49", "Wanted 1 slot of 49 cores; 0 exist."),
        ("license=21{name:matlab}", "Wanted 21 of license (/matlab); 20 exist."),
        ("switch/node=21", "with 21 nodes; 0 exist. /leaf0 comes closest, with 20 of 21 nodes."),
        (
            {"tasks": 5, "rspec": {"type": "node", "where": "bigmem"}},
            "64 nodes → 4 pass the filter",
        ),
        ({"tasks": 3, "rspec": "node", "power": "1 kW"}, "but not within 1000 W"),
        ("[slot=40/node;slot=30/node{-x}/core]", "Wanted 70 nodes; 64 exist."),
    ],
)
def test_impossible_refusals(site, request_, text):
    refusal = match_dry_run(site, request_)
    assert refusal.reason == "impossible"
    assert text in str(refusal)


def test_a_down_refusal(small):
    small.set_status("rack1", "drained")
    refusal = match_dry_run(small, "node=5")
    assert (refusal.reason, refusal.shortfall.down) == ("down", ["/cluster_X/rack1"])
    assert "Wanted 5 nodes; 4 are up." in str(refusal)


def test_only_holders_of_the_exhausted_pool_are_blocking_jobs(site):
    site.allocate("license=15{name:matlab}", job_id="seats", now=0)
    site.allocate("license{name:ansys}", job_id="other seats", now=0)
    site.allocate("node", job_id="node", now=0)
    shortfall = match_dry_run(site, "[core;license=6{name:matlab}]").shortfall
    assert (shortfall.wanted, shortfall.available, shortfall.jobs, shortfall.earliest) == (
        6,
        5,
        ["seats"],
        None,
    )


def test_a_holder_of_an_upstream_pool_is_a_blocking_job(site):
    site.allocate("node", job_id="bystander", now=0)
    site.allocate("power=59900{name:feed}", job_id="hog", now=0)
    assert match_dry_run(site, "node/power=500").shortfall.jobs == ["hog"]
    assert match_dry_run(site, "power=500{name:pdu0}").shortfall.jobs == ["hog"]


def test_a_pool_behind_a_link_is_blamed_with_its_amounts(site):
    site.allocate("power=59000{name:feed}", job_id="hog", now=0)
    site.allocate("license=19{name:matlab}", job_id="seats", now=0)
    shortfall = match_dry_run(site, "(:Node {count: 3})-[uses]->(:Power {count: 500})").shortfall
    assert (shortfall.wanted, shortfall.available, shortfall.jobs) == (1500, 1000, ["hog"])
    assert "/feed" in shortfall.want
    linked_nodes = '(:Node {count: %d})-[uses]->(:License {name: "matlab"})'
    assert "Wanted 3 of license (/matlab); 1 is free." in str(match_dry_run(site, linked_nodes % 3))
    site.set_status("matlab", "down")
    assert match_dry_run(site, linked_nodes % 1).shortfall.down == ["/matlab"]
    assert match_dry_run(site, linked_nodes % 65).shortfall.available == 64


def test_only_holders_of_what_is_short_are_named_and_the_decisive_come_first(cluster):
    load_resources(cluster, build_nodes_yaml(1, "{type: core, count: 20}, {type: gpu}"))
    cluster.allocate_many([{"rspec": "core", "duration": 60}] * 12, now=0)
    for job_id, shape in [("x-gpu", "slot/[core;gpu]"), ("y-wide", "core=4")]:
        request = {"resources": shape, "attributes": {"system": {"duration": 60}}}
        cluster.allocate(request, job_id=job_id, now=0)
    refusal = match_dry_run(cluster, "slot/[core;gpu]")
    assert (refusal.shortfall.jobs, refusal.shortfall.after) == (["x-gpu"], ["x-gpu"])
    assert "0 are free. Short of gpu." in str(refusal)
    assert match_dry_run(cluster, "slot/core=7").shortfall.jobs[:2] == ["y-wide", "j1"]
    assert match_dry_run(cluster, "slot/[core=4;gpu]").shortfall.jobs[0] == "x-gpu"
    assert match_dry_run(cluster, "node{-x}/gpu{total:1}").shortfall.jobs == ["x-gpu"]
    shortfall = match_dry_run(cluster, "node=1+/slot{task,total:7}/core").shortfall
    assert (shortfall.wanted, shortfall.available, shortfall.jobs[0]) == (7, 3, "y-wide")


def test_a_job_that_only_ends_at_the_same_time_is_not_waited_for(cluster):
    load_resources(cluster, build_nodes_yaml(3, "{type: core}"))
    for name in ("node0", "node1", "node2"):
        cluster.allocate({"rspec": {"name": name}, "duration": 60}, job_id=f"on-{name}", now=0)
    assert match_dry_run(cluster, {"rspec": {"name": "node1"}}).shortfall.after == ["on-node1"]
    assert len(match_dry_run(cluster, "node=2").shortfall.after) == 2


def test_the_earliest_start_behind_overdue_and_endless_jobs(cluster):
    load_resources(
        cluster, build_nodes_yaml(3, "{type: core}")[:-1] + ", {type: license, size: 1}]"
    )
    for job_id, duration in [("late", 10), ("timely", 100), ("forever", 0)]:
        cluster.allocate({"rspec": "node", "duration": duration}, job_id=job_id, now=0)
    cluster.allocate("license", job_id="seat", now=0)
    requests = ["node", "node=2", "node=3", "[node;license]"]
    refusals = cluster.allocate_many(requests, dry_run=True, now=50)
    assert [str(refusal).rpartition("Earliest start: ")[2] for refusal in refusals] == [
        "unknown, since late is past its end and not released.",
        "100, when timely ends, or later: late is past its end and not released.",
        "unknown, since forever has no end.",
        "unknown, since seat has no end.",
    ]
    assert [refusal.shortfall.earliest for refusal in refusals] == [None, 100, None, None]


def test_replace_is_refused_as_down_only_if_something_is_down(cluster):
    nodes = "[{type: node, count: 4, contains: [{type: core}]}, {type: switch}]"
    load_resources(cluster, nodes, "(switch0)-[has-a]->(node[0-2])")

    def get_refusal_reason():
        with pytest.raises(NoMatch) as raised:
            cluster.replace("a", "node0", now=0)
        return raised.value.reason

    cluster.allocate("switch{-x}/slot=2/node", job_id="a", now=0)
    cluster.allocate({"rspec": {"name": "node2"}}, job_id="b", now=0)
    assert get_refusal_reason() == "busy"
    cluster.set_status("node2", "down")
    assert get_refusal_reason() == "down"
    cluster.release("b")
    assert match_dry_run(cluster, "node=2").reason == "busy"  # node2 is still down
    cluster.set_status("node2", "up")
    cluster.grow("a", 1, now=0)
    assert get_refusal_reason() == "impossible"


def test_the_shortfall_is_computed_lazily(site, pop_step_count):
    site.allocate("slot=48/gpu", now=0)
    pop_step_count()
    refusal = match_dry_run(site, "gpu")
    assert pop_step_count() < 20
    assert refusal.shortfall.available == 0


def test_explain_shows_scope_and_placement_and_allocates_nothing(site):
    explanation = site.explain("slot=2/[core=4;gpu;memory=8{unit:GiB}]")
    assert "slot default × 2  (each on one node)" in explanation.tree
    assert len(explanation.job.slots) == 2
    assert site.jobs() == []
    assert site.explain("node=65").to_dict()["refusal"]["shortfall"]["available"] == 64


@pytest.mark.parametrize(
    "request_",
    [
        GPU_NODES,
        "switch/node=4",
        "[core;license{name:matlab}]",
        {"rspec": {"type": "node", "where": 'arch in [aarch64, "a\\"b"] and watts < 400.5'}},
    ],
)
def test_explains_cypher_runs_as_pasted(site, request_):
    statements = site.explain(request_).cypher.split(";\n")
    pasted = [(first, second) for first, second in pairwise(statements) if ":param" in first]
    assert pasted
    for line, text in pasted:
        literal = re.fullmatch(r"\s*:param (.*)", line)[1]
        parameters = site.query(f"RETURN {literal} AS map")[0]["map"]
        assert site.query(text, parameters)[0]["matched"] > 0
