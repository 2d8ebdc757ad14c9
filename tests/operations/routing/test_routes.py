"""Routes on the network of fixtures/routes."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

import graphmatch
from graphmatch import Conflict, InputError, Job, NoMatch
from graphmatch.cli import main
from graphmatch.writers.formats import write_cluster

FIXTURES = Path(__file__).parents[3] / "fixtures" / "routes"
PIPELINE = FIXTURES / "pipeline.yaml"
GPU_STAGE = {"rspec": "GPU"}


@pytest.fixture
def network(cluster):
    cluster.load(FIXTURES / "network.yaml")
    yield cluster
    assert not cluster.check()


def make_request(bandwidth="1 Gbit/s", duration="1h", **keys):
    route = {"from": "detector", "to": "archive", "bandwidth": bandwidth}
    return {
        "route": route | {k.replace("_", "-"): v for k, v in keys.items()},
        "duration": duration,
    }


def list_visits(job, index=0):
    return " ".join(path.rpartition("/")[2] for path in job.routes[index]["visits"])


def get_refusal(cluster, request, **options):
    with pytest.raises(NoMatch) as refusal:
        cluster.allocate(request, **options)
    return refusal.value


def test_a_pipeline_books_its_stages_and_each_hop(network):
    job = network.allocate(PIPELINE)
    route = job.to_dict()["route"]
    assert [(h["from"], h["to"], h["bandwidth"], h["stages"]) for h in route["hops"]] == [
        ("detector", "edge1", 10, []),
        ("edge1", "hub1", 2, [0]),
        ("hub1", "centre", 2, []),
        ("centre", "archive", 0.1, [1]),
    ]
    assert (route["latency"], route["final_stages"]) == (0.015, [])
    assert {(h.path, h.amount) for h in job.holds if h.type == "network_link"} == {
        (hop["link"], hop["bandwidth"]) for hop in route["hops"]
    }
    assert [(slot.label, len(slot.resources)) for slot in job.slots] == [
        ("filter", 4),
        ("analysis", 1),
    ]
    assert network.job(job) == job == Job.from_dict(job.to_dict())


def test_the_next_pipeline_takes_a_longer_way_and_the_third_is_refused(network):
    network.allocate(PIPELINE, now=0)
    assert list_visits(network.allocate(PIPELINE, now=0)) == "detector edge2 hub2 centre archive"
    refusal = get_refusal(network, PIPELINE, now=0)
    assert (refusal.reason, refusal.shortfall.earliest) == ("busy", 3600)
    assert 'The stage "analysis" fits nowhere' in str(refusal)
    assert network.reserve(PIPELINE, now=0).start == 3600


def test_the_link_syntax_gives_the_same_route_as_yaml(network):
    pattern = """(detector)-[route {bandwidth: 10Gbit/s, max-latency: 30ms}]->(:Core {count: 4})
        -[route {bandwidth: 2Gbit/s, stage-where: trusted}]->(:Gpu)
        -[route {bandwidth: "0.1 Gbit/s"}]->(archive)"""
    expected = network.allocate(PIPELINE, dry_run=True)
    job = network.allocate(pattern)
    assert (job.holds, job.routes[0]["hops"]) == (expected.holds, expected.routes[0]["hops"])


def test_a_stage_on_a_side_branch_passes_a_site_twice(network):
    job = network.allocate(make_request(stages=[GPU_STAGE]))
    assert list_visits(job) == "detector edge1 hub1 lab hub1 archive"


def test_a_stage_may_be_the_visited_resource_or_run_at_the_last_end(network):
    job = network.allocate(
        make_request(stages=[{"rspec": "Node"}, {"rspec": {"type": "Storage", "count": "2TB"}}])
    )
    assert [stage["at"] for stage in job.routes[0]["stages"]] == ["/edge1", "/archive"]
    assert job.routes[0]["final_stages"] == [1]
    assert {(h.path, h.amount) for h in job.holds if h.type != "network_link"} == {
        ("/edge1", 1),
        ("/archive", 2),
    }


def test_a_stage_filter_tests_the_nodes_of_a_site_that_lacks_the_property(network):
    job = network.allocate(make_request(stages=[{"rspec": "GPU", "where": "name = gpu2"}]))
    assert job.slots[0].resources == ["/centre/gpu2/gpu0"]


def test_link_filters_and_bounds_choose_the_way(network):
    request = make_request(**{"from": "edge2", "to": "hub1"})
    assert list_visits(network.allocate(request, dry_run=True)) == "edge2 hub2 hub1"
    request["route"]["where"] = "not leased"
    assert list_visits(network.allocate(request, dry_run=True)) == "edge2 detector edge1 hub1"
    request = make_request(stages=[GPU_STAGE], max_hops=4)
    assert list_visits(network.allocate(request)) == "detector edge1 hub1 centre archive"


def test_a_schema_need_not_declare_latency_and_catches_a_misspelled_filter(cluster):
    description = yaml.safe_load((FIXTURES / "network.yaml").read_text())
    cluster.load(description | {"schema": {"trusted": "boolean", "leased": "boolean"}})
    job = cluster.allocate(make_request(where="latency < 0.008"))
    assert list_visits(job) == "detector edge1 hub1 centre archive"
    for keys in ({"where": "leasd"}, {"stages": [{"rspec": "GPU", "where": "trustd"}]}):
        with pytest.raises(InputError, match="Did you mean"):
            cluster.allocate(make_request(**keys))


def test_a_range_of_bandwidth_grows_on_the_chosen_route(network):
    network.allocate(make_request("3 Gbit/s"))
    job = network.allocate(make_request("2-50 Gbit/s"))
    assert [hop["bandwidth"] for hop in job.routes[0]["hops"]] == [7, 7, 7]


def test_parallel_routes_share_links_and_stand_beside_other_wants(network):
    route = make_request("6 Gbit/s")["route"]
    job = network.allocate({"routes": [route, route], "tasks": 2, "rspec": "Core"})
    assert sorted(list_visits(job, index) for index in (0, 1)) == [
        "detector edge1 hub1 archive",
        "detector edge2 hub2 centre archive",
    ]
    assert sum(hold.type == "core" for hold in job.holds) == 2


def test_a_refusal_names_the_bottleneck(network):
    refusal = get_refusal(network, make_request(max_latency="10ms"))
    assert refusal.reason == "impossible"
    assert "lowest latency from detector to archive is 11 ms" in str(refusal)
    assert "has 3, and takes 11 ms" in str(get_refusal(network, make_request(max_hops=2)))
    refusal = get_refusal(network, make_request(stages=[{"rspec": {"type": "GPU", "count": 2}}]))
    assert (refusal.reason, "fits nowhere" in str(refusal)) == ("impossible", True)

    first = network.allocate(make_request("8 Gbit/s"), now=0)
    refusal = get_refusal(network, make_request("5 Gbit/s", max_latency="12ms"), now=0)
    assert "is 18 ms" in str(refusal) and "edge1 → hub1 has 2 of 10 free" in str(refusal)
    assert (refusal.reason, refusal.shortfall.jobs) == ("busy", [first.id])
    second = network.allocate(make_request("8 Gbit/s"), now=0)
    refusal = get_refusal(network, make_request("5 Gbit/s"), now=0)
    assert "No way with 5 Gbit/s leads to archive" in str(refusal)
    assert refusal.shortfall.jobs == [first.id, second.id]

    network.release_many([first, second])
    network.set_status("edge1-hub1,hub2", "down")
    refusal = get_refusal(network, make_request(), now=0)
    assert refusal.reason == "down"
    assert refusal.shortfall.down == ["/hub2", "/network/edge1-hub1/to-hub1"]


@pytest.mark.parametrize("failed", ["hub1-centre", "hub1"])
def test_replace_goes_around_a_failed_link_or_site(network, failed):
    job = network.allocate(PIPELINE)
    assert network.set_status(failed, "down").hit == [job.id]
    if failed == "hub1":  # edge1 is then connected only to the detector
        expected = "detector edge1 detector edge2 hub2 centre archive"
    else:
        expected = "detector edge1 hub1 hub2 centre archive"
    changed = network.replace(job, failed)
    assert (list_visits(changed), changed.slots) == (expected, job.slots)
    assert network.job(job) == changed


def test_replace_moves_only_the_stage_that_is_hit_and_keeps_its_ranks(network):
    job = network.allocate(PIPELINE)
    job = network.grow(job, "rspec: {type: Storage, count: 1TB}")
    same_site = network.replace(job, "gpu1")
    assert (same_site.routes, same_site.slots[1].resources) == (job.routes, ["/centre/gpu2/gpu0"])
    moved = network.replace(job, "/edge1/core0")
    assert moved.routes[0]["stages"][0]["at"] == "/lab"
    assert moved.slots[1:] == same_site.slots[1:]
    assert [slot.tasks for slot in moved.slots] == [slot.tasks for slot in job.slots]
    with pytest.raises(NoMatch, match="No route of"):
        network.replace(job, "centre")
    with pytest.raises(Conflict, match="for a route"):
        network.shrink(job, "lab")
    assert network.shrink(job, "/archive").routes == moved.routes


def test_a_reservation_moves_when_its_link_fails(network):
    job = network.reserve(make_request(), start=100, now=0)
    assert network.set_status("edge1-hub1", "down", now=0).moved == [job.id]
    assert list_visits(network.job(job)) == "detector edge2 hub2 hub1 archive"


def test_an_extension_respects_a_reservation_of_bandwidth(network):
    request = make_request("10 Gbit/s", max_latency="11ms")
    job = network.allocate(request, now=0)
    assert network.reserve(request, start=4000, now=0).routes == job.routes
    assert network.extend(job, 400, now=0).end == 4000
    assert network.reserve(request, now=0).start == 7600


def test_stages_that_exceed_the_whole_network_are_refused_at_once(cluster):
    names = [f"n{index}" for index in range(11)]
    cluster.load(
        {
            "resources": [{"type": "node", "names": "n[0-10]", "contains": {"type": "gpu"}}],
            "network": [{"between": pair, "bandwidth": "9 Gbit/s"} for pair in pairwise(names)],
        }
    )
    request = make_request(**{"from": "n0", "to": "n10"}, stages=[GPU_STAGE] * 12)
    assert get_refusal(cluster, request).reason == "impossible"
    request["route"]["stages"].pop()
    assert list_visits(cluster.allocate(request)).split() == names


def test_a_route_that_is_too_hard_to_minimize_is_granted_and_marked(cluster):
    names = [f"n{index}" for index in range(14)]
    links = [
        {"between": ["hub", name], "bandwidth": "9 Gbit/s", "latency": "1ms"} for name in names
    ]
    nodes = {"type": "node", "names": "n[0-13]", "contains": {"type": "gpu"}}
    cluster.load({"resources": [{"type": "switch", "name": "hub"}, nodes], "network": links})
    job = cluster.allocate(make_request(**{"from": "hub", "to": "hub"}, stages=[GPU_STAGE] * 12))
    assert job.routes[0]["may_be_longer"]
    assert len({stage["at"] for stage in job.routes[0]["stages"]}) == 12


def test_a_pass_backfills_routes(network):
    request = make_request("10 Gbit/s", 100, max_latency="11ms")
    network.allocate(make_request("6 Gbit/s", 100), now=0)
    requests = [
        request,
        make_request("4 Gbit/s", 200, max_latency="11ms"),
        make_request("4 Gbit/s", 50),
    ]
    decisions = network.schedule([network.order(each) for each in requests], now=0)
    assert [(d.reason, d.estimated_start) for d in decisions] == [
        ("busy", 100),
        ("busy", None),
        (None, None),
    ]
    assert list_visits(decisions[2].job) == "detector edge1 hub1 archive"


def test_a_nested_job_routes_within_its_parent(network):
    parent = network.allocate(make_request("4 Gbit/s"))
    assert network.allocate(make_request("3 Gbit/s", None), within=parent).routes[0]["hops"]
    assert get_refusal(network, make_request("3 Gbit/s", None), within=parent).reason == "busy"


def test_only_a_route_draws_on_a_link(network):
    for request in ("network_link=1", "rspec: {id: detector-edge1}", "link_network{x}"):
        with pytest.raises(InputError, match="only by a route"):
            network.allocate(request)
    assert {hold.type for hold in network.allocate("slot=5/node").holds} == {"node"}


def test_the_network_survives_a_reload_jgf_and_a_backup(network):
    job = network.allocate(PIPELINE)
    assert not network.load(FIXTURES / "network.yaml").changed
    report = network.load("cluster.json", text=write_cluster(network.inventory()))
    assert not (report.added or report.removed or report.changed or report.edges_removed)
    network.export_backup(backup := io.BytesIO())
    network.import_backup(io.BytesIO(backup.getvalue()), replace=True)
    assert network.job(job) == job
    assert list_visits(network.replace(job, "hub1-centre")).count("hub2") == 1


def test_racing_clients_never_overdraw_a_link(network):
    def count_grants(_):
        with graphmatch.connect() as cluster:
            results = [cluster.allocate_many([make_request("1.5 Gbit/s")])[0] for _ in range(6)]
        return sum(isinstance(result, Job) for result in results)

    with ThreadPoolExecutor(4) as executor:
        assert sum(executor.map(count_grants, range(4))) == 12  # two links of 10 reach the archive
    rows = network.query("link-use")
    assert max(row["used"] / row["size"] for row in rows) == 0.9


def test_the_cookbook_knows_links(network):
    job = network.allocate(PIPELINE, now=0)
    other = network.allocate("rspec: {id: lab}", now=0)

    def list_rows(name, **parameters):
        return [tuple(row.values()) for row in network.query(name, parameters)]

    assert list_rows("link-use")[0][:7] == ("hub1", "centre", 0.005, 5, 2, 1, True)
    assert list_rows("routed-jobs") == [(job.id, None, "allocated", 0, 4)]
    assert list_rows("link-jobs", link="hub1") == [
        ("edge1", "hub1", job.id, None, "allocated", 2, 0, 3600),
        ("hub1", "centre", job.id, None, "allocated", 2, 0, 3600),
    ]
    for failed, expected in {"hub1": [job.id], "hub1-lab": [], "lab": [other.id]}.items():
        assert [row[0] for row in list_rows("failure-jobs", resource=failed)] == expected
    assert list_rows("failure-nodes", resource="edge1-hub1") == list_rows("wiring", resource="lab")


def test_a_quota_bounds_the_bandwidth_on_all_hops(network):
    network.set_quota("bandwidth", {"network_link": 10}, owners=["ada"])
    network.allocate(make_request("3 Gbit/s"), owner="ada")
    assert get_refusal(network, make_request(), owner="ada").reason == "quota"
    network.set_quota("bandwidth", {"network_link": 13}, owners=["ada"])
    job = network.allocate(make_request("1-7 Gbit/s"), owner="ada")
    assert job.routes[0]["hops"][0]["bandwidth"] == 1


def test_show_draws_the_route_and_lists_its_hops(network, capsys):
    job = network.allocate(PIPELINE)
    assert main(["show", job.id]) == 0
    assert "  edge1\n      filter: core0, core1, core2, core3\n  ↓ 2 Gbit/s, 2 ms" in (
        capsys.readouterr().out
    )
    assert main(["show", job.id, "--format", "route"]) == 0
    last_hop = json.loads(capsys.readouterr().out)["routes"][0]["hops"][-1]
    assert last_hop["stages"] == [
        {"label": "analysis", "at": "/centre", "tasks": [1], "resources": ["/centre/gpu1/gpu0"]}
    ]


@pytest.mark.parametrize(
    ("request_text", "message"),
    [
        ("route: {from: detector, to: archive}", '"bandwidth" is missing'),
        ("route: {from: detector, to: archive, bandwidth: 10}", "with its unit"),
        ("route: {from: detectr, to: archive, bandwidth: 1Gbit/s}", 'mean "detector"'),
        ("route: {from: lab, to: lab, bandwidth: 1Gbit/s}", "ends where it begins"),
        ("route: {from: lab, to: hub1, bandwidth: 1Gbit/s, max-latency: 3}", "such as 2ms"),
        ("{route: {from: lab, to: hub1, bandwidth: 1Gbit/s}, spares: 1}", '"spares"'),
        ("(lab)-[route]->(hub1)", "begins with its bandwidth"),
        ("(lab)<-[route {bandwidth: 1Gbit/s}]-(hub1)", "in its direction"),
        ("(:Node)-[route {bandwidth: 1Gbit/s}]->(hub1)", "each end of a route"),
        ("(:Node)-[has-a {bandwidth: 1Gbit/s}]->(:Core)", "only a route"),
    ],
)
def test_a_bad_route_is_an_error_with_its_position(network, request_text, message):
    with pytest.raises(InputError, match=message) as error:
        network.allocate(request_text)
    assert error.value.position.line == 1
