"""End-to-end allocation of requests that are written as Slurm options."""

from collections import Counter
from itertools import product

import pytest

from graphmatch import InputError, NoMatch
from graphmatch.config import DATA_DIRECTORY

CONF = """
Licenses=matlab:3
NodeName=DEFAULT Sockets=2 CoresPerSocket=4 RealMemory=64000
NodeName=g[0-8] Features=a100 Gres=gpu:a100:4
NodeName=v[0-3] Features=v100 Gres=gpu:v100:4
PartitionName=all Nodes=ALL Default=YES
"""
TOPOLOGY = """
SwitchName=s0 Nodes=g[0-2],v[0-1]
SwitchName=s1 Nodes=g[3-6]
SwitchName=s2 Nodes=g[7-8],v[2-3]
SwitchName=top Switches=s[0-2]
"""
COMMON_OPTIONS = (
    "-N4 -n16 -c2 --gpus-per-task 1 --mem 32G -t 1h -C a100 -L matlab:2 --exclusive --switches 1"
)


def sum_amounts(job):
    """Return the amounts that `job` holds, by node or license name and then by type."""
    totals = {}
    for path, resource_type, amount, *_ in job.holds:
        name = path.split("/")[3 if resource_type == "license" else 2]
        totals.setdefault(name, Counter())[resource_type] += amount
    return totals


@pytest.fixture
def switched_cluster(cluster, load_slurm_conf):
    cluster.load(load_slurm_conf(CONF, topology_conf=TOPOLOGY))
    return cluster


def test_common_options_combined(switched_cluster):
    job = switched_cluster.allocate(COMMON_OPTIONS, now=0)
    owned = {
        hold.path: hold.amount for hold in job.holds if hold.exclusive or hold.type == "license"
    }
    assert owned == {f"/slurm/g{n}": 1 for n in range(3, 7)} | {"/slurm/licenses/matlab": 2}
    tasks = switched_cluster.tasks(job)
    assert (job.end, len(tasks)) == (3600, 16)
    assert {(len(task.cores), len(task.gpus)) for task in tasks} == {(2, 1)}
    assert len({gpu for task in tasks for gpu in task.gpus}) == 16
    with pytest.raises(NoMatch) as error:
        switched_cluster.allocate(COMMON_OPTIONS.replace("matlab:2", "matlab"), now=0)
    assert error.value.reason == "busy"
    assert switched_cluster.reserve(COMMON_OPTIONS, now=0).start == 3600
    assert switched_cluster.check() == []


@pytest.mark.parametrize(
    ("request_", "expected", "tasks", "end"),
    [
        ("-n2 -c3", {"cpu01": {"core": 3, "memory": 6000}}, 2, 1800),
        (
            "-N3 -n16 --mem 1G -t 5",
            {f"cpu0{n}": {"core": c, "memory": 1024} for n, c in ((1, 3), (2, 3), (3, 3))},
            16,
            300,
        ),
        ("-n12 --mem 2G", {"cpu01": {"core": 6, "memory": 2048}}, 12, 1800),
        ("-N2-9 --exclusive -x cpu02", {f"cpu0{n}": {"node": 1} for n in (1, 3, 4)}, 3, 1800),
        (
            "-w cpu03 -L solver",
            {"cpu03": {"core": 1, "memory": 2000}, "solver": {"license": 1}},
            1,
            1800,
        ),
        ("-p whole -C a100 -N1", {"gpu01": {"node": 1}}, 1, None),
        (
            "-p gpu --gres shard:3 --mem 10",
            {"gpu01": {"core": 1, "shard": 3, "memory": 10}},
            1,
            43200,
        ),
        (
            "-n1 -t 10 : -p gpu -G1 -t 20",
            {"cpu01": {"core": 1, "memory": 2000}, "gpu01": {"core": 2, "gpu": 1, "memory": 16000}},
            2,
            1200,
        ),
        (
            DATA_DIRECTORY / "fixtures/slurm/train.sbatch",
            {f"gpu0{n}": {"core": 4, "gpu": 2, "memory": 32768} for n in (1, 2)},
            4,
            7200,
        ),
    ],
)
def test_options_allocate_expected_resources(
    cluster, slurm_inventory, request_, expected, tasks, end
):
    cluster.load(slurm_inventory)
    job = cluster.allocate(request_, now=0)
    held = {
        name: type_amounts
        for name, type_amounts in sum_amounts(job).items()
        if name != "partitions"
    }
    for type_amounts in held.values():
        if len(type_amounts) > 1:
            del type_amounts["node"]  # the non-exclusive hold on the node
    assert (held, len(cluster.tasks(job)), job.end) == (expected, tasks, end)
    assert cluster.check() == []


