"""Tokens, roles and ownership."""

import re
from dataclasses import replace

import pytest
from fastapi.routing import iter_route_contexts

from graphmatch import InputError
from graphmatch.client import Denied
from graphmatch.service import tokens
from graphmatch.service.auth import get_role_requirement
from graphmatch.service.tokens import ADMIN, ROLES, Caller, TokenFile, Tokens, load_main_token

PUBLIC_PATHS = {"/", "/static/{name}", "/static/d3.js", "/healthz", "/readyz", "/openapi.json"}
SUBMIT_ROUTES = re.compile(r"(POST|DELETE) /v1/jobs.*")
READ_ROUTES = re.compile(
    r"GET (?!/v1/backup).*|POST /v1/(explain|find|query|workbench/.*)|\w+ /v1/subscribers/.*"
)


def iter_protected_routes(app):
    """Yield the method, a sample path and the required role of each protected route."""
    for route in iter_route_contexts(app.routes):
        for method in () if route.path_format in PUBLIC_PATHS else route.methods:
            call = f"{method} {route.path_format}"
            role = "submit" if SUBMIT_ROUTES.fullmatch(call) else "admin"
            role = "read" if READ_ROUTES.fullmatch(call) else role
            assert ROLES.index(get_role_requirement(route).role) >= ROLES.index(role), call
            yield method, re.sub(r"{\w+}", "1", route.path_format), get_role_requirement(route).role


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", "Basic {admin}", "{admin}"])
def test_every_route_requires_a_token_before_reading_the_body(service, header):
    routes = list(iter_protected_routes(service.app))
    assert len(routes) > 35
    headers = {"Authorization": header.format(**service.tokens)} if header else {}
    with service.http(None) as http:
        for method, path, _ in routes:
            response = http.request(method, path, headers=headers, content=b"{")
            assert (response.status_code, response.json()["code"]) == (401, "unauthorized"), path
            assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("role", ["read", "submit"])
def test_every_route_rejects_an_insufficient_role(small, service, role):
    routes = iter_protected_routes(service.app)
    forbidden_routes = [route for route in routes if ROLES.index(route[2]) > ROLES.index(role)]
    assert len(forbidden_routes) > 8
    with service.http(role) as http:
        for method, path, _ in forbidden_routes:
            response = http.request(method, path, json={})
            assert (response.status_code, response.json()["code"]) == (403, "forbidden"), path
    assert len(small.events()) == 1


def test_a_few_routes_need_no_token(cluster, service):
    with service.http(None) as http:
        for path in ("/healthz", "/readyz", "/openapi.json"):
            assert http.get(path).status_code == 200


def test_a_submit_token_makes_and_changes_only_its_own_jobs(small, service):
    with service.client("submit") as ada, service.client("other") as bob:
        job = ada.allocate({"rspec": "Node", "duration": "1h"}, job_id="a")
        slots = [slot._replace(label="") for slot in job.slots]
        assert (job.owner, bob.job("a")) == ("ada", replace(job, request=None, slots=slots))
        ownerless, own = small.allocate("Core"), bob.allocate("Core")
        window = small.maintain("node7", owner="bob").window
        events = small.events()
        for call in (
            lambda: bob.allocate("Core", owner="ada"),
            lambda: bob.allocate_many(["Core"], owner="ada"),
            lambda: bob.allocate("Core", within=job),
            lambda: bob.release(job),
            lambda: bob.release(ownerless),
            lambda: bob.release(window),
            lambda: bob.release_many([own, job]),
            lambda: bob.start(job),
            lambda: bob.renew(job),
            lambda: bob.extend(job, "1h"),
            lambda: bob.grow(job, 1),
            lambda: bob.shrink(job, "node0"),
            lambda: bob.replace(job, "node0"),
        ):
            with pytest.raises(Denied):
                call()
        assert small.events() == events
        assert ada.allocate("Core", within=job).parent == "a"
        assert ada.release(ada.extend(job, "1h")).state == "released"


def test_only_admins_run_cypher(small, service):
    with service.client("read") as reader, service.http("read") as http:
        queries = http.get("/v1/queries").json()["queries"]
        name = next(q["name"] for q in queries if not any(p["required"] for p in q["parameters"]))
        assert reader.query(name).columns == small.query(name).columns
        assert len(reader.find("(n:Node)")) == 8
        for text in ("RETURN 1", f"{name}\nRETURN 1", "RETURN(1)"):
            with pytest.raises(Denied):
                reader.query(text)
        with pytest.raises(Denied):
            reader.query(name, timeout=3600)
        with pytest.raises(Denied):
            reader.find("(n:Node)", limit=10**9)


def test_a_token_modifies_only_its_own_subscribers(small, service):
    with service.client("read") as viewer:
        assert viewer.acknowledge("viewer", 1) == viewer.acknowledge("viewer:mail", 1) == 1
        for name in ("scheduler", "viewer2", "ada:viewer"):
            with pytest.raises(Denied):
                viewer.acknowledge(name, 1)
            with pytest.raises(Denied):
                viewer.unsubscribe(name)


def test_the_main_token_is_made_once_and_kept_private(tmp_path, monkeypatch):
    monkeypatch.delenv("GRAPHMATCH_TOKEN", raising=False)
    secret, file = load_main_token(tmp_path / "home")
    assert len(secret) > 40
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert load_main_token(tmp_path / "home") == (secret, file)
    file.write_text("")
    with pytest.raises(InputError, match="one word"):
        load_main_token(tmp_path / "home")
    file.chmod(0o640)
    with pytest.raises(InputError, match="others can read"):
        load_main_token(tmp_path / "home")
    monkeypatch.setenv("GRAPHMATCH_TOKEN", "chosen\n")
    assert load_main_token(tmp_path / "home") == ("chosen", None)


def test_named_tokens_are_reloaded_at_runtime(tmp_path, monkeypatch):
    monkeypatch.setattr(tokens, "RELOAD_INTERVAL_SECONDS", -1)
    file = TokenFile(tmp_path / "tokens")
    accepted = Tokens("main", file)
    ada, bob = file.add("ada", "submit"), file.add("bob", "read")
    assert ada not in file.path.read_text()
    assert (accepted.authenticate(ada), accepted.authenticate("")) == (
        Caller("ada", "submit"),
        None,
    )
    file.remove("ada")
    assert (accepted.authenticate(ada), accepted.authenticate(bob)) == (None, Caller("bob", "read"))
    saved = f"\ufeff# Ours\r\n\r\n {file.path.read_text().strip()} \r\n"
    file.path.write_text(saved)
    assert accepted.authenticate(bob) == Caller("bob", "read")
    file.path.write_text(f"{saved}carl admin pasted-secret\n")
    assert (accepted.authenticate(bob), accepted.authenticate("main")) == (None, ADMIN)
    with pytest.raises(InputError, match="tokens:4: expected a name") as error:
        file.list_callers()
    assert "pasted-secret" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "role"), [("ada", "read"), ("a b", "read"), ("a\n", "read"), ("bob", "root")]
)
def test_a_bad_token_is_not_added(tmp_path, name, role):
    file = TokenFile(tmp_path / "tokens")
    file.add("ada", "submit")
    with pytest.raises(InputError, match=r"token named|token's (name|role)"):
        file.add(name, role)
    assert file.list_callers() == [Caller("ada", "submit")]
