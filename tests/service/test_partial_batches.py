"""A batch whose later transaction fails still reports the jobs that were booked."""

import pytest

from graphmatch import Cluster, Unavailable
from graphmatch.operations import allocate
from graphmatch.operations.matching import RequestMatcher

JOB_IDS = ["a", "b", "c", "d", "e"]


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    ("error", "expected_code"),
    [(Unavailable("timeout"), "unavailable"), (RuntimeError("private"), "internal")],
)
def test_a_failed_transaction_is_a_problem_for_each_remaining_job(
    small, admin, monkeypatch, strict, error, expected_code
):
    submit = Cluster.submit

    def fail_after_first_transaction(cluster, orders, **options):
        if orders[0].id != "a":
            raise error
        return submit(cluster, orders, **options)

    monkeypatch.setattr(allocate, "MAX_BATCH_ORDERS", 2)
    monkeypatch.setattr(Cluster, "submit", fail_after_first_transaction)
    jobs = [{"id": job_id, "request": "Core"} for job_id in JOB_IDS]
    response = admin.post("/v1/jobs/batch", json={"jobs": jobs, "strict": strict})
    outcomes = [result.get("id") or result["code"] for result in response.json()["results"]]
    assert outcomes == ["a", "b", *[expected_code] * 3]
    assert [job.id for job in small.jobs()] == ["a", "b"]
    assert "private" not in response.text


def test_a_strict_batch_is_validated_whole_before_its_first_commit(small, admin, monkeypatch):
    monkeypatch.setattr(allocate, "MAX_BATCH_ORDERS", 2)
    jobs = [{"id": job_id, "request": "Core"} for job_id in JOB_IDS]
    invalid_job = {"request": {"rspec": {"type": "core", "count": "2GB"}}}
    response = admin.post("/v1/jobs/batch", json={"jobs": [*jobs, invalid_job], "strict": True})
    assert (response.status_code, small.jobs()) == (422, [])
    response = admin.post("/v1/jobs/batch", json={"jobs": jobs, "strict": True})
    assert [result["id"] for result in response.json()["results"]] == JOB_IDS


def test_a_failed_shortfall_does_not_hide_the_booked_jobs(small, admin, monkeypatch):
    def raise_error(*_):
        raise RuntimeError

    monkeypatch.setattr(RequestMatcher, "explain_refusal", raise_error)
    jobs = [{"id": "a", "request": "Core"}, {"request": "-N8 --exclusive", "why": True}]
    booked, refused = admin.post("/v1/jobs/batch", json={"jobs": jobs}).json()["results"]
    assert (booked["id"], refused["reason"]) == ("a", "busy")
