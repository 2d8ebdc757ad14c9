"""A task's CPU numbers and GPU variables are right for the program that reads them."""

import random
import shlex

import pytest

from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Hold, Job, Task
from graphmatch.readers import read_cluster
from graphmatch.writers.bindings import list_binding_warnings
from graphmatch.writers.cpu_lists import divide_cpus
from graphmatch.writers.formats import FORMATS

SITE = """
NodeName=n1 Sockets=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=800 Gres=gpu:2,shard:8
NodeName=n2 Sockets=1 CoresPerSocket=4 RealMemory=800 Gres=gpu:2,mps:200
NodeName=n3 Sockets=1 CoresPerSocket=4 RealMemory=800 Gres=gpu:1g.5gb:1
DefMemPerCPU=1
PartitionName=p Nodes=ALL Default=YES
"""


def parse_lines(text):
    return [dict(word.split("=", 1) for word in shlex.split(line)) for line in text.splitlines()]


def format_gpu_bindings(inventory):
    """Return the GPU variables of one task for each GPU of the only node of `inventory`."""
    [node] = (resource.path for resource in inventory.resources if resource.type == "node")
    gpus = [resource.path for resource in inventory.resources if resource.type == "gpu"]
    tasks = [Task(rank, rank, (node,), (), (gpu,)) for rank, gpu in enumerate(gpus)]
    job = Job("j", "allocated", 0, None, [Hold(node, "node")])
    return [
        line.split(" ", 3)[3] for line in FORMATS["bindings"](job, inventory, tasks).splitlines()
    ]


def read_machine(*cards):
    devices = "".join(
        f'<object type="PCIDev" pci_busid="0000:{bus}:00.0">'
        + "".join(f'<object type="OSDev" name="{name}">{model}</object>' for name in names.split())
        + "</object>"
        for bus, names in cards
        for model in [f'<info name="GPUModel" value="on bus {bus}"/>']
    )
    memory = '<object type="OSDev" name="dax0.0"><info name="Size" value="4194304KiB"/></object>'
    text = f'<topology><object type="Machine" cpuset="0x1">{devices}{memory}</object></topology>'
    return read_cluster("machine.xml", text=text)


