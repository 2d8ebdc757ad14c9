"""Concurrent requests, waiting requests, and the limits on both."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmatch import NoMatch
from graphmatch.operations.matching import RequestMatcher
from graphmatch.search.solver import LockLimitError
from graphmatch.service import Limits
from graphmatch.service.batching import Batcher
from graphmatch.service.limits import MAX_HEADER_BYTES
from tests.service.harness import hold_ledger_lock, run_service, wait_until

EVERY_NODE = {"tasks": 8, "rspec": "Node"}


@pytest.fixture
def pool():
    with ThreadPoolExecutor(24) as threads:
        yield threads


def count_transactions(service, kind):
    registry = service.state.metrics.registry
    return registry.get_sample_value("graphmatch_batch_size_count", {"kind": kind}) or 0


def test_concurrent_bookings_share_a_transaction_and_fail_independently(
    small, service, admin, pool
):
    requests = ["Core"] * 20 + ["Nod(", {"tasks": 9, "rspec": "Node"}]
    before = count_transactions(service, "book")
    with hold_ledger_lock(small):
        calls = [pool.submit(admin.post, "/v1/jobs", json={"request": value}) for value in requests]
        bookings = service.state.dispatcher.bookings
        wait_until(lambda: bookings.pending_count + calls[20].done() >= len(calls))
        assert not any(call.done() for call in calls[:20])  # no answer before its commit
    responses = [call.result() for call in calls]
    assert [response.status_code for response in responses] == [201] * 20 + [422, 409]
    assert count_transactions(service, "book") - before <= 2
    assert len({response.json()["holds"][0]["path"] for response in responses[:20]}) == 20


def test_a_slow_request_gets_a_transaction_of_its_own(small, service, admin, monkeypatch):
    match_at, call_numbers = RequestMatcher.match_at, count(1)

    def exhaust_budget_on_second_call(matcher, start):
        if next(call_numbers) == 2:
            raise LockLimitError
        return match_at(matcher, start)

    monkeypatch.setattr(RequestMatcher, "match_at", exhaust_budget_on_second_call)
    before = count_transactions(service, "book")
    jobs = [{"request": value} for value in ("Node", "Nod(", "Node", "Node", "(")]
    results = admin.post("/v1/jobs/batch", json={"jobs": jobs}).json()["results"]
    assert [result.get("id") for result in results] == ["j1", None, "j2", "j3", None]
    assert count_transactions(service, "book") - before == 2


def test_releases_share_a_transaction_and_fail_alone(small, service, admin, pool):
    ids = [job.id for job in small.allocate_many(["Core"] * 10)]
    before = count_transactions(service, "release")
    with service.http("submit") as ada:
        with hold_ledger_lock(small):
            calls = [
                pool.submit(admin.delete, f"/v1/jobs/{value}") for value in [*ids[1:], "j2", "x"]
            ]
            wait_until(lambda: service.state.dispatcher.releases.pending_count == len(calls))
            calls.append(pool.submit(ada.delete, "/v1/jobs/j1"))
            wait_until(lambda: service.state.dispatcher.releases.pending_count == len(calls))
        responses = [call.result() for call in calls]
    assert [response.json().get("id") for response in responses[:10]] == [*ids[1:], "j2"]
    assert [response.status_code for response in responses[10:]] == [404, 403]
    assert count_transactions(service, "release") - before <= 2
    assert [job.id for job in small.jobs("allocated")] == ["j1"]


@given(st.lists(st.lists(st.integers(-3, 20), max_size=6), max_size=8), st.integers(1, 9))
def test_batcher_processes_items_once_in_order_and_isolates_errors(calls, batch_size):
    processed = []

    def process_batch(items):
        if min(items[:batch_size]) < 0:
            raise ValueError(min(items[:batch_size]))
        processed.extend(items[:batch_size])
        return items[:batch_size]

    async def main():
        batcher = Batcher(process_batch, capacity=100)
        try:
            return await asyncio.gather(*map(batcher.submit_items, calls))
        finally:
            batcher.close()

    results = asyncio.run(main())
    assert [[-r.args[0] if isinstance(r, ValueError) else r for r in c] for c in results] == [
        [abs(item) for item in call] for call in calls
    ]
    assert processed == [item for call in calls for item in call if item >= 0]


def test_a_call_waits_until_another_writer_frees_resources(small, service, client, pool):
    blocker = small.allocate("Node")
    waiting = pool.submit(client.allocate, EVERY_NODE, wait=600)
    wait_until(lambda: service.state.wait_limiter.active_count)
    assert client.allocate("Core", dry_run=True)  # the waiting request blocks no other
    small.release(blocker)
    assert len(waiting.result().holds) == 8


def test_wait_times_out_when_busy_and_is_skipped_when_impossible(small, client):
    small.allocate("Node")
    with pytest.raises(NoMatch, match="busy"):
        client.allocate(EVERY_NODE, wait=0.2)
    with pytest.raises(NoMatch, match="impossible"):
        client.allocate({"tasks": 9, "rspec": "Node"}, wait=3600)


def test_nothing_is_booked_after_the_client_disconnects(small, service, admin):
    blocker = small.allocate("Node")
    with pytest.raises(httpx.ReadTimeout):
        admin.post("/v1/jobs", json={"request": EVERY_NODE, "wait": 600}, timeout=0.3)
    wait_until(lambda: not service.state.request_limiter.active_count)
    small.release(blocker)
    assert small.jobs("allocated") == []


def test_sizes_have_limits(small, tmp_path):
    limits = Limits(body=200, upload=400, batch=2)
    with run_service(small, tmp_path, limits) as served, served.http() as http:
        padded = b'{"request": "Core"}' + b" " * 200
        responses = [
            http.post("/v1/jobs", content=padded),
            http.post("/v1/jobs", content=iter([padded])),  # its length is not declared
            http.put("/v1/cluster", content=padded * 2),
            http.put("/v1/backup", content=iter([padded] * 2)),
            http.post("/v1/jobs/batch", json={"jobs": [{"request": "Core"}] * 3}),
            http.post("/v1/jobs/release", json={"ids": ["a"] * 3}),
        ]
        assert {(a.status_code, a.json()["code"]) for a in responses} == {(413, "too-large")}
        assert http.post("/v1/jobs", content=padded[:200]).status_code == 201


def test_headers_have_a_limit_and_it_does_not_count_a_body(small, admin):
    with socket.create_connection((admin.base_url.host, admin.base_url.port), 60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nLong: ".ljust(MAX_HEADER_BYTES + 1, b"a"))
        assert b"headers are too large" in connection.makefile("rb").read()
    padded = b'{"request": "Core"}'.ljust(8 * MAX_HEADER_BYTES)
    assert [admin.post("/v1/jobs", content=padded).status_code for _ in "ab"] == [201, 201]


@pytest.mark.parametrize("limit", ["queue", "calls"])
def test_an_overloaded_service_returns_retry_after(small, tmp_path, pool, limit):
    with run_service(small, tmp_path, Limits(**{limit: 2})) as served, served.http() as http:
        with hold_ledger_lock(small):
            calls = [pool.submit(http.post, "/v1/jobs", json={"request": "Core"}) for _ in "ab"]
            wait_until(lambda: served.state.dispatcher.bookings.pending_count == 2)
            refused = http.post("/v1/jobs", json={"request": "Core"})
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert http.get("/healthz").status_code == 200
        assert [call.result().status_code for call in calls] == [201, 201]
        assert http.post("/v1/jobs", json={"request": "Core"}).json()["id"] == "j3"


def test_streams_and_waiting_calls_have_limits(small, tmp_path):
    small.allocate("Node")
    with (
        run_service(small, tmp_path, Limits(streams=1, waiting=0)) as served,
        served.http() as http,
    ):
        assert http.post("/v1/jobs", json={"request": EVERY_NODE, "wait": 9}).status_code == 429
        with http.stream("GET", "/v1/events"):
            assert http.get("/v1/events").status_code == 429
        wait_until(lambda: served.state.stream_limiter.active_count == 0)
