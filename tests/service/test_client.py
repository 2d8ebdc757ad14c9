"""The client returns the same results and raises the same errors as `Cluster`."""

import inspect
import io
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest

from graphmatch import Cluster, Conflict, InputError, NoCluster, NoMatch, Unavailable, UnknownJob
from graphmatch.client import Client, Denied
from graphmatch.service.server import open_listener
from graphmatch.writers.formats import FORMATS

FIXTURES = Path(__file__).parents[2] / "fixtures"
NODES = {"tasks": {"min": 1, "max": 2}, "rspec": "Node", "duration": timedelta(hours=1)}


def list_public_methods(cls):
    return {name for name, _ in inspect.getmembers(cls, inspect.isfunction) if name[0] != "_"}


def test_client_has_the_methods_of_cluster():
    for_the_workbench = {"revision", "survey", "surroundings", "timeline"}
    assert list_public_methods(Cluster) - list_public_methods(Client) - for_the_workbench == {
        "submit",
        "subgraph",
    }


def test_client_imports_no_server_modules():
    forbidden = {"fastapi", "neo4j", "graphmatch.embedded"}
    code = f"import sys, graphmatch.client; print({forbidden} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_job_lifecycle(small, client):
    start = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=2)
    job = client.reserve(NODES, start=start, lease="10m", owner="ada")
    assert (job.state, job.start) == ("reserved", start.timestamp())
    for change in (
        client.start,
        client.renew,
        lambda job: client.extend(job, "30m"),
        lambda job: client.replace(job, "node0"),
        lambda job: client.shrink(job, ["node1"]),
        lambda job: client.grow(job, 1),
        lambda job: client.grow(job, "Core"),
        client.release,
    ):
        changed = change(job)
        assert changed == small.job(job) == client.job(job)
        assert changed.to_dict() == small.job(job).to_dict()
    assert client.events() == small.events()
    assert client.events(2, limit=3) == small.events(2, limit=3)


@pytest.mark.parametrize(
    "name", ["a/b", "a/tasks", "..", "50%", "%2F", "a b?c#d", "größe", "batch"]
)
def test_any_name_reaches_its_job_and_its_subscriber(small, client, name):
    assert client.allocate("Core", job_id=name).id == client.job(name).id == name
    assert client.tasks(name) == small.tasks(name)
    assert client.release(name).state == "released"
    assert client.acknowledge(name, 1) == small.acknowledged(name) == 1


def test_many_jobs(small, client):
    results = client.allocate_many(["Node"] * 9, owner="ada")
    assert results[:8] == small.jobs() == client.jobs(owner="ada")
    assert client.jobs("allocated", after=results[0].id, limit=2) == results[1:3]
    assert (results[8].reason, len(results[8].shortfall.jobs)) == ("busy", 8)
    assert {job.state for job in client.release_many(results[:8])} == {"released"}
    with pytest.raises(InputError, match=r":1:\d"):
        client.allocate_many(["Node", "Nod("])
    assert client.jobs(["allocated", "reserved"]) == []


@pytest.mark.parametrize(
    ("error_class", "call"),
    [
        (NoMatch, lambda c: c.allocate({"tasks": 8, "rspec": "Node"})),
        (NoMatch, lambda c: c.grow("a", {"tasks": 8, "rspec": "Node"})),
        (InputError, lambda c: c.allocate("tasks: 2\nrspek: Core")),
        (InputError, lambda c: c.set_status("node99", "down")),
        (Conflict, lambda c: c.allocate("Core", job_id="a")),
        (UnknownJob, lambda c: c.release("nobody")),
        (UnknownJob, lambda c: c.release_many(["a", "nobody"])),
    ],
)
def test_client_raises_the_same_errors_as_cluster(small, client, error_class, call):
    small.allocate("Node", job_id="a")
    with pytest.raises(error_class) as direct:
        call(small)
    with pytest.raises(error_class) as remote:
        call(client)
    assert (type(remote.value), str(remote.value)) == (type(direct.value), str(direct.value))


