"""Scheduling passes through the client: decisions, repeats, owners and limits."""

import pytest

from graphmatch import InputError, UnknownJob
from graphmatch.client import Denied
from graphmatch.service.limits import Limits
from tests.operations.scheduling.helpers import build_request, create_orders, summarize_decisions
from tests.service.harness import run_service


def test_a_pass_gives_each_kind_of_decision_and_can_be_repeated(small, client):
    old = small.allocate(build_request(8, "1h", "Node"))
    orders = create_orders(
        client,
        first=build_request(6, "1h", "Node"),
        malformed="tasks: [",
        wide=build_request(8, "1h", "Node"),
        huge="node=9",
        long=build_request(2, "2h", "Node"),
    )
    orders.append(client.order("-N2 -t 30"))
    decisions = client.schedule(orders, release=[old])
    first_end = small.job("first").end
    expected = ["started", "invalid", ("busy", first_end), "impossible", "busy", "started"]
    assert summarize_decisions(decisions) == expected
    assert decisions[1].id == "malformed"
    assert decisions[1].message.startswith("request:2:1: this is not valid YAML")
    events = small.events()
    assert client.schedule(orders, release=[old]) == decisions
    assert small.events() == events
    assert [d.job.to_dict() for d in decisions if d.job] == [
        job.to_dict() for job in small.jobs("allocated")
    ]


def test_a_submit_token_schedules_and_releases_only_its_own_jobs(small, service):
    with service.client("submit") as ada, service.client("other") as bob:
        [decision] = ada.schedule([ada.order("Node", job_id="a")])
        assert decision.job.owner == "ada"
        events = small.events()
        for pending, release in [
            ([bob.order("Core")], ["a"]),
            ([bob.order("Core"), bob.order("Core", owner="ada")], []),
            ([bob.order("Core"), bob.order("Core", within="a")], []),
        ]:
            with pytest.raises(Denied):
                bob.schedule(pending, release=release)
        decisions = bob.schedule([bob.order("Node", job_id="a"), bob.order("Core", within="none")])
        assert summarize_decisions(decisions) == ["invalid", "invalid"]
        assert small.events() == events
        assert ada.schedule([ada.order("Core", within="a")])[0].job.parent == "a"


def test_bad_arguments_are_reported_as_in_python(small, client):
    malformed = client.order("tasks: [", job_id="a")
    for pending, options, error, message in [
        ([], {"release": ["nobody"]}, UnknownJob, "nobody"),
        ([], {"release": "j1"}, InputError, "list of job ids"),
        ([], {"backfill": "eazy"}, InputError, 'Did you mean "easy"'),
        ([malformed, client.order("Core", job_id="a")], {}, InputError, r"pending\[1\]"),
        (["Core"], {}, InputError, "not an order"),
    ]:
        with pytest.raises(error, match=message):
            client.schedule(pending, **options)


def test_slurm_options_are_translated_for_the_present_cluster(cluster, client):
    hold_counts = []
    for threads in (1, 2):
        cores = {"type": "core", "count": 8, "properties": {"threads": threads}}
        cluster.reset()
        cluster.load({"resources": [{"type": "node", "contains": [cores]}]})
        expected = cluster.allocate("-n1 -c4", dry_run=True).holds
        assert client.schedule([client.order("-n1 -c4")])[0].job.holds == expected
        hold_counts.append(len(expected))
    assert hold_counts == [4, 2]


def test_a_queue_above_the_limit_is_refused(small, tmp_path):
    with run_service(small, tmp_path, Limits(queue=2)) as service, service.client() as client:
        with pytest.raises(InputError, match="at most 2 pending"):
            client.schedule([client.order("Core") for _ in range(3)])
        assert small.jobs() == []


def test_a_begin_must_not_move_with_each_pass(small, client):
    requests = [build_request(1, begin="+1h"), "-n1 --begin=16:00", build_request(1, begin=4e9)]
    decisions = client.schedule([client.order(request) for request in requests])
    assert summarize_decisions(decisions) == ["invalid", "invalid", ("busy", 4e9)]
