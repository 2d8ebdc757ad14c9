"""Events are delivered once and in order, across writers, restarts and pruning."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from graphmatch import Conflict, InputError
from graphmatch.client import EventsGone
from graphmatch.operations import subscribers
from graphmatch.service.tokens import TokenFile
from tests.service.harness import run_service


def take_items(events, count):
    return list(islice(events, count))


def test_the_stream_resumes_after_the_last_event_id(small, admin):
    small.allocate_many(["Core"] * 3)
    with admin.stream("GET", "/v1/events?after=1", headers={"Last-Event-ID": "2"}) as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        lines = take_items((line for line in stream.iter_lines() if line[:1] not in ":"), 4)
    assert lines[::2] == ["id: 3", "id: 4"]
    data = [json.loads(line.removeprefix("data: ")) for line in lines[1::2]]
    assert data == [event.to_dict() for event in small.events(2)]


def test_follow_orders_the_events_of_concurrent_writers(small, client):
    def write_events(owner):
        for _ in range(5):
            small.release(client.allocate("Core", owner=owner))

    with ThreadPoolExecutor(6) as pool:
        followers = [pool.submit(take_items, client.follow(), 41) for _ in range(2)]
        list(pool.map(write_events, "abcd"))
        assert followers[0].result() == followers[1].result() == small.events()


def test_an_expired_lease_is_reported_without_a_request(small, client):
    events = client.follow(where="kind = lapsed")
    job = small.allocate("Core", lease=0.3)
    assert next(events).job == job.id


def test_events_span_several_pages(small, client):
    small.release_many(small.allocate_many([{"rspec": {"type": "power", "count": 1}}] * 520))
    assert take_items(client.follow(), 1041) == small.events() == client.events()


def test_a_filter_takes_the_fields_and_the_details(small, client, admin):
    jobs = [small.allocate("Core", owner=owner) for owner in ("ada", "bob", "ada")]
    small.release_many(jobs)
    small.set_status("node3", "down")
    where = "kind = released and owner = ada or status in [down, drained]"
    events = take_items(client.follow(where=where), 3)
    assert [event.job for event in events] == ["j1", "j3", None]
    page = admin.get("/v1/events/page", params={"where": where, "limit": 6}).json()
    assert page == {"events": [events[0].to_dict()], "after": 6, "first": 1, "last": 8}
    with admin.stream("GET", "/v1/events", params={"where": "kind = none"}) as stream:
        assert next(line for line in stream.iter_lines() if line[:1] not in ":") == "id: 8"
    with pytest.raises(InputError, match="where:1:"):
        next(client.follow(where="kind = = 1"))


def test_follow_and_subscribers_resume_after_a_restart(small, tmp_path):
    token = TokenFile(tmp_path / "tokens").add("scheduler", "read")
    small.allocate_many(["Core"] * 2)
    with run_service(small, tmp_path) as first:
        first.tokens["scheduler"] = token
        client = first.client("scheduler", patience=60)
        events = client.follow()
        seen = take_items(events, 3)
        client.acknowledge("scheduler", 2)
    small.release("j1")
    with client, run_service(small, tmp_path, port=int(first.url.rpartition(":")[2])) as second:
        small.release("j2")
        assert seen + take_items(events, 2) == small.events()
        assert take_items(client.follow(subscriber="scheduler"), 3) == small.events(2)
        with second.http() as http, http.stream("GET", "/v1/events?subscriber=scheduler") as stream:
            assert "id: 3" in take_items(stream.iter_lines(), 3)


def test_revoking_a_token_ends_its_stream(small, tmp_path):
    file = TokenFile(tmp_path / "tokens")
    token = file.add("guest", "read")
    with run_service(small, tmp_path) as served:
        served.tokens["guest"] = token
        with served.http("guest") as http, http.stream("GET", "/v1/events") as stream:
            file.remove("guest")
            *_, event_line, data, _ = stream.iter_lines()
    assert (event_line, json.loads(data[6:])["code"]) == ("event: problem", "unauthorized")


def test_a_pruned_cursor_is_reported_and_a_subscriber_prevents_pruning(small, client, admin):
    small.release_many(small.allocate_many(["Core"] * 3))
    client.acknowledge("slow", 4)
    assert small.prune(0).events == 4
    response = admin.get("/v1/events", headers={"Last-Event-ID": "3"})
    assert (response.status_code, response.json()["code"], response.json()["first"]) == (
        410,
        "events-gone",
        5,
    )
    with pytest.raises(EventsGone, match="pruned"):
        client.events(3)
    assert next(client.follow(subscriber="slow")).id == next(client.follow()).id == 5
    assert client.event_span() == small.event_span() == (5, small.events()[-1].id)


def test_a_reset_ends_a_stream(small, client):
    inventory = small.inventory()
    events = client.follow()
    assert next(events).kind == "loaded"
    small.reset()
    small.load(inventory)
    small.allocate("Core")
    with pytest.raises(EventsGone, match="reset"):
        next(events)
    with pytest.raises(EventsGone, match="reset"):
        next(client.follow(99))


def test_a_subscriber_cursor_is_monotonic(small, monkeypatch):
    small.allocate("Core")
    assert small.acknowledged("a") == 0
    assert [small.acknowledge("a", event) for event in (1, 2, 0)] == [1, 2, 2]
    for name, event in (("a", 3), ("a", -1), ("a", True), ("a", "1"), ("", 1)):
        with pytest.raises(InputError, match=r"event|name"):
            small.acknowledge(name, event)
    monkeypatch.setattr(subscribers, "MAX_SUBSCRIBERS", 1)
    with pytest.raises(Conflict, match="limit"):
        small.acknowledge("b", 1)
    assert small.subscribers() == {"a": 2}
    small.unsubscribe("a")
    assert small.subscribers() == {}
