"""The broker module in real Flux instances. Its name keeps it out of the default suite."""

import os
import re
import signal
import sys
from urllib.parse import urlsplit

from graphmatch.flux.loader import MODULE_PATH
from tests.conftest import CLUSTERS
from tests.service.harness import run_service, wait_until
from tests.service.test_server import run_tcp_proxy


def list_live_names(cluster):
    return {job.id.rpartition("-")[2] for job in cluster.jobs("allocated")}


def test_it_takes_over_running_jobs_and_backfills(start_flux, cluster):
    flux = start_flux()
    first = flux.submit("--wait-event=start -n3 -t 1h")
    assert flux.load_scheduler() == "Loaded sched-graphmatch in place of sched-simple."
    large, long, short = (flux.submit(options) for options in ("-n4", "-t 2h", "-t 5m"))
    flux.wait_for_event(short, "start")
    assert list_live_names(cluster) == {first, short}
    assert flux.get_field(short, "annotations.sched.backfill") == large
    flux.wait_for_reason(long, "insufficient resources")
    flux.run(f"flux update {first} duration=3h && flux cancel {short}")
    flux.wait_for_event(long, "start")
    estimate = float(flux.get_field(large, "annotations.sched.t_estimate"))
    assert abs(estimate - float(flux.get_field(first, "expiration"))) < 5
    flux.load_scheduler("--backfill fcfs")
    flux.run(f"flux cancel {long}")
    flux.wait_for_reason(large, "insufficient resources")
    assert abs(float(flux.get_field(large, "annotations.sched.t_estimate")) - estimate) < 5
    flux.run(f"flux cancel {first}")
    flux.wait_for_event(large, "start")


def test_queues_drain_and_feasibility(start_flux):
    flux = start_flux(
        config='[ingest.validator]\nplugins = ["jobspec", "feasibility"]\n'
        '[queues.a]\nrequires = ["a"]\n[queues.b]\nrequires = ["b"]\n'
        '[policy.jobspec.defaults.system]\nqueue = "a"\n',
        properties={"a": "0", "b": "1"},
    )
    flux.load_scheduler("--backfill fcfs")
    flux.run("flux queue start --all")
    wait_until(lambda: flux.get_stats()["status"] == "ready")
    assert "unsatisfiable request: Wanted 3 cores" in flux.run("flux submit -n3 true", status=1)
    flux.submit("--wait-event=start -n2")
    flux.wait_for_reason(flux.submit("-n1"), "insufficient resources")
    assert flux.run("flux run -q b --setattr=policy=mine flux getattr rank") == "1"
    flux.run("flux resource drain 1")
    job_id = flux.submit("-q b")
    flux.wait_for_reason(job_id, "down or drained")
    flux.run("flux resource undrain 1")
    flux.wait_for_event(job_id, "start")


def test_the_sites_graph_serves_jobs_across_a_reload(start_flux, cluster):
    flux = start_flux(hosts="node[3-4]", cores="0-15", gpus="0-1")
    assert "does not fit" in flux.load_scheduler(f"--cluster {CLUSTERS}/site.yaml", status=2)
    assert "sched-simple" in flux.run("flux module list")
    flux.load_scheduler(f"--cluster {CLUSTERS}/small.yaml")
    shape = "[slot/[core;memory=10];license=6]"
    first, second = (flux.submit(f"--resources-shape='{shape}'") for _ in range(2))
    flux.wait_for_event(first, "start")
    flux.load_scheduler()
    flux.wait_for_reason(second, "insufficient resources")
    query = (
        "MATCH (j:Job)-[h:HOLDS]->(:License) RETURN j.id ENDS WITH $id AS is_first, h.amount AS n"
    )
    assert list(cluster.query(query, {"id": first})) == [{"is_first": True, "n": 6}]
    flux.run(f"flux cancel {first}")
    flux.wait_for_event(second, "start")


def test_a_database_outage_only_delays_jobs(start_flux, cluster, server):
    flux = start_flux(config='[ingest.validator]\nplugins = ["jobspec", "feasibility"]\n')
    target = urlsplit(server.uri).hostname, urlsplit(server.uri).port
    with run_tcp_proxy(target) as port:
        flux.load_scheduler(NEO4J_URI=f"bolt://127.0.0.1:{port}", NEO4J_PASSWORD=server.password)
        ending, staying = (flux.submit("--wait-event=start -n2 -t 1h") for _ in range(2))
    waiting, cancelled = flux.submit("-n2"), flux.submit("-n1")
    flux.run(f"flux cancel {ending} {cancelled} && flux update {staying} duration=2h")
    flux.wait_for_event(ending, "clean")
    flux.wait_for_reason(waiting, "graphmatch: ")
    with run_tcp_proxy(target, port):
        flux.wait_for_event(waiting, "start")
        assert list_live_names(cluster) == {staying, waiting}
        assert round(max((job.end or 0) - job.start for job in cluster.jobs("allocated"))) == 7200
        flux.run("flux cancel --all && flux queue drain")
        wait_until(lambda: not list_live_names(cluster))


def test_it_works_through_the_service(start_flux, cluster, tmp_path):
    flux = start_flux()
    with run_service(cluster, tmp_path) as service:
        flux.load_scheduler(f"--url {service.url}", GRAPHMATCH_TOKEN=service.tokens["admin"])
        assert flux.run("flux run -N2 --tasks-per-node=3 echo x").split() == ["x"] * 6
        wait_until(lambda: not list_live_names(cluster))
    flux.wait_for_reason(flux.submit("-n1"), "Cannot reach the service")


def test_a_frozen_or_dead_worker_loses_nothing(start_flux, cluster):
    flux = start_flux(config='[ingest.validator]\nplugins = ["jobspec", "feasibility"]\n')
    flux.load_scheduler()
    ending, staying = (flux.submit("--wait-event=start -n2") for _ in range(2))
    worker_pid = flux.get_stats()["worker_pid"]
    os.kill(worker_pid, signal.SIGSTOP)
    waiting = flux.submit("-n2")
    flux.run(f"flux cancel {ending}")
    flux.wait_for_event(ending, "clean")
    os.kill(worker_pid, signal.SIGKILL)
    flux.wait_for_event(waiting, "start")
    assert list_live_names(cluster) == {staying, waiting}


def test_the_manuals_configuration_loads_it_at_startup(start_flux, tmp_path):
    manual = (MODULE_PATH.parents[2] / "docs" / "flux.md").read_text()
    text, config = re.findall(r"```toml\n(\[+modules.*?)```", manual, re.DOTALL)
    text = re.sub(r"/opt/\S*broker_module.py", str(MODULE_PATH), text)
    (tmp_path / "modprobe.d").mkdir()
    (tmp_path / "modprobe.d" / "graphmatch.toml").write_text(
        text.replace("/opt/graphmatch/bin/python", sys.executable)
    )
    flux = start_flux(config=config, FLUX_MODPROBE_PATH_APPEND=str(tmp_path))
    nested_modules = flux.run("flux alloc -n1 flux module list")
    assert ("sched-simple" in nested_modules, flux.get_stats()["status"]) == (True, "ready")
