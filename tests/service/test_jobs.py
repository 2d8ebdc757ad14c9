"""The routes for jobs, as a caller without the client sees them."""

import pytest

CORES = {"tasks": 4, "rspec": "Core", "duration": "1h"}
EVERY_NODE = {"tasks": 8, "rspec": "Node"}


def test_a_job_is_booked_read_and_released(small, admin):
    booked = admin.post("/v1/jobs", json={"request": CORES, "id": "a", "owner": "ada"})
    assert booked.status_code == 201
    assert booked.json() == small.job("a").to_dict() == admin.get("/v1/jobs/a").json()
    for _ in range(2):
        released = admin.delete("/v1/jobs/a")
        assert (released.status_code, released.json()["state"]) == (200, "released")


def test_a_repeat_and_a_dry_run_book_nothing(small, admin):
    call = {"request": CORES, "id": "a"}
    first, again = admin.post("/v1/jobs", json=call), admin.post("/v1/jobs", json=call)
    assert (again.status_code, again.json()) == (200, first.json())
    assert admin.post("/v1/jobs", json={"request": CORES, "dry_run": True}).status_code == 200
    other = admin.post("/v1/jobs", json={"request": "Node", "id": "a"})
    assert (other.status_code, other.json()["code"]) == (409, "conflict")
    assert [job.id for job in small.jobs()] == ["a"]


def test_a_refusal_has_its_reason_and_on_request_its_shortfall(small, admin):
    small.allocate("Node", job_id="first")
    refused = admin.post("/v1/jobs", json={"request": EVERY_NODE})
    assert refused.headers["content-type"] == "application/problem+json"
    assert refused.json() == {
        "title": "Conflict",
        "status": 409,
        "code": "no-match",
        "reason": "busy",
        "detail": "Other jobs hold what it needs.",
    }
    explained = admin.post("/v1/jobs", json={"request": EVERY_NODE, "why": True}).json()
    assert explained["shortfall"]["jobs"] == ["first"]


@pytest.mark.parametrize(
    ("content", "status", "detail"),
    [
        (b'{"request": "tasks: 2\\nrspek: Core"}', 422, 'request:2:1: unknown key "rspek"'),
        (b'{"request": 4}', 422, "body: request: input should be a valid string, or a valid dict"),
        (b'{"request": "Core", "dry_run": "no"}', 422, "body: dry_run: "),
        (b'{"request": "Core", "now": 0}', 422, "body: now: extra inputs are not permitted"),
        (b'{"request": "Core", "policy": "best"}', 422, 'unknown policy "best"'),
        (b'{"request": "Core", "id": "a\\nb"}', 422, "a job's id must be printable"),
        (b'{"request": "Core", "lease": NaN}', 400, "not JSON at line 1, column 30"),
        (b'{"request": "\\ud800"}', 400, "not JSON"),
        (b"\xff\xfe{\0", 400, "not JSON"),
        (b"[]", 422, "body: "),
        (b"", 422, "body: field required"),
    ],
)
def test_bad_input_is_named_and_allocates_nothing(small, admin, content, status, detail):
    response = admin.post("/v1/jobs", content=content)
    assert response.status_code == response.json()["status"] == status
    assert detail in response.json()["detail"]
    assert small.jobs() == []


