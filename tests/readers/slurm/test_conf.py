import random
import re
from collections import Counter

import pytest

from graphmatch.model.errors import InputError
from graphmatch.readers import read_cluster, slurm


def filter_by_type(inventory, resource_type):
    return [resource for resource in inventory.resources if resource.type == resource_type]


def list_members(inventory, path):
    return [edge.target.rpartition("/")[2] for edge in inventory.edges if edge.source == path]


def test_example_site(slurm_inventory):
    counts = Counter(resource.type for resource in slurm_inventory.resources)
    assert [counts[resource_type] for resource_type in ("node", "core", "gpu", "shard")] == [
        6,
        48,
        8,
        8,
    ]
    by_path = {resource.path: resource for resource in slurm_inventory.resources}
    assert by_path["/slurm/cpu01/memory0"][3:5] == (62000, "MiB")
    assert by_path["/slurm/cpu01"].properties == {
        **{"epyc": True, "ib": True, "socket_count": 2, "cores_per_socket": 4},
        **{"threads_per_core": 2, "cpu_count": 16, "usable_memory": 62000},
        **{"memory_per_cpu": 3875, "memory_per_core": 7750},
    }
    assert by_path["/slurm/cpu01/socket1/core7"].properties == {"threads": 2}
    assert by_path["/slurm/gpu02/socket1/gpu2"].properties == {"model": "a100"}
    assert by_path["/slurm/gpu02/socket1/gpu2/shard2"].size == 4
    assert by_path["/slurm/licenses/solver"].size == 1
    assert by_path["/slurm/partitions/batch"].properties == {
        "default": True,
        "exclusive": False,
        "default_memory_per_cpu": 1000,
        "default_time": 1800,
        "max_time": 86400,
        "max_socket_cpus": 8,
        "first_node_memory": 62000,
    }
    assert by_path["/slurm/partitions/whole"].properties["exclusive"] is True
    assert list_members(slurm_inventory, "/slurm/switches/spine") == ["leaf0", "leaf1"]
    assert not slurm_inventory.warnings


@pytest.mark.parametrize(
    ("keys", "sockets", "cores", "threads"),
    [
        ("", 1, 1, 1),
        ("CPUs=4", 4, 4, 1),
        ("Procs=12 CoresPerSocket=6", 2, 12, 1),
        ("CPUs=16 Procs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", 2, 8, 2),
        ("CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", 2, 8, None),
        ("Boards=2 SocketsPerBoard=3 CoresPerSocket=2", 6, 12, 1),
    ],
)
def test_geometry(load_slurm_conf, keys, sockets, cores, threads):
    inventory = load_slurm_conf(f"NodeName=n1 {keys}")
    assert len(filter_by_type(inventory, "socket")) == sockets
    assert [core.properties.get("threads") for core in filter_by_type(inventory, "core")] == [
        threads
    ] * cores


@pytest.mark.parametrize(
    ("keys", "drained"),
    [
        ("CoreSpecCount=3", [3, 6, 7]),
        ("CoreSpecCount=3\nSchedulerParameters=spec_cores_first", [0, 1, 4]),
        ("CpuSpecList=0-2,15", [0, 1, 7]),
    ],
)
def test_specialized_cores_are_drained(load_slurm_conf, keys, drained):
    inventory = load_slurm_conf(f"NodeName=n1 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 {keys}")
    assert [
        index for index, core in enumerate(filter_by_type(inventory, "core")) if core.status != "up"
    ] == drained


