"""Starting, watching and stopping the service."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
import trustme
from prometheus_client.parser import text_string_to_metric_families

import graphmatch
from graphmatch import InputError, Unavailable
from graphmatch.service import serve
from graphmatch.service.browser import open_in_browser
from graphmatch.service.server import open_listener
from graphmatch.store import database
from tests.service.harness import hold_ledger_lock, run_service, wait_until


def read_metric(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def test_a_stop_finishes_accepted_calls_and_the_log_has_no_token(small, _own_home, monkeypatch):
    monkeypatch.delenv("GRAPHMATCH_TOKEN", raising=False)
    small.allocate("Node")
    command = [sys.executable, "-c", "from graphmatch.service import serve; serve(port=0)"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
        ThreadPoolExecutor(3) as pool,
    ):
        try:
            ready = json.loads(process.stderr.readline())
            assert ready["url"].startswith("http://127.0.0.1:")
            token = Path(ready["token_file"]).read_text().strip()
            headers = {"Authorization": f"Bearer {token}"}
            http = httpx.Client(base_url=ready["url"], headers=headers, timeout=60, trust_env=False)
            http.get(f"/v1/jobs/{token}?token={token}")
            stream = pool.submit(http.get, "/v1/events")
            waiting_body = {"request": {"tasks": 8, "rspec": "Node"}, "wait": 600}
            waiting = pool.submit(http.post, "/v1/jobs", json=waiting_body)
            wait_until(lambda: read_metric(http, "graphmatch_batch_size_count") >= 2)
            wait_until(lambda: read_metric(http, "graphmatch_event_streams"))
            with hold_ledger_lock(small):
                accepted = pool.submit(http.post, "/v1/jobs", json={"request": "Core", "id": "a"})
                wait_until(lambda: read_metric(http, "graphmatch_open_calls") == 3)
                assert http.get("/readyz").status_code == 200
                process.send_signal(signal.SIGTERM)
                assert "id: 2" in stream.result().text
            assert accepted.result().json() == small.job("a").to_dict()
            assert waiting.result().json()["code"] == "stopping"
            log = process.stderr.read()
            assert process.wait() == 0
        finally:
            process.kill()
    lines = [json.loads(line) for line in log.splitlines()]
    assert {"route": "/v1/jobs", "status": 201, "caller": "admin"}.items() <= next(
        line for line in lines if line.get("status") == 201
    ).items()
    assert (token not in log, lines[-1]["message"]) == (True, "Stopped.")


def test_metrics_count_calls_by_their_route(small, admin):
    before = read_metric(admin, "graphmatch_calls_total", route="/v1/jobs/{id}", status="404")
    busy = read_metric(admin, "graphmatch_bookings_total", outcome="busy")
    admin.get("/v1/jobs/nobody")
    admin.post("/v1/jobs/batch", json={"jobs": [{"request": "Node"}] * 10})
    assert (
        read_metric(admin, "graphmatch_calls_total", route="/v1/jobs/{id}", status="404") > before
    )
    assert read_metric(admin, "graphmatch_bookings_total", outcome="busy") == busy + 2


def test_tls(small, tmp_path):
    authority, certificate, key = (tmp_path / name for name in ("ca.pem", "site.pem", "site.key"))
    issuer = trustme.CA()
    issued = issuer.issue_cert("127.0.0.1")
    issuer.cert_pem.write_to_path(authority)
    issued.cert_chain_pems[0].write_to_path(certificate)
    issued.private_key_pem.write_to_path(key)
    with run_service(small, tmp_path, certificate=certificate, key=key) as served:
        with served.client(authority=authority) as client:
            assert client.allocate("Core").state == "allocated"
        with served.client() as client, pytest.raises(Unavailable, match="CERTIFICATE"):
            client.jobs()
        with pytest.raises(httpx.TransportError):
            httpx.get(served.url.replace("https", "http") + "/healthz", trust_env=False)
    for files in ((authority, key), (tmp_path / "missing", key), (None, key)):
        with pytest.raises(InputError, match="certificate"):
            serve("127.0.0.1", 0, *files)


def test_a_port_in_use_is_reported():
    with open_listener("127.0.0.1", 0) as taken, pytest.raises(InputError, match="already in use"):
        serve(port=taken.getsockname()[1])


def test_the_browser_gets_the_token_through_a_private_file(monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    with open_in_browser("http://127.0.0.1:1", "secret"):
        wait_until(lambda: opened)
        page = Path(urlsplit(opened[0]).path)
        assert "secret" not in opened[0]
        assert "url=http://127.0.0.1:1/#token=secret" in page.read_text()
        assert (page.stat().st_mode & 0o777, page.stat().st_uid) == (0o600, os.getuid())
    assert not page.exists()


@contextmanager
def run_tcp_proxy(target, port=0):
    """Forward connections on `port` to the test database `target`, and close them on exit."""
    sockets = [listener := open_listener("127.0.0.1", port)]

    def copy_bytes(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def accept_connections():
        with suppress(OSError):
            while True:
                sockets.extend(pair := (listener.accept()[0], socket.create_connection(target)))
                for direction in (pair, pair[::-1]):
                    direction[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=copy_bytes, args=direction, daemon=True).start()

    threading.Thread(target=accept_connections, daemon=True).start()
    try:
        yield listener.getsockname()[1]
    finally:
        for connection in sockets:
            with connection, suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def test_service_recovers_after_a_database_outage(small, server, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_RETRY_TIMEOUT_SECONDS", 0.3)
    target = urlsplit(server.uri).hostname, urlsplit(server.uri).port
    with run_tcp_proxy(target) as port:
        cluster = graphmatch.connect(f"bolt://127.0.0.1:{port}", (server.username, server.password))
    with cluster, run_service(cluster, tmp_path) as served, served.http() as http:
        with run_tcp_proxy(target, port):
            client = served.client()
            events = client.follow()
            assert next(events).kind == "loaded"
        assert http.get("/healthz").status_code == 200
        assert http.get("/readyz").json()["detail"] == "The database does not answer."
        call = {"request": "Core", "id": "a"}
        assert http.post("/v1/jobs", json=call).json()["code"] == "unavailable"
        with client, run_tcp_proxy(target, port):
            wait_until(lambda: http.get("/readyz").status_code == 200)
            assert http.post("/v1/jobs", json=call).status_code == 201
            assert next(events).job == "a"


def test_a_hung_writer_blocks_others_only_until_its_timeout(small, client):
    with graphmatch.connect(timeout=0.5) as frozen, hold_ledger_lock(frozen):
        assert client.allocate("Core").state == "allocated"
