"""JSON integers have no size limit, and neither Neo4j nor a float can hold all of them."""

import pytest

LARGE_INTEGERS = {"2**64": 2**64, "-2**64": -(2**64), "10**400": 10**400, "-10**400": -(10**400)}


def list_invalid_calls(n):
    core = {"type": "core", "count": 1}
    requests = [
        {"tasks": n, "rspec": "Core"},
        *({"rspec": "Core", key: n} for key in ("duration", "lease", "spares", "power", "work")),
        *({"rspec": {"type": resource_type, "count": n}} for resource_type in ("core", "memory")),
        {"rspec": {"type": "core", "count": {"min": n}}},
        {"rspec": {"type": "core", "phase": {"offset": n}}, "duration": 60},
        {"resources": [core | {"count": n}]},
        {"resources": [core], "attributes": {"system": {"duration": n}}},
        {"resources": "slot{t}/core", "tasks": [{"slot": "t", "count": {"per_slot": n}}]},
        {"resources": "slot{t}/core", "tasks": [{"slot": "t", "count": {"total": n}}]},
    ]
    for path in ("/v1/jobs", "/v1/explain", "/v1/jobs/j1/grow"):
        yield from (("POST", path, {"request": request}) for request in [*requests, n])
    for key in ("start", "lease", "wait"):
        yield "POST", "/v1/jobs", {"request": "Core", "reserve": True, key: n}
    yield "POST", "/v1/jobs/j1/extend", {"duration": n}
    for body in ({"start": n}, {"end": n}, {"holds": [{"path": "/pdu0", "amount": n}]}):
        yield "PUT", "/v1/jobs/adopted", {"holds": ["node7"]} | body
    execution = {"R_lite": [{"rank": "7", "children": {"core": "0"}}], "nodelist": ["node7"]}
    for key in ("starttime", "expiration"):
        holds = {"version": 1, "execution": execution | {key: n}}
        yield "PUT", "/v1/jobs/adopted", {"holds": holds}
    for key in ("start", "end", "duration"):
        yield "POST", "/v1/maintenance", {"resources": "node7", key: n}
    yield "POST", "/v1/prune", {"older_than": n}
    yield "PUT", "/v1/subscribers/s", {"acknowledged": n}
    for key in ("at", "limit"):
        yield "POST", "/v1/find", {"pattern": "(n:Node)", key: n}
    for body in (
        {"parameters": {"n": n}},
        {"parameters": {"n": [{"a": n}]}},
        {"max_rows": n},
        {"timeout": n},
    ):
        yield "POST", "/v1/query", {"query": "RETURN $n", "parameters": {"n": 1}} | body
    for resource in (
        {"count": n},
        {"rank": n},
        {"type": "memory", "size": n},
        {"properties": {"p": n}},
        {"properties": {"p": [n]}},
    ):
        yield "PUT", "/v1/cluster?dry_run=true", {"resources": [{"type": "node"} | resource]}
    for path in ("/v1/jobs?limit=", "/v1/events/page?after=", "/v1/events/page?limit="):
        yield "GET", f"{path}{n}", None
    yield "POST", f"/v1/workbench/lessons/{n}", {"request": "Core"}


def list_filter_calls(n):
    """A comparison with any number is meaningful, so these may succeed or be refused."""
    for request in (
        {"rspec": {"type": "node", "where": {"clock_ghz": n}}},
        {"rspec": {"type": "node", "where": f"clock_ghz < {n}"}},
        {"rspec": {"type": "node", "where": f"clock_ghz in [{n}]"}},
        {"rspec": {"type": "core", "count": {"min": 1, "max": n}}},
        {"rspec": {"type": "core", "count": {"min": 1, "max": 4, "operator": "+", "operand": n}}},
        {"rspec": "Core", "attributes": {"user": {"seed": n}}},
    ):
        yield "POST", "/v1/jobs", {"request": request, "why": True}
        yield "POST", "/v1/explain", {"request": request}
    for pattern in (
        f"(n:Node {{clock_ghz: {n}}})",
        f"(n:Node {{count: {n}}})",
        f"(m:Memory {{count: {n}}})",
        f"(j:Job where start < {n})",
        f"(j:Job {{id: {n}}})",
        f"(:Rack)-[contains*1..{n}]->(n:Node)",
    ):
        yield "POST", "/v1/find", {"pattern": pattern}
    yield "GET", f"/v1/events/page?where=time<{n}", None
    yield "GET", "/v1/jobs", None


@pytest.mark.parametrize("n", LARGE_INTEGERS.values(), ids=LARGE_INTEGERS)
def test_a_large_integer_is_never_an_internal_error(small, admin, n):
    small.allocate({"rspec": "Node", "duration": "1h"})
    cookbook_calls = [
        ("POST", "/v1/query", {"query": query["name"], "parameters": {parameter["name"]: n}})
        for query in admin.get("/v1/queries").json()["queries"]
        for parameter in query["parameters"]
    ]
    failures = []
    for calls, expected_statuses in (
        (list_invalid_calls(n), {422}),
        (list_filter_calls(n), {200, 201, 409, 422}),
        (cookbook_calls, {200, 404, 422}),
    ):
        for method, path, body in calls:
            response = admin.request(method, path, json=body)
            if response.status_code not in expected_statuses:
                call = f"{method} {path} {body}: {response.status_code} {response.text}"
                failures.append(call.replace(str(n), "N")[:300])
    assert not failures, "\n".join(failures)
