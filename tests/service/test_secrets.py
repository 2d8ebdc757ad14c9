"""Text from a request reaches only the job's owner and admins, on every route."""

import json
import logging
import re
from dataclasses import fields, replace

import pytest
from fastapi.routing import iter_route_contexts

from graphmatch.model.jobs import Job
from graphmatch.operations.query.cookbook import load_named_queries
from graphmatch.service.auth import get_role_requirement
from graphmatch.service.logs import JsonLinesFormatter
from graphmatch.service.visibility import PUBLIC_JOB_FIELDS
from graphmatch.store.values import PUBLIC_JOB_PROPERTIES
from graphmatch.writers.formats import FORMATS

CANARY = re.compile(r"canary_\w+", re.IGNORECASE)
PRIVATE_JOB_FIELDS = {"request", "ranges", "attributes", "warnings", "grown", "matches"}


def make_jobspec(label, count=1):
    slot = {"type": "slot", "label": label, "count": count, "with": [{"type": "core", "count": 1}]}
    task = {"command": ["app", "canary_command"], "slot": label, "count": {"per_slot": 1}}
    system = {
        "duration": 3600,
        "name": "canary_name",
        "cwd": "/canary_cwd",
        "environment": {"TOKEN": "canary_environment"},
        "canary_warning": 1,
        "constraints": {"not": [{"properties": ["canary_constraint"]}]},
    }
    return {
        "version": 1,
        "resources": [slot],
        "tasks": [task | {"attributes": {"note": "canary_task_attribute"}}],
        "attributes": {"system": system, "user": {"canary_key": "canary_user_attribute"}},
    }


BOOKINGS = {
    "flux": {"request": make_jobspec("canary_label", {"min": 1, "max": 2}), "lease": "1h"},
    "slurm": {"request": "-n1 -t 60 -J canary_job_name --wrap 'TOKEN=canary_wrap train'"},
    "parent": {"request": "rspec: Node # canary_comment\nduration: 90m"},
    "nested": {"request": make_jobspec("canary_nested"), "within": "parent"},
    "reserved": {"request": make_jobspec("canary_reserved"), "reserve": True, "start": "+2h"},
    "released": {"request": {"any-of": [make_jobspec("canary_alternative")]}},
}
PATTERNS = (
    "(j:Job)",
    "(j:Job)-[h:holds]->(r:Resource)",
    "(j:Job)-[h:held]->(r:Resource)",
    "(j:Job)-[within]->(p:Job)",
)


@pytest.fixture
def canary_cluster(small, service, caplog, monkeypatch):
    """ada's jobs, in every state and dialect, with a canary wherever a request takes free text."""
    monkeypatch.setattr(logging.getLogger("graphmatch.service"), "propagate", True)
    caplog.set_level(logging.DEBUG, "graphmatch.service")
    with service.http("submit") as owner:
        for job_id, body in BOOKINGS.items():
            assert owner.post("/v1/jobs", json={"id": job_id, **body}).status_code == 201, job_id
        core = small.job("flux").holds[0].path
        for action, body in (
            ("replace", {"resource": core}),
            ("shrink", {"resources": small.job("flux").holds[1].path}),
            ("grow", {"request": make_jobspec("canary_grown")}),
            ("extend", {"duration": "1m"}),
            ("renew", None),
        ):
            response = owner.post(f"/v1/jobs/flux/{action}", json=body)
            assert response.status_code == 200, response.text
        owner.delete("/v1/jobs/released").raise_for_status()
        owner.post("/v1/explain", json=BOOKINGS["flux"]).raise_for_status()
        assert owner.post("/v1/jobs", json={"request": "canary_malformed: ["}).status_code == 422
    return small


