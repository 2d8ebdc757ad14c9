"""A simulated time never ends, stamps or prunes a job that runs on the real clock."""

import io
import time

import pytest

from graphmatch import Conflict

WEEK = 7 * 86400
ONE_NODE = {"tasks": 1, "rspec": "node", "duration": "1h"}
WRITES = {
    "allocate": lambda cluster, now: cluster.allocate("node=1", now=now),
    "refused": lambda cluster, now: cluster.allocate("node=99", now=now),
    "reserve": lambda cluster, now: cluster.reserve(ONE_NODE, now=now),
    "adopt": lambda cluster, now: cluster.adopt("other", ["node7"], now=now),
    "maintain": lambda cluster, now: cluster.maintain("node7", duration="1h", now=now),
    "release": lambda cluster, now: cluster.release("leased", now=now),
    "set_status": lambda cluster, now: cluster.set_status("node7", "down", now=now),
    "prune": lambda cluster, now: cluster.prune(0, now=now),
}


@pytest.fixture
def production(small):
    small.allocate("node=2", job_id="leased", lease="1h")
    small.reserve(ONE_NODE, job_id="tomorrow", start="+1d")
    return small


@pytest.mark.parametrize("write", WRITES)
def test_a_simulated_write_is_refused_beside_live_real_jobs(production, write):
    expected = production.jobs(), production.events()
    for now in (0, time.time() + WEEK):
        with pytest.raises(Conflict, match="real clock"):
            WRITES[write](production, now)
    assert (production.jobs(), production.events()) == expected
    assert production.release("leased").released == pytest.approx(time.time(), abs=60)


def test_dry_runs_and_reads_may_use_any_time(production):
    expected, now = (production.jobs(), production.events()), time.time() + WEEK
    assert len(production.allocate("node=8", dry_run=True, now=now).holds) == 8
    assert production.explain("node=9", now=now).refusal.shortfall.available == 8
    assert len(production.find("(:Node)", now=now)) == 8
    assert (production.jobs(), production.events()) == expected


@pytest.mark.parametrize("through_backup", [False, True])
def test_a_simulation_prunes_only_its_own_history(production, through_backup):
    production.release_many(["leased", "tomorrow"])
    real_events, now = production.events(), time.time() + WEEK
    with pytest.raises(Conflict, match="real clock"):
        production.prune("1d", now=now)
    production.release(production.allocate("node=1", now=now))
    if through_backup:
        production.export_backup(backup := io.BytesIO())
        production.import_backup(io.BytesIO(backup.getvalue()), replace=True)
    assert production.prune("1d", now=now + WEEK).jobs == 1
    assert [job.id for job in production.jobs()] == ["leased", "tomorrow"]
    assert production.events()[: len(real_events)] == real_events


def test_a_simulation_continues_after_a_real_job_is_released(small):
    real = small.allocate("node=1")
    small.release(real)
    simulated = small.allocate(ONE_NODE, now=0)
    small.extend(simulated, "1h")
    assert small.release(simulated, now=50).released == 50


def test_a_simulated_reservation_that_starts_on_the_real_clock_is_protected(small):
    job = small.reserve(ONE_NODE, start=time.time() + WEEK, now=0)
    small.start(job)
    with pytest.raises(Conflict, match=job.id):
        small.release(job, now=1)


def test_a_clock_that_steps_back_shortens_no_lease_and_frees_nothing(small):
    job = small.allocate({**ONE_NODE, "tasks": 8}, lease="10m", now=100_000)
    assert small.renew(job, now=90_000).expires == 100_600
    assert small.allocate_many([ONE_NODE], now=90_000)[0].reason == "busy"
    assert small.check() == []
    small.release(job, now=90_000)
    assert small.check() == []
