import pytest

from graphmatch import InputError
from graphmatch.operations.prune import PruneReport
from graphmatch.store import paging
from tests.operations.admin.sample_cluster import populate_cluster

CORE = {"rspec": "Core"}


def test_old_history_is_deleted_and_live_jobs_are_kept(cluster, read):
    live = populate_cluster(cluster).jobs(["allocated", "reserved"])
    last = cluster.events()[-1].id
    assert cluster.prune(16, now=20).jobs == 0
    assert cluster.prune(15, now=20).to_dict() | {"events": 0} == PruneReport(2, 3, 0, 1).to_dict()
    assert cluster.jobs() == live
    assert read("MATCH (r:Retired) RETURN r") == []
    assert read("MATCH (j)-[:HELD]->() RETURN j.id") == [["parts"]]
    events = cluster.events()
    assert events[0].job == "whole"
    assert [event.id for event in events] == list(range(events[0].id, events[-1].id + 1))
    assert {event.kind for event in cluster.events(last)} == {"pruned"}
    assert cluster.check() == []


def test_ids_are_never_used_again(small):
    first = small.release(small.allocate(CORE, now=0), now=1)
    last = small.events()[-1].id
    assert small.prune(0, now=1) == PruneReport(jobs=1, holds=1, events=3)
    assert small.allocate(CORE, now=2).id != first.id
    assert small.events()[0].id == last + 1


def test_events_wait_for_every_subscriber(small):
    small.release(small.allocate(CORE, now=0), now=1)
    small.acknowledge("billing", 2)
    small.acknowledge("audit", 3)
    assert small.prune("1m", now=100) == PruneReport(1, 1, 2, 0, ("billing",))
    assert small.events()[0].kind == "released"
    small.acknowledge("billing", 3)
    assert small.prune("1m", now=100) == PruneReport(events=1)
    assert small.check() == []


def test_a_recent_event_retains_all_later_events(small):
    for now in (10, 90, 20):
        small.set_status("node0", "down" if now == 90 else "drained", now=now)
    small.prune(50, now=100)
    assert [event.time for event in small.events() if event.kind == "status"] == [90, 20]


def test_a_parent_stays_as_long_as_its_child(small):
    parent = small.allocate({"rspec": "Node"}, now=0)
    small.release(small.allocate(CORE, within=parent, now=0), now=90)
    small.release(parent, now=10)
    assert small.prune(50, now=100).jobs == 0
    assert small.prune(10, now=100).jobs == 2


def test_a_long_history_is_deleted_in_batches(small, monkeypatch):
    jobs = small.allocate_many([{"tasks": 3, "rspec": "Core"}] * 20, now=0)
    small.release_many(jobs[1:9] + jobs[10:], now=1)
    monkeypatch.setattr(paging, "BATCH_SIZE", 16)
    assert small.prune(1, now=2) == PruneReport(jobs=18, holds=54, events=39)
    assert max(event.details.get("jobs", 0) for event in small.events()) == 4
    assert (small.jobs(), small.check()) == ([jobs[0], jobs[9]], [])


@pytest.mark.parametrize("age", [-1, "-1h", "soon", None, "inf"])
def test_an_invalid_age_is_rejected(small, age):
    with pytest.raises(InputError):
        small.prune(age)
    assert len(small.events()) == 1
