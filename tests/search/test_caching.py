"""State cached between calls saves work, and changes no result."""

import pytest

import graphmatch
from graphmatch import NoMatch
from graphmatch.search import solver

EVERY_NODE = {"tasks": 8, "rspec": "Node"}


def get_refusal_reason(cluster, request):
    return cluster.allocate_many([request], dry_run=True)[0].reason


def test_a_cached_match_equals_the_searched_one(small):
    request = "node=3/socket=2/slot/[core=3;memory=20]"
    searched = [job.to_dict() for job in small.allocate_many([request] * 4, now=0)]
    small.release_many(small.jobs())
    copied = [job.to_dict() for job in small.allocate_many([request] * 4, now=0)]
    assert [job | {"id": ""} for job in copied] == [job | {"id": ""} for job in searched]
    assert small.check() == []


def test_a_status_change_by_another_client_invalidates_cached_feasibility(small):
    small.allocate(EVERY_NODE)
    assert get_refusal_reason(small, EVERY_NODE) == "busy"
    assert get_refusal_reason(small, {"tasks": 9, "rspec": "Node"}) == "impossible"
    with graphmatch.connect() as other_client:
        other_client.set_status("node3", "down")
    assert get_refusal_reason(small, EVERY_NODE) == "down"
    assert get_refusal_reason(small, {"tasks": 7, "rspec": "Node"}) == "busy"


def test_a_batch_revisits_a_rack_with_free_nodes(small):
    sizes = [3, 3, 2, 1, 1, 1]
    results = small.allocate_many([f"rack{{-x}}/slot={size}/node" for size in sizes])
    racks = [
        result.reason if isinstance(result, NoMatch) else result.holds[0].path.split("/")[2]
        for result in results
    ]
    assert racks == ["rack0", "rack1", "busy", "rack0", "rack1", "busy"]


def test_copies_of_a_shared_slot_stop_at_the_step_limit(small, monkeypatch):
    monkeypatch.setattr(solver, "STEP_LIMIT", 1000)
    with pytest.raises(NoMatch) as refusal:
        small.allocate({"tasks": 10**6, "rspec": {"type": "Core", "sharing": "shared"}})
    assert refusal.value.reason == "undecided"


def test_generated_ids_skip_caller_chosen_ids(small):
    for job_id in ("j1000000000", "j999999999"):
        small.allocate("core", job_id=job_id)
    assert [job.id for job in small.allocate_many(["core"] * 2)] == ["j1000000001", "j1000000002"]
