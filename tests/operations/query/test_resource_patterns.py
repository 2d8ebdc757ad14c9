"""Operations that take resources take a pattern too."""

import pytest

from graphmatch import InputError, NoCluster


def test_status_is_set_on_all_that_a_pattern_finds(small):
    small.set_status("(:Node)<-[has-a]-(switch1)", "down")
    small.set_status(
        ["node0", "(:Rack where name = rack0)-[contains]->(:Node {rank: 2})"], "drained"
    )
    assert small.find("(:Resource where status = down)").hostlist() == "node[4-7]"
    assert small.find("(:Resource where status = drained)").hostlist() == "node[0,2]"


def test_a_variable_chooses_among_several_resources(small):
    job = small.allocate("{rspec: Gpu}", now=0)
    pattern = f"(:Rack)-[contains]->({{}}:Node)<-[holds]-({job.id})"
    with pytest.raises(InputError, match="may mean rack or node"):
        small.maintain(pattern.format(""), duration="1h", now=0)
    window, collisions = small.maintain(pattern.format("n"), duration="1h", now=0)
    assert ([hold.type for hold in window.holds], collisions) == (["node"], [job.id])


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(:Node {rank: 99})", "finds no resource"),
        ("(:Job)", "has no resource"),
        ("(n:Node where name != node0)<-[contains]-(:Rack)", "may mean n or rack"),
        ("(p:Power {name: pdu0})<-[uses]-(n:Node)", "may mean p or n"),
    ],
)
def test_an_empty_or_ambiguous_pattern_is_an_error(small, pattern, message):
    with pytest.raises(InputError, match=message):
        small.set_status(pattern, "down")


def test_a_job_with_an_expired_lease_is_shown_as_released(small):
    small.allocate("{rspec: Node}", lease=1e-3)
    assert small.query("MATCH (j:Job) RETURN j.state AS state") == [{"state": "released"}]


def test_only_raw_cypher_runs_without_a_cluster(cluster):
    assert cluster.query("MATCH (j:Job) RETURN j") == []
    for run_query in (lambda: cluster.query("inventory"), lambda: cluster.find("(:Node)")):
        with pytest.raises(NoCluster):
            run_query()