@pytest.mark.parametrize(
    "request_", ["-N5", "-G1", "-C nvme", "-L matlab:5", "--mem 63000", "-N3 --switches 1"]
)
def test_unsatisfiable_options_are_impossible(cluster, slurm_inventory, request_):
    cluster.load(slurm_inventory)
    with pytest.raises(NoMatch) as error:
        cluster.allocate(request_)
    assert error.value.reason == "impossible"


def test_switch_limit_accepts_every_feasible_request(switched_cluster):
    leaf_by_node = {f"g{n}": "0001111222"[n + (n > 6)] for n in range(9)}
    node_capacity = {1: 4, 2: 7, 3: 9}
    for max_switches, nodes, extra_tasks in product(node_capacity, (3, 5, 7, 8), (0, 1)):
        text = f"-N{nodes} -n{nodes + extra_tasks} -C a100 --switches {max_switches}"
        try:
            job = switched_cluster.allocate(text, dry_run=True)
        except NoMatch as error:
            assert (nodes > node_capacity[max_switches], error.reason) == (True, "impossible"), text
        else:
            names = sum_amounts(job).keys() & leaf_by_node.keys()
            assert len(names) == nodes, text
            assert len({leaf_by_node[name] for name in names}) <= (
                1 if nodes <= 4 else max_switches
            ), text
            assert sorted(t for slot in job.slots for t in slot.tasks) == list(
                range(nodes + extra_tasks)
            )


def test_unknown_feature_error_points_to_its_option(site):
    assert len(site.allocate("-N4 -C a100 --exclusive -L matlab:2").holds) == 5
    with pytest.raises(InputError, match=r'1:5: --constraint: unknown feature "a10".*"a100"'):
        site.allocate("-N4 -C a10")


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [("block", "0000111"), ("cyclic", "0101010"), ("plane=3", "0001110")],
)
def test_distribution_orders_the_ranks(switched_cluster, distribution, expected):
    job = switched_cluster.allocate(f"-N2 -n7 -w g[0-1] --mem=1 -m {distribution}")
    assert "".join(task.nodes[0][-1] for task in switched_cluster.tasks(job)) == expected


def test_unevenly_divided_tasks_see_the_gpus_of_their_node(switched_cluster):
    tasks = switched_cluster.tasks(switched_cluster.allocate("-N2 -n3 --gres=gpu:2"))
    assert sorted(len(task.gpus) for task in tasks) == [1, 1, 2]


def test_warnings_name_what_was_adjusted(switched_cluster):
    job = switched_cluster.allocate("#SBATCH -N2 -n1\n#sbatch -N3\n", dry_run=True)
    assert job.warnings == (
        "line 2 is a comment, as for sbatch: a directive is #SBATCH.",
        "the job has one node for each task: 1, not 2.",
    )


def test_unknown_excluded_node_is_an_error(switched_cluster):
    with pytest.raises(InputError, match=r'1:5: --exclude: unknown node "g01"'):
        switched_cluster.allocate("-n1 -x g0,g01")


def test_job_with_a_task_total_grows_by_tasks(switched_cluster):
    job = switched_cluster.grow(switched_cluster.allocate("-N2 -n7 --mem=1"), 2)
    tasks = switched_cluster.tasks(job)
    assert sorted((task.rank, len(task.cores)) for task in tasks) == [(n, 1) for n in range(9)]


def test_gpus_spread_over_more_nodes_than_their_cpus_fill(switched_cluster):
    job = switched_cluster.allocate("-G5 --ntasks-per-node=3 --cpus-per-gpu=1")
    totals = [amounts for amounts in sum_amounts(job).values() if amounts["gpu"]]
    assert (len(totals), sum(amounts["gpu"] for amounts in totals)) == (2, 5)
    assert all(amounts["core"] >= 3 for amounts in totals)
