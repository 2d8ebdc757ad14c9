import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Hold, Job, Slot, Task
from graphmatch.readers import read_cluster, read_r_holds
from graphmatch.writers.formats import FORMATS
from graphmatch.writers.taskmap import encode_task_map

CLUSTER = read_cluster(
    "cluster",
    text="""
    resources:
    - type: node
      names: n[1-2]
      properties: {fast: true, +local: true, arch: arm}
      contains:
      - {type: core, count: 2}
      - {type: socket, status: down, contains: [{type: core}]}
      - {type: core}
      - {type: gpu, count: 2}
    - type: node
      name: smt
      contains:
      - {type: core, properties: {cpus: [0, 2]}}
      - {type: core, properties: {cpus: [1, 3]}}
      - {type: gpu, properties: {device: 5}}
      - {type: memory, size: 64, unit: GB}
    - {type: license, size: 3}""",
)
PARTS = [Hold("/smt/core1", "core"), Hold("/smt/gpu0", "gpu")]
JOB = Job(
    "j1",
    "allocated",
    10,
    70,
    [*PARTS, Hold("/smt/memory0", "memory", 8, False), Hold("/n2", "node"), Hold("/n1", "node")],
    [Slot("default", [rank], []) for rank in range(3)],
)
TASKS = [
    Task(0, 0, ("/n1", "/n2"), ("/n1/core0", "/n1/core1", "/n2/core3"), ("/n1/gpu1", "/n1/gpu0")),
    Task(1, 1, ("/n1",), ("/n1/core3",), ()),
    Task(2, 2, ("/smt",), ("/smt/core1",), ("/smt/gpu0",)),
]


def format_job(name, job=JOB, inventory=CLUSTER, tasks=TASKS):
    return FORMATS[name](job, inventory, tasks)


def test_r_omits_parts_that_are_down():
    assert json.loads(format_job("r")) == {
        "version": 1,
        "execution": {
            "R_lite": [
                {"rank": "0-1", "children": {"core": "0-1,3", "gpu": "0-1"}},
                {"rank": "2", "children": {"core": "1", "gpu": "0"}},
            ],
            "nodelist": ["n[1-2],smt"],
            "starttime": 10,
            "expiration": 70,
            "nslots": 3,
            "properties": {"fast": "0-1"},
        },
    }


def test_a_hold_stays_in_r_when_it_goes_down():
    job = Job("j", "allocated", 0, None, [Hold("/n1/socket0/core2", "core")])
    assert json.loads(format_job("r", job))["execution"]["R_lite"][0]["children"] == {"core": "2"}


def test_r_can_be_adopted():
    job = Job("j", "allocated", 5, None, PARTS)
    assert read_r_holds(json.loads(format_job("r", job)), CLUSTER) == (PARTS, 5, None)


def test_a_jobs_jgf_has_its_share_of_a_pool():
    sizes = {r.path: r.size for r in read_cluster("jgf", text=format_job("jgf")).resources}
    assert sizes["/smt/memory0"] == 8
    assert {"/n1/core3", "/smt/core1"} <= sizes.keys()
    assert not {"/n1/socket0", "/smt/core0", "/license0"} & sizes.keys()


def test_debits_at_different_times_do_not_add_up():
    spans = [(1, None), (2, (0, 5)), (1, (5, None))]
    holds = [Hold("/license0", "license", amount, False, during) for amount, during in spans]
    graph = json.loads(format_job("jgf", Job("j", "allocated", 0, None, holds)))["graph"]
    assert graph["nodes"][0]["metadata"]["size"] == 3


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("hostlist", ["n[1-2],smt"]),
        ("hostfile", ["n1 slots=2", "smt slots=1"]),
        ("machinefile", ["n1", "n1", "smt"]),
        ("rankfile", ["rank 0=n1 slot=0-1", "rank 1=n1 slot=3", "rank 2=smt slot=1"]),
        ("taskmap", ["[[0,1,2,1],[2,1,1,1]]"]),
        (
            "bindings",
            [
                "RANK=0 HOST=n1 CPUS=0-1 CUDA_VISIBLE_DEVICES=0,1 CUDA_DEVICE_ORDER=PCI_BUS_ID",
                "RANK=1 HOST=n1 CPUS=3 CUDA_VISIBLE_DEVICES=''",
                "RANK=2 HOST=smt CPUS=1,3 CUDA_VISIBLE_DEVICES=5 CUDA_DEVICE_ORDER=PCI_BUS_ID",
            ],
        ),
    ],
)
def test_launcher_formats(name, lines):
    assert format_job(name) == "".join(f"{line}\n" for line in lines)


def test_a_job_without_tasks_has_a_slot_for_each_core():
    assert format_job("hostfile", tasks=[]) == "n1 slots=3\nn2 slots=3\nsmt slots=1\n"


@pytest.mark.parametrize("name", ["a b", "$(id)", "a,b", "a[1-9]", "-oProxy", "a#", "it's"])
def test_special_characters_in_a_node_name_are_quoted_or_rejected(name):
    node = {"id": "0", "metadata": {"type": "node", "name": name}}
    inventory = read_cluster({"graph": {"nodes": [node]}})
    job = Job("j", "allocated", 0, None, [Hold(f"/{name}", "node")])
    tasks = [Task(0, 0, (f"/{name}",), (), ())]
    assert shlex.split(format_job("bindings", job, inventory, tasks))[1] == f"HOST={name}"
    for format_name in ("r", "hostlist", "hostfile", "machinefile", "rankfile"):
        with pytest.raises(InputError, match="host name"):
            format_job(format_name, job, inventory, tasks)


@pytest.mark.parametrize(
    ("nodes", "blocks"),
    [
        ("", []),
        ("001122", [[0, 3, 2, 1]]),
        ("012012", [[0, 3, 1, 2]]),
        ("0120122", [[0, 3, 1, 1], [0, 2, 1, 1], [2, 1, 2, 1]]),
        ("10", [[1, 1, 1, 1], [0, 1, 1, 1]]),
    ],
)
def test_task_maps_are_compact(nodes, blocks):
    assert encode_task_map(list(map(int, nodes))) == blocks


@given(st.lists(st.integers(0, 3)))
def test_a_task_map_decodes_to_the_node_of_each_rank(nodes):
    assert nodes == [
        node
        for first, count, task_count, repeats in encode_task_map(nodes)
        for _ in range(repeats)
        for node in range(first, first + count)
        for _ in range(task_count)
    ]
