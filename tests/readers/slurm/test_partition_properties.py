"""The defaults and limits of partitions, and the node properties that requests depend on."""

import pytest

from graphmatch.model.errors import InputError

NODES = "NodeName=n[1-2] Sockets=2 CoresPerSocket=4 RealMemory=8000\n"


def get_resource(inventory, name):
    return next(resource for resource in inventory.resources if resource.name == name)


@pytest.mark.parametrize(
    ("cluster_line", "partition_keys", "expected"),
    [
        ("", "", {"default_all_memory": True, "untracked_memory": None, "max_time": None}),
        ("DefMemPerCPU=100", "", {"default_all_memory": None, "default_memory_per_cpu": 100}),
        (
            "DefMemPerCPU=100",
            "DefMemPerNode=500",
            {"default_memory_per_cpu": None, "default_memory_per_node": 500},
        ),
        ("DefMemPerCPU=100", "DefMemPerNode=UNLIMITED", {"default_memory_per_cpu": 100}),
        (
            "SelectTypeParameters=CR_Core,CR_ONE_TASK_PER_CORE",
            "",
            {"untracked_memory": True, "default_all_memory": None, "one_task_per_core": True},
        ),
        ("SelectTypeParameters=CR_CPU_Memory", "", {"memory_by_used_cpus": True}),
        ("SelectTypeParameters=CR_LLN", "", {"least_loaded": True, "untracked_memory": None}),
        ("MaxMemPerCPU=700", "", {"max_memory_per_cpu": 700}),
        ("", "MaxTime=00:60:00", {"max_time": 3600, "default_time": 3600}),
        ("", "MaxTime=1-25:61 DefaultTime=NONE", {"default_time": 50 * 3600 + 60}),
        (
            "",
            "MinNodes=2 MaxNodes=UNLIMITED MaxCPUsPerNode=6",
            {"min_nodes": 2, "max_nodes": None, "max_cpus_per_node": 6},
        ),
        ("", "JobDefaults=DefCpuPerGPU=2,DefMemPerGPU=9", {"default_memory_per_gpu": 9}),
        ("", "ExclusiveUser=YES", {"exclusive_user": True, "exclusive": False}),
        ("EnforcePartLimits=ANY", "", {"enforces_limits": True, "enforces_limits_in_lists": None}),
    ],
)
def test_partition_properties(load_slurm_conf, cluster_line, partition_keys, expected):
    conf = f"{cluster_line}\n{NODES}PartitionName=p Nodes=ALL {partition_keys}"
    properties = get_resource(load_slurm_conf(conf), "p").properties
    assert {name: properties.get(name) for name in expected} == expected


def test_weight_is_a_property_unless_it_is_the_default(load_slurm_conf):
    inventory = load_slurm_conf("NodeName=a Weight=0\nNodeName=b Weight=1\nNodeName=c Weight=70")
    weights = [get_resource(inventory, name).properties.get("weight") for name in "abc"]
    assert weights == [0, None, 70]


def test_each_range_of_a_hostlist_has_its_own_padding(load_slurm_conf):
    inventory = load_slurm_conf("NodeName=n[001-002,10]")
    names = [resource.name for resource in inventory.resources if resource.type == "node"]
    assert names == ["n001", "n002", "n10"]


def test_feature_function_selects_nodes(load_slurm_conf):
    nodes = "NodeName=a Features=x\nNodeName=b Features=y\nNodeName=c Features=x,y\n"
    inventory = load_slurm_conf(nodes + "PartitionName=p Nodes=feature{y}")
    assert [edge.target for edge in inventory.edges] == ["/slurm/b", "/slurm/c"]
    with pytest.raises(InputError, match=r'4:17: no node has the feature "z"'):
        load_slurm_conf(nodes + "PartitionName=p Nodes=feature{z}")


def test_licence_count_may_follow_an_equals_sign(load_slurm_conf):
    inventory = load_slurm_conf(f"Licenses=foo=4,bar:2\n{NODES}")
    assert [get_resource(inventory, name).size for name in ("foo", "bar")] == [4, 2]


def test_socket_allocation_gives_a_warning(load_slurm_conf):
    (warning,) = load_slurm_conf(f"SelectTypeParameters=CR_Socket_Memory\n{NODES}").warnings
    assert "CR_Socket is read as CR_Core" in warning


def test_unknown_enforcement_is_an_error(load_slurm_conf):
    with pytest.raises(InputError, match='1:1: EnforcePartLimits must be ALL, ANY or NO, not "AL"'):
        load_slurm_conf(f"EnforcePartLimits=AL\n{NODES}PartitionName=p Nodes=ALL")


def test_nodes_are_ranked_by_name(load_slurm_conf):
    inventory = load_slurm_conf("NodeName=b10\nNodeName=b9\nNodeName=a")
    assert [get_resource(inventory, name).rank for name in ("a", "b9", "b10")] == [0, 1, 2]
