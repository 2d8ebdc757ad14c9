"""The worker's scheduler, driven by the messages of the broker module."""

import time

import pytest

from graphmatch.flux import messages
from tests.flux.documents import make_jobspec, make_r, make_slot


def list_live_ids(cluster):
    return [job.id for job in cluster.jobs("allocated")]


def test_jobs_start_by_priority_and_are_stored_without_secrets(start_instance, cluster):
    instance = start_instance()
    instance.submit(1, 4, environment={"KEY": "secret"}, lease=1, power="low").step()
    assert instance.get_execution(1)["R_lite"] == [{"rank": "0-1", "children": {"core": "0-1"}}]
    job = cluster.job("flux-test-f1")
    assert (job.owner, job.lease, "secret" in job.request) == ("root", None, False)
    instance.submit(2, 4).submit(3, 4, priority=20).submit(4, 4).submit(5, 4).step()
    assert instance.annotations[2]["reason_pending"] == "insufficient resources"
    instance.send(messages.Prioritize([(4, 31), (5, 32)])).send(messages.Cancel(5))
    started = []
    while instance.running:
        started += instance.running
        instance.free(started[-1]).step()
    assert (started, list_live_ids(cluster)) == ([1, 4, 3, 2], [])


@pytest.mark.parametrize(("backfill", "expected"), [("easy", {1: None, 4: 2}), ("fcfs", {1: None})])
def test_only_a_job_that_ends_in_time_is_backfilled(start_instance, backfill, expected):
    instance = start_instance(backfill=backfill)
    instance.submit(1, 2, duration=600).submit(2, 4, duration=60)
    instance.submit(3, duration=700).submit(4, duration=60).step()
    assert instance.backfilled == expected
    assert instance.annotations[2]["t_estimate"] == instance.get_execution(1)["expiration"]


def test_a_long_queue_gets_its_reservations_once_the_messages_stop(start_instance):
    instance = start_instance(backfill="conservative")
    instance.submit(1, 2, duration=600).submit(2, 3, duration=60)
    instance.submit(3, duration=60).submit(4, duration=700)
    for flux_id in range(5, 15):
        instance.submit(flux_id, 4, duration=60)
    instance.step()
    assert (instance.backfilled, instance.annotations) == ({1: None, 3: 2}, {})
    assert instance.scheduler.get_timeout() < 1
    instance.step(seconds=1)
    assert instance.backfilled == {1: None, 3: 2, 4: 2}  # job 2 leaves one core for it
    estimates = [instance.annotations[flux_id]["t_estimate"] for flux_id in (5, 6)]
    assert estimates == pytest.approx(
        [instance.get_execution(4)["expiration"] + s for s in (0, 60)], abs=0.01
    )


def test_only_queues_that_share_nodes_block_each_other(start_instance):
    instance = start_instance(make_r(properties={"a": "0", "b": "1", "c": "0"}), backfill="fcfs")
    for flux_id, (queue, size) in enumerate([("a", 1), ("a", 2), ("c", 1), ("b", 1)]):
        instance.submit(flux_id, size, queue=queue, constraints={"properties": [queue]})
    assert list(instance.step().running) == [0, 3]
    assert instance.get_execution(3)["properties"] == {"b": "1"}


@pytest.mark.parametrize(
    ("resources", "system", "expected_error"),
    [
        (5, {}, "unsatisfiable request: Wanted 5 cores"),
        ([make_slot(core=1, gpu=1)], {}, "gpu"),
        ([make_slot(gpu=1)], {}, "no core"),
        (1, {"duration": None}, "duration"),
        (1, {"graphmatch": {"lease": 5}}, "lease"),
        (1, {"graphmatch": {"policy": "spred"}}, 'Did you mean "spread"'),
        (1, {"constraints": {"ranks": ["x"]}}, "invalid jobspec"),
    ],
)
def test_an_infeasible_job_is_rejected_and_blocks_nobody(
    start_instance, resources, system, expected_error
):
    instance = start_instance(backfill="fcfs")
    instance.submit(1, resources, **system).submit(2, 4).step()
    assert list(instance.running) == [2]
    for error in (instance.denied[1], instance.check_feasibility(resources, **system)):
        assert expected_error.lower() in error.lower()
    assert instance.check_feasibility(4) is None


def test_a_down_rank_delays_a_job_and_a_lost_rank_rejects_it(start_instance):
    instance = start_instance().update_resources(down="0")
    instance.submit(1, 4).submit(2).step()
    assert (instance.get_ranks(2), "down" in instance.annotations[1]["reason_pending"]) == (
        "1",
        True,
    )
    assert instance.update_resources().free(2).step().get_ranks(1) == "0-1"
    instance.submit(3, 4).submit(4).step().update_resources(ranks="1").free(1).step()
    assert (list(instance.denied), instance.get_ranks(4)) == ([3], "1")


def test_a_partial_release_frees_its_ranks(start_instance, cluster):
    instance = start_instance().submit(1, 4).submit(2, 2).step()
    assert instance.free(1, "1").step().get_ranks(2) == "1"
    assert {hold.path.split("/")[2] for hold in cluster.job("flux-test-f1").holds} == {"n0"}


def test_a_changed_time_limit_moves_the_estimate(start_instance, cluster):
    instance = start_instance().submit(1, 4, duration=600).submit(2, 4).step()
    end = round(time.time())
    for expiration in (end + 900, end + 60, 0):
        assert instance.set_expiration(1, expiration) is None
        assert instance.annotations[2]["t_estimate"] == (expiration or None)
    instance.set_expiration(1, end + 60)
    cluster.adopt("fixed", ["n0"], end + 100, end + 200)
    assert "cannot be moved" in instance.set_expiration(1, end + 900)
    assert cluster.job("flux-test-f1").end == end + 60


def test_no_r_outlasts_the_instance(start_instance):
    end = round(time.time()) + 100
    instance = start_instance(make_r(expiration=end))
    instance.submit(1).submit(2, duration=500).submit(3, duration=10).step()
    instance.update_resources(expiration=end + 50).submit(4).step()
    expirations = [instance.get_execution(flux_id)["expiration"] for flux_id in (1, 2, 3, 4)]
    assert expirations == [
        end,
        end,
        pytest.approx(instance.get_execution(3)["starttime"] + 10),
        end + 50,
    ]


def test_a_job_that_is_cancelled_as_it_starts_can_be_requested_again(start_instance, cluster):
    instance = start_instance().submit(1, 4).step()
    del instance.running[1]
    instance.send(messages.Cancel(1)).submit(1, 2).step(2)
    assert (instance.get_ranks(1), list_live_ids(cluster)) == ("0", ["flux-test-f1.2"])


def test_a_quota_delays_only_its_owner(start_instance, cluster):
    instance = start_instance(backfill="fcfs").step()
    cluster.set_quota("admins", {"core": 1}, owners=["root"])
    instance.submit(1).submit(2).submit(3, userid=987654).step()
    assert (list(instance.running), "admins" in instance.annotations[2]["reason_pending"]) == (
        [1, 3],
        True,
    )


def test_a_jobspec_that_is_no_mapping_of_resources_is_denied(start_instance):
    instance = (
        start_instance().submit(1, {"attributes": 5}).submit(2, make_jobspec() | {"tasks": 7})
    )
    assert list(instance.step().denied) == [1, 2]


def test_an_instance_without_ranks_denies_every_job(start_instance):
    instance = start_instance({"version": 1, "execution": {"R_lite": [], "nodelist": [""]}})
    assert "unsatisfiable" in instance.update_resources(ranks="").submit(1).step().denied[1]
