"""The link model's ten examples, each on the idle teaching cluster."""

import re
from collections import Counter

import pytest

from graphmatch.config import DATA_DIRECTORY

JOBS_DIRECTORY = DATA_DIRECTORY / "fixtures" / "jobs"


def get_node_segment(path):
    return re.search(r"/node\d+", path)[0]


def list_single_task_slots(count):
    return [[rank] for rank in range(count)]


# Fields: exclusive hold counts by type; shared amounts by path; node count (None if not fixed);
# task ranks per slot; the slots' resource type; resource count per slot.
EXAMPLES = {
    "01-cores-anywhere": ({"core": 10}, {}, None, list_single_task_slots(10), "core", [1] * 10),
    "02-four-cores-per-task": (
        {"core": 40},
        {},
        None,
        list_single_task_slots(10),
        "core",
        [4] * 10,
    ),
    "03-cores-of-one-node": ({"core": 10}, {}, 1, list_single_task_slots(10), "core", [1] * 10),
    "04-one-task-on-four-nodes": ({"node": 4}, {}, 4, [[0]], "node", [4]),
    "05-eight-tasks-on-two-nodes": ({"node": 2}, {}, 2, [list(range(8))], "node", [2]),
    "06-two-tasks-per-socket": (
        *({"socket": 4}, {}, None),
        *([[0, 1], [2, 3], [4, 5], [6, 7]], "socket", [1] * 4),
    ),
    "07-shared-licence": (
        {"core": 10},
        {"/matlab": 1},
        None,
        list_single_task_slots(10),
        "core",
        [1] * 10,
    ),
    "08-nodes-of-a-cluster": (
        {"node": 4},
        {"/cluster_X": 1},
        4,
        list_single_task_slots(4),
        "node",
        [1] * 4,
    ),
    "08-nodes-of-a-cluster-oar": (
        {"node": 4},
        {"/cluster_X": 1},
        4,
        list_single_task_slots(4),
        "node",
        [1] * 4,
    ),
    "08-nodes-of-a-cluster-cypher": (
        {"core": 8},
        {},
        4,
        list_single_task_slots(4),
        "core",
        [2] * 4,
    ),
    "09-nodes-with-a-gpu": ({"gpu": 4}, {}, 4, list_single_task_slots(4), "gpu", [1] * 4),
    "10-one-larger-task": ({"node": 8}, {}, 8, list_single_task_slots(5), "node", [1, 1, 1, 1, 4]),
}


def test_every_example_file_is_covered():
    assert {path.stem for path in JOBS_DIRECTORY.glob("[0-9]*.yaml")} == EXAMPLES.keys()


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(small, name):
    owned, shared, node_count, tasks, resource_type, sizes = EXAMPLES[name]
    job = small.allocate(JOBS_DIRECTORY / f"{name}.yaml")
    paths = [hold.path for hold in job.holds if hold.exclusive]

    assert job.state == "allocated"
    assert small.job(job.id).to_dict() == job.to_dict()
    assert Counter(hold.type for hold in job.holds if hold.exclusive) == owned
    assert all(path.startswith("/cluster_X/") for path in paths)
    assert node_count in (None, len({get_node_segment(path) for path in paths}))
    # Ancestors of a held resource are shared implicitly, so they need no hold.
    shared_amounts = {hold.path: hold.amount for hold in job.holds if not hold.exclusive}
    assert {p: n for p, n in shared_amounts.items() if not paths[0].startswith(f"{p}/")} == {
        p: n for p, n in shared.items() if not paths[0].startswith(f"{p}/")
    }

    slots = [[path for path in slot.resources if path in paths] for slot in job.slots]
    assert [list(slot.tasks) for slot in job.slots] == tasks
    assert [len(slot) for slot in slots] == sizes
    assert sorted(path for slot in slots for path in slot) == sorted(paths)
    if resource_type != "node":
        assert all(len({get_node_segment(path) for path in slot}) == 1 for slot in slots)

    bound_tasks = small.tasks(job)
    assert [task.rank for task in bound_tasks] == sorted(rank for ranks in tasks for rank in ranks)
    for task in bound_tasks:
        assert {get_node_segment(path) for path in task.nodes} <= {
            get_node_segment(path) for path in slots[task.slot]
        }
    parts = [path for task in bound_tasks for path in task.cores or task.gpus]
    assert len(parts) == len(set(parts)) > 0
    assert small.check() == []


def test_the_one_task_starts_on_the_first_of_its_four_nodes(small):
    job = small.allocate(JOBS_DIRECTORY / "04-one-task-on-four-nodes.yaml")
    (task,) = small.tasks(job)
    assert list(task.nodes) == sorted(hold.path for hold in job.holds)


def test_two_nodes_get_four_tasks_each(small):
    tasks = small.tasks(small.allocate(JOBS_DIRECTORY / "05-eight-tasks-on-two-nodes.yaml"))
    assert list(Counter(task.nodes for task in tasks).values()) == [4, 4]
    assert {len(task.cores) for task in tasks} == {4}


def test_two_tasks_divide_each_socket(small):
    tasks = small.tasks(small.allocate(JOBS_DIRECTORY / "06-two-tasks-per-socket.yaml"))
    sockets = [{core.rpartition("/")[0] for core in task.cores} for task in tasks]
    assert all(len(socket_paths) == 1 for socket_paths in sockets)
    assert sockets[::2] == sockets[1::2]


@pytest.mark.parametrize(
    "name", ["03-cores-of-one-node", "08-nodes-of-a-cluster-cypher", "09-nodes-with-a-gpu"]
)
def test_shared_nodes_still_serve_other_jobs(small, name):
    small.allocate(JOBS_DIRECTORY / f"{name}.yaml")
    other = small.allocate({"tasks": 8, "rspec": {"type": "Node", "contains": {"type": "Core"}}})
    assert len({get_node_segment(hold.path) for hold in other.holds}) == 8