def test_gres(load_slurm_conf):
    inventory = load_slurm_conf(
        "NodeName=n1 Sockets=2 CoresPerSocket=2 Gres=gpu:big:1,gpu:small:2,mps:300,nic:2k,"
        "disk:ssd:no_consume:4",
        gres_conf="Name=gpu Type=small File=/dev/nvidia[9,11] Cores=2-3\n"
        "Name=gpu Type=big File=/dev/nvidia10 Cores=0-3\n"
        "Name=gpu Type=big File=/dev/nvidia12\n"
        "Name=mps Count=200 File=/dev/nvidia10\nName=mps Count=100 File=/dev/nvidia11",
    )
    assert [(gpu.path, gpu.properties["model"]) for gpu in filter_by_type(inventory, "gpu")] == [
        ("/slurm/n1/socket1/gpu0", "small"),
        ("/slurm/n1/gpu1", "big"),
        ("/slurm/n1/socket1/gpu2", "small"),
    ]
    assert [(pool.name, pool.size) for pool in filter_by_type(inventory, "mps")] == [
        ("mps1", 200),
        ("mps2", 100),
    ]
    assert filter_by_type(inventory, "nic")[0].size == 2048
    assert (
        filter_by_type(inventory, "node")[0].properties.items()
        >= {
            "disk": 4,
            "disk_ssd": 4,
            "threads_per_core": 1,
        }.items()
    )


def test_defaults_includes_node_sets_and_states(load_slurm_conf):
    inventory = load_slurm_conf(
        "ClusterName=x\nPartitionName=n1 Nodes=quick,n3 State=DOWN\nNodeSet=quick Feature=fast\n"
        "NodeName=DEFAULT Gres=gpu:1 Feature=fast\nInclude /etc/slurm/%c.conf\n"
        'DownNodes=n2 State=DRAIN Reason="no #2"\nDownNodes=n3',
        x_conf='NodeName=n[1-2]\nNodeName=n[3-4] Gres="" Features=fastio',
    )
    assert [node.status for node in filter_by_type(inventory, "node")] == [
        "up",
        "drained",
        "down",
        "up",
    ]
    assert len(filter_by_type(inventory, "gpu")) == 2
    assert list_members(inventory, "/slurm/partitions/n1") == ["n1", "n2", "n3"]
    assert filter_by_type(inventory, "partition")[0].status == "down"


def test_default_topology_of_topology_yaml_takes_precedence(load_slurm_conf):
    inventory = load_slurm_conf(
        "NodeName=n[1-4]",
        topology_conf="SwitchName=old Nodes=n1",
        topology_yaml="""
- {topology: other, tree: {switches: [{switch: spare, nodes: n1}]}}
- topology: main
  cluster_default: true
  tree:
    switches:
      - {switch: top, children: s1}
      - switch: s1
        nodes: n[1-5]
- {topology: racks, block: {block_sizes: [2], blocks: [{block: b1, nodes: "n[3-4]"}]}}
""",
    )
    assert [switch.name for switch in filter_by_type(inventory, "switch")] == ["top", "s1"]
    assert list_members(inventory, "/slurm/switches/s1") == ["n1", "n2", "n3", "n4"]
    assert list_members(inventory, "/slurm/blocks/b1") == ["n3", "n4"]
    assert ["not loaded" in inventory.warnings[0], "exist: n5" in inventory.warnings[1]] == [
        True,
        True,
    ]


def test_unknown_and_inconsistent_settings_are_warnings(load_slurm_conf):
    inventory = load_slurm_conf("NodeName=n1 RealMemroy=9 Sockets=1 CPUs=4 Features=rank")
    for warning, expected_message in zip(
        inventory.warnings, ('"RealMemory"', "4 CPUs", '"rank"'), strict=True
    ):
        assert expected_message in warning


