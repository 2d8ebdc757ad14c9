"""The reference accepts valid matches and rejects invalid ones."""

from dataclasses import replace

import pytest

from graphmatch import Hold, Job, Slot
from graphmatch.jobspecs import read_request
from graphmatch.readers import read_cluster
from tests.reference import Reference

CLUSTER = """
resources:
  - {type: node, count: 2, contains: [{type: core, count: 2}]}
  - {type: node, status: down, contains: [{type: core, count: 2}]}
  - {type: power, name: pdu, size: 10, unit: W}
  - {type: power, name: feed, size: 8, unit: W}
links:
  - (node[0-2])-[uses]->(pdu)
  - (pdu)-[uses]->(feed)
"""
OTHER_JOB = Job("other", "allocated", 0, 100, [Hold("/node0/core0", "core")])
INVENTORY = read_cluster("cluster", text=CLUSTER)
REFERENCE = Reference(INVENTORY, [OTHER_JOB])
CORE, PDU = Hold("/node1/core0", "core"), Hold("/pdu", "power", 5, False)
FEED = PDU._replace(path="/feed")


@pytest.mark.parametrize(
    ("shape", "start", "reason"),
    [
        ("slot=3/core", 0, None),
        ("slot=2/core=2", 0, "busy"),
        ("slot=2/core=2", 100, None),
        ("node=3", 0, "down"),
        ("slot/core=3", 0, "impossible"),
        ("node/power=8", 0, None),
        ("node/power=9", 0, "impossible"),
    ],
)
def test_reasons(shape, start, reason):
    assert REFERENCE.find_refusal_reason(read_request(shape), start, now=0) == reason


@pytest.mark.parametrize(
    ("holds", "fault"),
    [
        ([CORE, PDU, FEED], None),
        ([CORE, PDU], "holds"),
        ([CORE, PDU, FEED, Hold("/node1/core1", "core")], "holds"),
        ([CORE._replace(exclusive=False), PDU, FEED], "holds"),
        ([CORE._replace(path="/node2/core0"), PDU, FEED], "down"),
        ([CORE._replace(path="/node0/core0"), PDU, FEED], "conflicts"),
    ],
)
def test_faults(holds, fault):
    request = read_request("slot/[core;power=5]")
    job = Job("job", "allocated", 0, None, holds, [Slot("default", [0], [holds[0].path, "/pdu"])])
    assert [fault in message for message in REFERENCE.find_faults(request, job)] == (
        [True] if fault else []
    )
    assert REFERENCE.find_faults(request, replace(job, slots=[]))


def build_node_job(node_names, end=None, **fields):
    """Return a job that owns `node_names`, with one task on each that is not a spare."""
    paths = [f"/{name}" for name in node_names]
    task_paths = [path for path in paths if path not in fields.get("spares", ())]
    slots = [Slot("default", [rank], [path]) for rank, path in enumerate(task_paths)]
    return Job("job", "allocated", 0, end, [Hold(path, "node") for path in paths], slots, **fields)


def test_a_spare_is_held_and_runs_no_task():
    request, reference = read_request({"rspec": "node", "spares": 1}), Reference(INVENTORY)
    assert REFERENCE.find_refusal_reason(request) == "busy"
    job = build_node_job(["node0", "node1"], spares=["/node1"])
    assert reference.find_faults(request, job) == []
    assert "holds" in reference.find_faults(request, build_node_job(["node0"]))[0]
    assert "spares" in reference.find_faults(request, replace(job, spares=()))[0]
    assert "slots" in reference.find_faults(request, replace(job, spares=["/node0"]))[0]


def test_work_gives_each_value_of_the_range_its_own_duration():
    request = read_request({"tasks": "1-2", "rspec": "node", "work": 100})
    reservation = replace(
        build_node_job(["node0", "node1"]), id="later", state="reserved", start=60
    )
    reference = Reference(INVENTORY, [reservation])
    assert reference.find_refusal_reason(request, 10) is None
    assert reference.find_refusal_reason(request, 11) == "busy"
    job = build_node_job(["node0", "node1"], end=50, ranges=[{"counts": [2]}])
    assert reference.find_faults(request, job) == []
    assert "its end" in reference.find_faults(request, replace(job, end=49))[0]
    small_job = build_node_job(["node0"], end=100, ranges=[{"counts": [1]}])
    assert reference.find_undersized_ranges(request, small_job) == ["slot became 1, but 2 fit"]


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        ("slot/[core;power=5]", None),
        ("slot/[core;power=6]", "impossible"),
        ("slot=2/core", "busy"),
        ("slot=3/core", "impossible"),
        ({"rspec": "core", "duration": 101}, "impossible"),
    ],
)
def test_a_nested_job_has_only_what_its_parent_holds(document, reason):
    parent = Job("parent", "allocated", 0, 100, [Hold("/node1", "node"), PDU, FEED])
    sibling = Job("sibling", "allocated", 0, 100, [CORE], parent="parent")
    reference = Reference(INVENTORY, [parent, sibling], parent)
    assert reference.find_refusal_reason(read_request(document)) == reason


PARTS = """
resources:
  - type: node
    contains:
      - {type: core, count: 2, properties: {threads: 2, numa: 0}}
      - {type: gpu, properties: {numa: 1}}
      - {type: memory, size: 3, unit: GB}
  - {type: node, contains: [{type: core, count: 3, properties: {numa: 0}}]}
"""


@pytest.mark.parametrize(
    ("shape", "fits"),
    [
        ("node=2/slot{task,total:5}/core", True),
        ("node=2/slot{task,total:6}/core", False),
        ("node=2/slot=2+:2{task,total:5}/core", False),
        ("node{total:1+}/slot{task,total:4}/core", True),
        ("slot=7/core{unit:thread}", True),
        ("slot=8/core{unit:thread}", False),
        ("slot=2/[core{unit:thread};memory=1{unit:GB,per:thread}]", True),
        ("slot=3/[core{unit:thread};memory=1{unit:GB,per:thread}]", False),
        ("(a:Core),(b:Gpu) where a.numa != b.numa", True),
        ("(a:Core),(b:Gpu) where a.numa = b.numa", False),
    ],
)
def test_totals_threads_and_comparisons(shape, fits):
    reference = Reference(read_cluster("cluster", text=PARTS))
    assert reference.find_refusal_reason(read_request(shape)) == (None if fits else "impossible")