def test_query_operations(small, client):
    job = client.allocate(FIXTURES / "jobs" / "05-eight-tasks-on-two-nodes.yaml")
    for name, write in FORMATS.items():
        assert client.write(job, name) == write(job, small.inventory(job), small.tasks(job))
    assert client.inventory() == small.inventory()
    assert client.inventory(job) == small.inventory(job)
    assert client.explain("Core").tree == small.explain("Core").tree
    assert client.explain({"tasks": 9, "rspec": "Node"}).refusal.reason == "impossible"
    pattern = "(n:Node)-[contains]->(g:Gpu)"
    assert client.find(pattern, limit=3).to_dict() == small.find(pattern, limit=3).to_dict()
    assert client.query("MATCH (j:Job {id: $id}) RETURN j.state", {"id": job.id}) == [
        {"j.state": "allocated"}
    ]


def test_admin_operations(small, client, tmp_path):
    job = client.adopt("old", small.allocate("Node", dry_run=True).holds, end="+1h", owner="ada")
    assert job == small.job("old")
    assert client.set_status(["node0"], "Drained").hit == ["old"]
    maintenance = client.maintain("rack0", "+10m", duration="1h")
    assert (maintenance.window.kind, maintenance.collisions) == ("maintenance", ["old"])
    jobs, stream = small.jobs(), io.BytesIO()
    assert client.export_backup(tmp_path / "backup.jsonl").jobs == 2
    assert client.export_backup(stream).to_dict() == small.export_backup(io.BytesIO()).to_dict()
    with pytest.raises(Conflict):
        client.import_backup(io.BytesIO(stream.getvalue()))
    client.reset()
    with pytest.raises(NoCluster):
        client.allocate("Core")
    client.import_backup(tmp_path / "backup.jsonl")
    assert (client.jobs(), client.check(), client.prune("1d").jobs) == (jobs, [], 0)


def test_loading_reads_the_files_beside_slurms_configuration(cluster, client):
    slurm = FIXTURES / "slurm"
    assert client.load(slurm / "slurm.conf").counts["gpu"] > 0
    again = cluster.load(slurm / "slurm.conf", dry_run=True)
    assert not (again.added or again.removed or again.changed or again.edges_added)
    files = [slurm / "nodes.txt", slurm / "jobs.txt"]
    report = client.sync(files, timezone="UTC", dry_run=True)
    assert report.adopted == list(cluster.sync(files, timezone="UTC", dry_run=True).adopted) != []


@pytest.fixture
def drop_next_response(monkeypatch):
    """Return a function after which the next request is executed but its response is lost."""
    send = httpx.Client.send

    def send_and_drop_response(self, request, **options):
        monkeypatch.setattr(httpx.Client, "send", send)
        send(self, request, **options)
        raise httpx.ReadError("connection reset")

    return lambda: monkeypatch.setattr(httpx.Client, "send", send_and_drop_response)


def test_a_lost_response_allocates_once_and_extends_once(small, service, drop_next_response):
    with service.client(patience=30) as client:
        drop_next_response()
        job = client.allocate({"rspec": "Core", "duration": 1000})
        assert small.jobs() == [job]
        drop_next_response()
        with pytest.raises(Unavailable, match="may have been made"):
            client.extend(job, 500)
    assert small.job(job).end == pytest.approx(job.end + 500, abs=0.01)


def test_client_fails_over_to_the_next_replica(small, service):
    with open_listener("127.0.0.1", 0) as closed:
        stopped = f"http://127.0.0.1:{closed.getsockname()[1]}"
    job = small.allocate({"rspec": "Core", "duration": 1000})
    with Client([stopped, service.url], service.tokens["admin"]) as client:
        assert client.extend(job, 500).end > job.end
    with Client(stopped, "any", patience=0) as client, pytest.raises(Unavailable, match='"mine"'):
        client.allocate("Core", job_id="mine")


def test_the_home_token_is_sent_only_to_loopback(service, tmp_path, monkeypatch):
    monkeypatch.delenv("GRAPHMATCH_TOKEN", raising=False)
    monkeypatch.setenv("GRAPHMATCH_HOME", str(tmp_path))
    (tmp_path / "token").write_text(service.tokens["read"] + "\r\n")
    with Client(service.url) as client, pytest.raises(Denied, match="yours is read"):
        client.reset()
    with pytest.raises(InputError, match="needs a token"):
        Client("https://graphmatch.invalid")