def list_probes():
    """By route: the path parameters, query parameters and body of each call to make."""
    jobs = [{"id": job_id} for job_id in BOOKINGS]
    own_request = json.loads(CANARY.sub("own", json.dumps(BOOKINGS["flux"]["request"])))
    explain_bodies = [
        {"request": request, **options}
        for request in (own_request, "Core", {"tasks": 8, "rspec": "Node"})
        for options in ({}, {"reserve": True}, {"within": "parent"}, {"within": "flux"})
    ]
    orders = [body | {"dry_run": True, "why": True} for body in explain_bodies]
    orders += [{"id": job_id, "request": own_request} for job_id in BOOKINGS]
    orders += [{"id": job_id, **body} for job_id, body in BOOKINGS.items()]
    arguments = {"job": "parent", "resources": "node[0-7]", "type": "core", "string": "ada"}
    queries = [
        {
            "query": name,
            "parameters": {
                p.name: arguments.get(p.type, 1)
                for p in named_query.parameters.values()
                if p.required
            },
        }
        for name, named_query in load_named_queries().items()
    ]
    changes = {
        "start": None,
        "renew": None,
        "extend": {"duration": "1h"},
        "end": {"end": "+1h"},
        "grow": {"request": 1},
        "shrink": {"resources": "node0"},
        "replace": {"resource": "node0"},
    }

    def make_posts(bodies):
        return [{"json": body} for body in bodies]

    return {
        "GET /v1/jobs": [{}, {"params": {"owner": "ada", "after": "flux"}}],
        "GET /v1/jobs/{id}": jobs,
        "GET /v1/jobs/{id}/tasks": jobs,
        "GET /v1/jobs/{id}/formats/{format}": [j | {"format": f} for j in jobs for f in FORMATS],
        "GET /v1/cluster": [{}, *({"params": {"job": job_id}} for job_id in BOOKINGS)],
        "POST /v1/jobs": make_posts(orders),
        "POST /v1/jobs/batch": make_posts({"jobs": orders, "strict": s} for s in (False, True)),
        "POST /v1/jobs/schedule": make_posts(
            {"pending": [{"id": job_id, "request": request} for job_id in BOOKINGS]}
            for request in (own_request, BOOKINGS["flux"]["request"])
        ),
        "DELETE /v1/jobs/{id}": jobs,
        "POST /v1/jobs/release": make_posts([{"ids": [*BOOKINGS]}]),
        **{
            f"POST /v1/jobs/{{id}}/{action}": [job | {"json": body} for job in jobs]
            for action, body in changes.items()
        },
        "POST /v1/explain": make_posts(explain_bodies),
        "POST /v1/find": make_posts({"pattern": pattern} for pattern in PATTERNS),
        "POST /v1/query": make_posts(queries),
        "GET /v1/pending": [{}],
        "GET /v1/pending/{id}": jobs,
        "GET /v1/events": [{}],
        "GET /v1/events/page": [{}],
        "PUT /v1/subscribers/{name}": [{"name": "ada", "json": {"acknowledged": 1}}],
        "DELETE /v1/subscribers/{name}": [{"name": "ada"}],
        "GET /static/{name}": [{"name": "main.js"}],
        "GET /v1/workbench/job": [{"params": job} for job in jobs],
        "POST /v1/workbench/csv": make_posts([{"columns": ["a"], "rows": [{"a": 1}]}]),
        "GET /v1/workbench/resource": [{"params": {"path": "/cluster_X/rack0/node0"}}],
        "POST /v1/workbench/playground": make_posts(
            {"request": r} for r in ("Core", "-N8 --exclusive")
        ),
        # A lesson runs on the practice cluster, which has none of this cluster's jobs.
        "POST /v1/workbench/lessons/{number}": [{"number": 0, "json": {"request": "Core"}}],
        **{
            f"GET {path}": [{}]
            for path in (
                *("/", "/healthz", "/readyz", "/metrics", "/openapi.json"),
                *("/v1/caller", "/v1/queries", "/v1/subscribers", "/v1/quotas"),
                *("/v1/workbench/map", "/v1/workbench/timeline", "/v1/workbench/lessons"),
                *("/v1/workbench/revision", "/static/d3.js"),
            )
        },
    }


def send_probe(http, route, probe, last_event_id):
    method, template = route.split()
    options = {key: probe[key] for key in ("json", "params") if key in probe}
    with http.stream(method, template.format(**probe), **options) as response:
        text = str(response.headers.multi_items())
        for chunk in response.iter_text():
            text += chunk
            if route == "GET /v1/events" and re.search(f"id: {last_event_id}\ndata: .*\n", text):
                break
        return response.status_code, text


def test_every_route_below_admin_has_a_probe(service):
    routes = {
        f"{method} {route.path_format}"
        for route in iter_route_contexts(service.app.routes)
        for method in route.methods - {"HEAD"}
        if route.path_format == "/openapi.json"
        or getattr(get_role_requirement(route), "role", "") != "admin"
    }
    assert routes == set(list_probes())


@pytest.mark.parametrize("role", ["read", "other"])
def test_no_route_returns_another_owners_canary(canary_cluster, service, role, caplog):
    last_event_id = canary_cluster.event_span()[1]
    with service.http(role) as http:
        for route, probes in list_probes().items():
            is_refusable = re.match(r"(POST|PUT|DELETE) /v1/(jobs|subscribers|.*lessons)", route)
            is_refusable = is_refusable or route == "GET /v1/pending/{id}"
            for probe in probes:
                status, text = send_probe(http, route, probe, last_event_id)
                assert CANARY.findall(text) == [], (route, probe)
                assert status < (500 if is_refusable else 300), (route, probe, text)
    records = [*caplog.get_records("setup"), *caplog.records]
    log_text = "\n".join(
        JsonLinesFormatter().format(r) for r in records if r.name == "graphmatch.service"
    )
    assert '"caller":"ada"' in log_text
    assert CANARY.findall(log_text) == []


@pytest.mark.parametrize("role", ["submit", "admin"])
def test_the_owner_and_admins_see_every_canary(canary_cluster, service, role):
    with service.http(role) as http:
        listing, job = http.get("/v1/jobs").text, http.get("/v1/jobs/flux").json()
    assert set(CANARY.findall(listing)) >= set(CANARY.findall(json.dumps(BOOKINGS)))
    for key in (PRIVATE_JOB_FIELDS - {"matches"}) | {"slots"}:
        assert CANARY.search(json.dumps(job[key])), key