def test_slurm_requests_get_their_threads_and_gpus(cluster):
    cluster.load("slurm.conf", text=SITE)

    def list_values(request, name):
        job = cluster.allocate(request)
        text = FORMATS["bindings"](job, cluster.inventory(job), cluster.tasks(job))
        cluster.release(job)
        return [variables.get(name) for variables in parse_lines(text)]

    assert list_values("-w n1 -c4", "CPUS") == ["0-1,4-5"]
    assert list_values("-w n1 -c4", "CORES") == ["0-1"]
    assert list_values("-w n2 -c2", "CORES") == [None]
    threads = "node/slot=2/core=3{unit:thread}"
    assert list_values(threads, "CPUS") == ["0-1,4", "2,5-6"]
    assert list_values("-N1 -w n1 -n2 --gres=shard:2", "CUDA_VISIBLE_DEVICES") == ["0", "0"]
    assert list_values("node/[gpu=2;slot=2/core]", "CUDA_VISIBLE_DEVICES") == ["0,1", "0,1"]
    assert list_values("-N1 -w n1 -n2 --gpus-per-task=1", "CUDA_VISIBLE_DEVICES") == ["0", "1"]
    assert list_values("-N1 -w n1 -n2 --gres=gpu:2", "CUDA_VISIBLE_DEVICES") == ["0", "1"]
    assert list_values("-N1 -w n1 -n2 -c3", "CPUS") == ["0-1,4", "2,5-6"]
    assert list_values("-N1 -w n1 -n3", "CPUS") == ["0", "4", "1,5"]
    assert list_values("-w n1", "CUDA_VISIBLE_DEVICES") == [""]
    assert list_values("--gres=mps:30", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") == ["30"]
    with pytest.raises(InputError, match="MIG instance"):
        list_values("--gres=gpu:1g.5gb:1", "CUDA_VISIBLE_DEVICES")
    job = cluster.allocate("-w n1")
    assert "CPU numbers of n1" in list_binding_warnings(cluster.inventory(), cluster.tasks(job))[0]


def test_tasks_that_share_cores_get_disjoint_threads_of_their_own_cores():
    rng = random.Random(1)
    for _ in range(300):
        core_size, task_size, task_count = (
            rng.choice([2, 4, 8]),
            rng.randint(1, 9),
            rng.randint(1, 9),
        )
        task_cores = [
            sorted({str(cpu // core_size) for cpu in range(first, first + task_size)}, key=int)
            for first in range(0, task_count * task_size, task_size)
        ]
        cpus = {str(core): range(core * core_size, (core + 1) * core_size) for core in range(50)}
        shares = divide_cpus(task_cores, cpus)
        assert sum(map(len, shares)) == len(set().union(*shares))
        for cores, share in zip(task_cores, shares, strict=True):
            assert len(share) >= task_size
            assert {str(cpu // core_size) for cpu in share} <= set(cores)
    assert divide_cpus([["a"]] * 3, {"a": [0, 4]}) == [[0, 4]] * 3


def test_each_vendors_runtime_gets_its_own_variable():
    inventory = read_machine(("01", "cuda0"), ("02", "rsmi0 opencl0d0"), ("03", "ze0"))
    assert format_gpu_bindings(inventory) == [
        "CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID ROCR_VISIBLE_DEVICES=''",
        "CUDA_VISIBLE_DEVICES='' ROCR_VISIBLE_DEVICES=0 HIP_VISIBLE_DEVICES=0",
        "CUDA_VISIBLE_DEVICES='' ROCR_VISIBLE_DEVICES='' ZE_AFFINITY_MASK=0",
    ]
    assert "storage" not in {resource.type for resource in inventory.resources}


@pytest.mark.parametrize(
    "cards", [(("3b", "cuda1"), ("af", "cuda0")), (("3b", "cuda1 nvml0"), ("af", "cuda0 nvml1"))]
)
def test_nvidia_cards_are_numbered_in_the_order_of_the_bus(cards):
    gpus = [r.properties for r in read_machine(*cards).resources if r.type == "gpu"]
    assert gpus == [{"device": 0, "model": "on bus 3b"}, {"device": 1, "model": "on bus af"}]


@pytest.mark.parametrize(
    ("gres", "gres_conf", "expected"),
    [
        ("gpu:mi250x:2", "", ["ROCR_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES=1"]),
        ("gpu:2", "AutoDetect=rsmi", ["ROCR_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES=1"]),
        (
            "gpu:2",
            "Name=gpu File=/dev/nvidia[0,2]",
            [f"CUDA_VISIBLE_DEVICES={n} CUDA_DEVICE_ORDER=PCI_BUS_ID" for n in (0, 2)],
        ),
    ],
)
def test_slurms_files_give_the_vendor_and_the_device(tmp_path, gres, gres_conf, expected):
    (tmp_path / "slurm.conf").write_text(f"NodeName=n1 Gres={gres}")
    (tmp_path / "gres.conf").write_text(gres_conf)
    assert format_gpu_bindings(read_cluster(tmp_path / "slurm.conf")) == expected


def test_a_gpu_that_cannot_be_identified_is_refused():
    def read_node(*properties):
        gpus = [{"type": "gpu", "properties": entry} for entry in properties]
        return read_cluster({"resources": [{"type": "node", "contains": gpus}]})

    instance = {"model": "3g.20gb", "device": "MIG-1234"}
    assert "DEVICES=MIG-1234 " in format_gpu_bindings(read_node(instance))[0]
    with pytest.raises(InputError, match="follows a MIG instance"):
        format_gpu_bindings(read_node(instance, {"model": "a100"}))
    with pytest.raises(InputError, match='the same "device"'):
        format_gpu_bindings(read_node({"model": "a", "device": 0}, {"model": "b", "device": 0}))


def test_rankfile_has_only_what_open_mpi_reads_whole():
    cores = {"type": "core", "count": 64}
    nodes = [{"type": "node", "name": "a"}, {"type": "node", "name": "b", "contains": [cores]}]
    inventory, job = read_cluster({"resources": nodes}), Job("j", "allocated", 0, None)
    tasks = [Task(0, 0, ("/a",), (), ()), Task(1, 1, ("/b",), (), ())]
    assert FORMATS["rankfile"](job, inventory, tasks) == "rank 0=a slot=S*\nrank 1=b slot=0-63\n"
    scattered = tuple(f"/b/core{index}" for index in range(0, 64, 2))
    with pytest.raises(InputError, match="63 characters"):
        FORMATS["rankfile"](job, inventory, [Task(0, 0, ("/b",), scattered, ())])