def make_nested_dict(depth):
    return {"a": make_nested_dict(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    "request_",
    [
        *(
            {"rspec": "Core", "attributes": make_nested_dict(depth)}
            for depth in (100, 251, 252, 253, 300)
        ),
        {"rspec": "Core", "attributes": {"n": 2**64 - 1, "text": "\u2028\0"}},
        {"rspec": {"type": "core", "where": {"rank": 2**64 - 1}}},
        "rspec: Core\nattributes: {1: 2, n: 99999999999999999999999, f: .inf, day: 2030-01-01}",
        'rspec: Core\nattributes: {text: "\\ud800"}',
        'rspec: "\\ud800"',
    ],
    ids=range(10),
)
def test_no_request_breaks_later_responses(small, admin, request_):
    assert admin.post("/v1/jobs", json={"request": request_}).status_code in (201, 409, 422)
    batch = admin.post("/v1/jobs/batch", json={"jobs": [{"request": request_}]})
    assert batch.json()["results"][0].get("status") != 500
    assert admin.get("/v1/jobs").status_code == 200


def test_json_is_read_as_curl_and_windows_send_it(small, admin):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    content = b'\xef\xbb\xbf{"request": "Core"}\r\n'
    assert admin.post("/v1/jobs", content=content, headers=form).status_code == 201


def test_each_job_of_a_batch_fails_independently(small, admin):
    jobs = [{"request": "Node"}, {"request": "Nod("}, {"request": EVERY_NODE}, {"request": "Core"}]
    results = admin.post("/v1/jobs/batch", json={"jobs": jobs}).json()["results"]
    assert [result.get("id") or result["code"] for result in results] == [
        "j1",
        "bad-input",
        "no-match",
        "j2",
    ]
    assert admin.post("/v1/jobs/batch", json={"jobs": jobs, "strict": True}).status_code == 422
    assert admin.post("/v1/jobs/batch", json={"jobs": []}).json() == {"results": []}
    assert len(small.jobs()) == 2


def test_jobs_are_paginated(small, admin):
    small.allocate_many(["Core"] * 5)
    small.release("j2")
    first = admin.get("/v1/jobs", params={"limit": 2, "state": "allocated"}).json()
    assert ([job["id"] for job in first["jobs"]], first["next"]) == (["j1", "j3"], "j3")
    last = admin.get("/v1/jobs", params={"limit": 2, "state": "allocated", "after": "j3"}).json()
    assert ([job["id"] for job in last["jobs"]], last["next"]) == (["j4", "j5"], None)
    assert admin.get("/v1/jobs", params={"after": "j9"}).json()["code"] == "unknown-job"


@pytest.mark.parametrize(
    ("method", "path", "status", "code"),
    [
        ("GET", "/v1/jobs/nobody", 404, "unknown-job"),
        ("DELETE", "/v1/jobs/nobody", 404, "unknown-job"),
        ("GET", "/v1/nothing", 404, "not-found"),
        ("GET", "/docs", 404, "not-found"),
        ("PATCH", "/v1/jobs", 405, "wrong-method"),
        ("GET", "/v1/jobs?limit=0", 422, "bad-input"),
    ],
)
def test_every_error_is_a_problem_document(small, admin, method, path, status, code):
    response = admin.request(method, path)
    assert response.headers["content-type"] == "application/problem+json"
    assert (response.status_code, response.json()["code"]) == (status, code)


def test_allocation_without_a_cluster_returns_no_cluster(cluster, admin):
    assert admin.post("/v1/jobs", json={"request": "Core"}).json()["code"] == "no-cluster"


def test_a_caller_cannot_name_a_file_of_the_server(small, admin, tmp_path):
    request, conf = tmp_path / "job.yaml", tmp_path / "nodes.conf"
    request.write_text("rspec: Core")
    conf.write_text("NodeName=secret[1-2] CPUs=4\n")
    before = small.inventory()
    responses = [
        admin.post("/v1/jobs", json={"request": str(request)}),
        admin.post("/v1/explain", json={"request": str(request)}),
        admin.put("/v1/cluster", content=str(conf)),
        admin.put("/v1/cluster", json=str(conf)),
        admin.put("/v1/cluster", json={"source": str(conf)}),
        admin.put("/v1/cluster", content=f"ClusterName=c\nInclude {conf}\n"),
        admin.post("/v1/sync", json={"files": [str(conf)]}),
        admin.post("/v1/sync", json={"files": [{"text": str(conf), "name": str(conf)}]}),
        admin.post("/v1/sync", json={"files": [], "timezone": f"../../../..{conf}"}),
        admin.put("/v1/backup?replace=true", content=str(conf)),
    ]
    assert [response.status_code for response in responses] == [422] * len(responses)
    assert not any("secret" in response.text for response in responses)
    assert (small.inventory(), small.jobs()) == (before, [])
