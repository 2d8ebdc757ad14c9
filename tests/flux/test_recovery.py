"""Reloads of the module, outages, and changes to the graph behind the scheduler's back."""

import random
import time
from functools import partial

import graphmatch
from graphmatch import Unavailable
from graphmatch.flux import messages
from graphmatch.flux.nodes import read_part_masks
from tests.flux.documents import make_r
from tests.service.harness import run_service


class UnreliableConnection:
    """Forwards calls to `cluster`, but fails before or after those for which `should_fail()`."""

    def __init__(self, cluster, should_fail):
        self._cluster, self._should_fail = cluster, should_fail

    def close(self):
        pass

    def __getattr__(self, name):
        def call(*arguments, **options):
            self._check_connection()
            result = getattr(self._cluster, name)(*arguments, **options)
            self._check_connection()
            return result

        return call

    def _check_connection(self):
        if self._should_fail():
            raise Unavailable("the connection is lost.")


def get_stored_parts(cluster):
    """Return the node and the core of each hold, by the id of its job without a suffix."""
    return {
        job.id.partition(".")[0]: {tuple(hold.path.split("/")[2:]) for hold in job.holds}
        for job in cluster.jobs("allocated")
    }


def test_a_reload_keeps_adopts_shrinks_and_releases(start_instance, cluster):
    instance = start_instance(make_r(cores="0-3"), policy="spread")
    instance.submit(1, 2, duration=60).submit(2).step()
    cluster.adopt("flux-other-f9", ["/cluster0/n1/core3"])
    del instance.running[2]
    end = round(time.time()) + 500
    instance.running[1] = make_r("n0", "0", starttime=end - 600, expiration=end)
    instance.running[3] = make_r("n0", "3", starttime=100, expiration=200)
    assert instance.reload().step().status == "ready"
    assert get_stored_parts(cluster) == {
        "flux-test-f1": {("n0", "core0")},
        "flux-test-f3": {("n0", "core3")},
        "flux-other-f9": {("n1", "core3")},
    }
    kept = cluster.job("flux-test-f1")
    assert (kept.end, kept.request is None) == (end, False)


def test_the_nodes_of_a_job_that_cannot_be_adopted_stay_down(start_instance, cluster):
    instance = start_instance().step()
    outsider = cluster.adopt("outsider", ["/cluster0/n0/core0"])
    instance.running[1] = make_r("n0", "0")
    instance.reload().step()
    cluster.release(outsider)
    assert list(instance.submit(2, 2).submit(3).step().running) == [1, 2]
    assert instance.free(1).step().get_ranks(3) == "0"


def test_an_outage_only_delays_jobs(start_instance, cluster):
    failures = []
    instance = start_instance(connect=partial(UnreliableConnection, cluster, lambda: failures))
    instance.submit(1, 2).submit(2, 2, duration=60).step()
    failures.append(True)
    instance.free(1).submit(3, 2).submit(4, 9).step()
    assert instance.annotations[3]["reason_pending"] == "graphmatch: the connection is lost."
    end = round(time.time()) + 500
    assert (instance.check_feasibility(9), instance.set_expiration(2, end)) == (None, None)
    failures.clear()
    assert (instance.step().status, list(instance.running), list(instance.denied)) == (
        "ready",
        [2, 3],
        [4],
    )
    assert cluster.job("flux-test-f2").end == end


def test_no_core_is_given_twice_after_a_release_or_reset_by_hand(start_instance, cluster):
    instance = start_instance().submit(1, 3).step()
    expected = get_stored_parts(cluster)
    instance.submit(2, 2)
    for damage in (partial(cluster.release, "flux-test-f1"), cluster.reset):
        damage()
        assert list(instance.step(2).running) == [1]
        assert get_stored_parts(cluster) == expected


def test_no_job_starts_on_a_down_rank_that_is_set_up_by_hand(start_instance, cluster):
    instance = start_instance().update_resources(down="0").step()
    cluster.set_status("n0", "up")
    assert instance.submit(1).step(3).get_ranks(1) == "1"


def test_the_graph_equals_the_instance_after_random_failures(start_instance, cluster):
    generator, failure_rate = random.Random(17), 0.04
    connect = partial(UnreliableConnection, cluster, lambda: generator.random() < failure_rate)
    instance, cancelled = start_instance(make_r(cores="0-3"), connect=connect), set()
    for flux_id in range(30):
        instance.submit(flux_id, generator.randint(1, 3), duration=generator.choice([0, 60, 600]))
        if instance.running and generator.random() < 0.7:
            instance.free(generator.choice(list(instance.running)))
        if generator.random() < 0.1:
            instance.send(messages.Cancel(flux_id))
            cancelled.add(flux_id)
        instance.step()
        parts = [read_part_masks(document) for document in instance.running.values()]
        for key in ((0, "core"), (1, "core")):
            masks = [part.get(key, 0) for part in parts]
            assert sum(masks).bit_count() == sum(mask.bit_count() for mask in masks)
    failure_rate = 0
    while instance.step(2).running:
        assert set(get_stored_parts(cluster)) == {f"flux-test-f{id}" for id in instance.running}
        for flux_id in list(instance.running):
            instance.free(flux_id)
    assert (set(instance.backfilled), get_stored_parts(cluster)) == (set(range(30)) - cancelled, {})


def test_the_scheduler_works_through_the_service(start_instance, tmp_path):
    with graphmatch.connect() as served_cluster, run_service(served_cluster, tmp_path) as service:
        instance = start_instance(make_r("h,h", properties={"a": "1"}), connect=service.client)
        instance.submit(1, 4, duration=60).submit(2, constraints={"properties": ["a"]}).step()
        assert instance.set_expiration(1, 0) is None
        assert "unsatisfiable" in instance.check_feasibility(5)
        assert instance.free(1, "1").step().get_ranks(2) == "1"
    assert "Cannot reach the service" in instance.submit(3).step().status
