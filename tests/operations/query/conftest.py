import pytest

from tests.conftest import CLUSTERS

PHASED = """
rspec: {type: Storage, name: storage0, count: 1TB, phase: {offset: 2h}}
job-resources:
  - {type: Node, name: gpu06, phase: {length: 15m}}
  - {type: Bandwidth, name: lustre, count: 50, phase: {offset: 2h}}
duration: 3h
"""


@pytest.fixture(scope="module")
def busy_site(_connection):
    """The site cluster with sample jobs at simulated time 3600. Tests must not modify it."""
    cluster = _connection
    cluster.reset()
    cluster.load(CLUSTERS / "site.yaml")

    def adopt_job(job_id, owner, holds, start=0, end=None):
        cluster.adopt(job_id, holds, start, end, now=0, owner=owner)

    def build_debit(path, amount):
        return {"path": path, "amount": amount}

    cpu03, gpu01, gpu02 = "/site/rack0/cpu03", "/site/rack3/gpu01", "/site/rack3/gpu02"
    adopt_job("outer", "ann", ["cpu01", build_debit("matlab", 3)], end=7200)
    adopt_job("late", "bob", ["cpu02"], end=1800)
    shared = {"path": cpu03, "exclusive": False}
    adopt_job("small", "bob", [shared, f"{cpu03}/socket0/core[0-1]", build_debit("matlab", 2)])
    adopt_job("tiny", "cy", [f"{cpu03}/socket1/core16"], end=36000)
    adopt_job("rack", "cy", ["rack2"])
    cores = [f"{gpu01}/socket0/core[0-15]", f"{gpu01}/socket1/core[16-31]"]
    power = [build_debit("pdu3", 8000), build_debit("feed", 8000)]
    adopt_job("gpus", "ann", [*cores, f"{gpu01}/socket0/gpu0", f"{gpu02}/socket0", *power])
    adopt_job("done", "dee", ["cpu04"], end=7200)
    adopt_job("next", "dee", ["gpu05"], 10000, 20000)
    adopt_job("cancelled", "dee", ["cpu05"], 100, 20000)
    cluster.allocate(PHASED, job_id="phased", owner="eve", now=0)
    cluster.release_many(["done", "cancelled"], now=900)
    inner = "{rspec: [Core, {type: License, name: matlab}]}"
    cluster.allocate(inner, job_id="inner", owner="ann", within="outer", now=3600)
    cluster.maintain("gpu12", end=5000, job_id="repair", now=3600)
    cluster.maintain("cpu[01-02],big01", 6000, 9000, job_id="rewire", now=3600)
    cluster.set_status(["gpu11", "ansys", "/site/rack3/gpu03/socket0/gpu0"], "down")
    cluster.set_status("storage2", "drained")
    return cluster