def test_other_callers_see_the_placement(canary_cluster, service):
    assert {field.name for field in fields(Job)} == {
        *PUBLIC_JOB_FIELDS,
        *PRIVATE_JOB_FIELDS,
        *("name", "partition", "qos"),  # only of synced jobs; see test_slurm_site.py
        "routes",  # see test_only_the_owner_sees_the_names_of_stages
        "slots",
        "requested_start",  # in no document
    }
    job = canary_cluster.job("flux")
    slots = [slot._replace(label="") for slot in job.slots]
    expected = replace(job, request=None, ranges=(), attributes={}, warnings=(), grown=())
    with service.client("read") as reader:
        assert reader.job("flux").to_dict() == replace(expected, slots=slots).to_dict()
        assert reader.tasks("flux") == canary_cluster.tasks("flux")
        assert set(reader.find("(j:Job {id: flux})")[0]["j"]) <= PUBLIC_JOB_PROPERTIES


def test_only_the_owner_sees_the_names_of_stages(cluster, service):
    cluster.load("fixtures/routes/network.yaml")
    stage = {"name": "canary_stage", "rspec": "Core"}
    route = {"from": "detector", "to": "archive", "bandwidth": "1 Gbit/s", "stages": [stage]}
    cluster.allocate({"route": route}, job_id="beam", owner="ada")
    paths = ("jobs/beam", "jobs/beam/formats/route", "workbench/job?id=beam", "workbench/map")
    with service.http("submit") as owner, service.http("read") as reader:
        assert CANARY.search(owner.get("/v1/jobs/beam").text)
        for path in paths:
            assert CANARY.findall(reader.get(f"/v1/{path}").text) == [], path


def test_a_filter_cannot_test_a_private_field(canary_cluster, service):
    with service.http("read") as http:
        for key in (*sorted(PRIVATE_JOB_FIELDS), "_details", "Request", "label"):
            for pattern in (
                f'(j:Job where j.{key} =~ ".*can.*")',
                f'(j:Job where {key} > "")',
                f'(j:Job {{{key}: "x"}})',
                f'(j:Job)-[holds]->(:Core) where not j.{key} = "x"',
                f'(j:Job)-[h:holds]->(:Core) where h.{key} > ""',
                f'(:Job)-[within]->(p:Job) where p.{key} > ""',
            ):
                response = http.post("/v1/find", json={"pattern": pattern})
                assert response.status_code == 422, pattern
                assert CANARY.findall(response.text) == []
            response = http.post("/v1/find", json={"pattern": f'(r:Resource where {key} > "")'})
            assert response.status_code == 422 or response.json()["rows"] == []
            page = http.get("/v1/events/page", params={"where": f'{key} > ""'})
            assert page.json()["events"] == []


@pytest.mark.parametrize("key", ["policy", "layout"])
def test_a_public_field_takes_no_free_text(small, service, key):
    with service.http("submit") as owner:
        for request in ({"rspec": "Core"}, {"resources": [{"type": "core", "count": 1}]}):
            option = {key: "canary_option"}
            request |= option if "rspec" in request else {"attributes": {"system": option}}
            assert owner.post("/v1/jobs", json={"request": request}).status_code == 422


def test_a_repeated_id_does_not_confirm_a_guessed_request(canary_cluster, service):
    with service.http("other") as http:
        correct = http.post("/v1/jobs", json={"id": "slurm", **BOOKINGS["slurm"]})
        incorrect = http.post("/v1/jobs", json={"id": "slurm", "request": "Core"})
    assert (correct.status_code, correct.text) == (409, incorrect.text)


@pytest.mark.parametrize(
    "resources", ["core=1{unit:GB}", [{"type": "core", "count": 1, "unit": "GB"}]]
)
def test_a_cached_request_does_not_carry_its_text_to_the_next_caller(small, service, resources):
    for role, note in (("submit", "canary_note"), ("other", "own")):
        request = json.dumps({"resources": resources, "attributes": {"user": {"note": note}}})
        with service.http(role) as http:
            response = http.post("/v1/jobs", json={"request": request})
        assert response.status_code == 422
    assert CANARY.findall(response.text) == []


def test_an_error_does_not_quote_another_owners_nested_job(cluster, service, admin):
    nodes = {"type": "node", "count": 3, "contains": [{"type": "core"}]}
    cluster.load({"resources": [nodes | {"properties": {"fast": True}}]})
    cluster.allocate({"tasks": 2, "rspec": "Node"}, job_id="parent", owner="bob")
    request = "rspec: {type: Node, where: fast} # canary_comment"
    node = cluster.allocate(request, owner="ada", within="parent").holds[0].path
    cluster.load({"schema": {"slow": "boolean"}, "resources": [nodes]})
    with service.http("other") as http:
        response = http.post("/v1/jobs/parent/replace", json={"resource": node})
    assert (response.status_code, CANARY.findall(response.text)) == (409, [])
    assert CANARY.search(admin.post("/v1/jobs/parent/replace", json={"resource": node}).text)