@pytest.mark.parametrize(
    ("files", "position", "expected_message"),
    [
        ({"conf": "NodeName=a\nNodeName=a"}, "slurm.conf:2", "already defined"),
        ({"conf": "NodeName=DEFAULT Sockets=x\nNodeName=a"}, "slurm.conf:1", "whole number"),
        ({"conf": "NodeName=a \\\n  Gres=gpu:1:2:3"}, "slurm.conf:2:3", "name:type:count"),
        ({"conf": "NodeName=a\n  RealMemory=4"}, "slurm.conf:2", "backslash"),
        ({"conf": "NodeName=a\nNodeNme=b CPUs=2"}, "slurm.conf:2", '"NodeName"'),
        ({"conf": 'NodeName=a Reason="open'}, "slurm.conf:1:12", "two quotes"),
        ({"conf": "NodeName=a[1-"}, "slurm.conf:1", "brackets"),
        ({"conf": "NodeName=a[1-999] CPUs=60000"}, "slurm.conf:1", "the limit"),
        ({"conf": "NodeName=a\nPartitionName=p Nodes=b"}, "slurm.conf:2", "unknown node"),
        ({"conf": "NodeName=a\nPartitionName=p MaxTime=soon"}, "slurm.conf:2", "duration"),
        ({"conf": "NodeName=a\nInclude slurm.conf"}, "slurm.conf:2", "include each other"),
        ({"conf": "NodeName=a\nInclude gone.conf"}, "slurm.conf:2", "cannot find"),
        ({"conf": "NodeName=a Name=gpu"}, "slurm.conf:1", "Load the slurm.conf"),
        ({"conf": 'NodeName="a CPUs=2"'}, "slurm.conf:1", "cannot be the name"),
        ({"gres_conf": "\nName=gpu Cores=x"}, "gres.conf:2", "not a number"),
        ({"topology_conf": "SwitchName=s Switches=s"}, "topology.conf:1", "below itself"),
        ({"topology_conf": "SwitchName=s Switches=t"}, "topology.conf:1", "unknown switch"),
        ({"topology_yaml": "- tree:\n    switches: [{nodes: a}]"}, "topology.yaml:2", "its name"),
    ],
)
def test_errors_report_their_line(load_slurm_conf, files, position, expected_message):
    with pytest.raises(InputError, match=f"{position}:.*{expected_message}"):
        load_slurm_conf(**{"conf": "NodeName=a Gres=gpu:1"} | files)


def test_without_a_path_no_file_is_read(tmp_path):
    (tmp_path / "more.conf").write_text("NodeName=b")
    with pytest.raises(InputError, match="loaded from a file"):
        slurm.read_inventory(f"NodeName=a\nInclude {tmp_path}/more.conf", None)


def test_other_formats_are_not_recognised():
    assert not slurm.is_slurm_text("# NodeName=a CPUTot=4\nresources:\n  - type: node")


@pytest.mark.parametrize("seed", range(10))
def test_formatting_does_not_change_the_inventory(
    load_slurm_conf, slurm_texts, slurm_inventory, seed
):
    choose = random.Random(seed).choice

    def apply_random_formatting(text):
        text = re.sub(r"(?m)^#.*\n|\\\n", "", text)
        text = re.sub(r"(\w+)=", lambda key: choose([str.upper, str.lower])(key[0]), text)
        text = re.sub(" +", lambda _: choose([" ", "\t", " \\\n  ", " \\ # more\n"]), text)
        text = re.sub("=", lambda _: choose(["=", " = "]), text)
        return "\ufeff" + re.sub("\n", lambda _: choose(["\r\n", " # note\r\n"]), text)

    texts = [
        apply_random_formatting(slurm_texts[f"{name}.conf"])
        for name in ("slurm", "gres", "topology")
    ]
    assert load_slurm_conf(texts[0], gres_conf=texts[1], topology_conf=texts[2]) == slurm_inventory


def test_corrupted_files_load_or_report_a_position(slurm_texts):
    rng = random.Random(1)
    error_count = 0
    for _ in range(400):
        text = slurm_texts[rng.choice(["slurm.conf", "nodes.txt"])]
        index = rng.randrange(len(text))
        inserted_text = rng.choice(["", "0", "=", "[", '"', ":", ",", "\n", "-", "/", "²", "("])
        try:
            read_cluster(
                "site", text=text[:index] + inserted_text + text[index + rng.randrange(4) :]
            )
        except InputError as error:
            assert error.position is not None
            error_count += 1
    assert 0 < error_count < 400


def test_identical_nodes_share_property_mappings():
    inventory = slurm.read_inventory("NodeName=n[1-50] CPUs=4 Features=a Gres=gpu:x:2", None)
    for resource_type in ("node", "core", "gpu"):
        assert (
            len({id(resource.properties) for resource in filter_by_type(inventory, resource_type)})
            == 1
        )
