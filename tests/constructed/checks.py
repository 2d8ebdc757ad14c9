"""Checks a granted job against the model of its site, from its holds and slots alone."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.constructed.sites import LICENSE_PATH, Node


class PlacedSlot(NamedTuple):
    node: Node
    paths_by_type: dict


def get_node(site, path):
    """Return the node that is or contains `path`, or None."""
    return site.nodes_by_path.get("/".join(path.split("/", 4)[:4]))


def check_availability(site, job):
    """Assert that all that `job` holds is up and free, and that it holds nothing twice."""
    paths = [hold.path for hold in job.holds]
    assert len(set(paths)) == len(paths), "a resource has two holds"
    owned_paths = {hold.path for hold in job.holds if hold.exclusive}
    for hold in job.holds:
        assert hold.path not in site.unavailable_paths, f"{hold.path} is not available"
        if node := get_node(site, hold.path):
            assert node.path not in site.unavailable_paths, f"{node.path} is not available"
            if node.path in owned_paths:
                assert node.is_idle, f"{node.path} is owned, but is not idle"
                assert hold.path == node.path, f"{hold.path} is held inside an owned node"
        if site.resources[hold.path].size is not None:
            assert hold.amount <= site.free_amounts[hold.path], f"{hold.path} is overdrawn"


def locate_slots(site, job):
    """Return the slots of `job` by label, and assert that each is on one node."""
    slots_by_label = defaultdict(list)
    for slot in job.slots:
        paths_by_type = defaultdict(list)
        for path in slot.resources:
            paths_by_type[site.resources[path].type].append(path)
        nodes = {get_node(site, path) for path in slot.resources} - {None}
        assert len(nodes) == 1, f"a copy of {slot.label} is on {len(nodes)} nodes"
        slots_by_label[slot.label].append(PlacedSlot(nodes.pop(), paths_by_type))
    ranks = sorted(rank for slot in job.slots for rank in slot.tasks)
    assert ranks == list(range(len(job.slots))), "the slots do not have one task rank each"
    return slots_by_label


def check_holds(job, owned_paths, debits):
    """Assert that `job` owns exactly `owned_paths`, each listed once, and has exactly `debits`."""
    assert len(set(owned_paths)) == len(owned_paths), "two slots have the same resource"
    assert {hold.path for hold in job.holds if hold.exclusive} == set(owned_paths), (
        "the exclusive holds are not the resources of the slots"
    )
    pool_types = ("memory", "power", "license")
    assert {hold.path: hold.amount for hold in job.holds if hold.type in pool_types} == +debits, (
        "the debits are not the sums of the slots' amounts"
    )


def add_debits(site, debits, node, shape):
    """Add the pool amounts of `shape` on `node` to the Counter `debits`."""
    debits[f"{node.path}/memory0"] += shape.memory
    debits[node.pdu] += shape.watts
    debits[site.feeds_by_pdu[node.pdu]] += shape.watts
    debits[LICENSE_PATH] += shape.licenses


def check_groups(site, job, groups, per_node=None):
    """Assert that `job` consists of `groups`, a mapping of slot labels to (shape, copy count).

    The shape `per_node` has the amounts that each of its nodes supplies besides. Return its slots
    by label.
    """
    slots_by_label = locate_slots(site, job)
    copy_counts = {label: len(slots) for label, slots in slots_by_label.items()}
    expected_counts = {label: count for label, (_, count) in groups.items()}
    assert copy_counts == expected_counts, f"{copy_counts} copies, not {expected_counts}"
    owned_paths, debits = [], Counter()
    for label, (shape, _) in groups.items():
        for node, paths_by_type in slots_by_label[label]:
            cores, gpus = paths_by_type["core"], paths_by_type["gpu"]
            assert (len(cores), len(gpus)) == (shape.cores, shape.gpus), (
                f"a copy of {label} has {len(cores)} cores and {len(gpus)} GPUs"
            )
            assert shape.gpu_model in (None, node.kind.gpu_model), f"{label} has another GPU model"
            owned_paths += [node.path] if shape.owns_node else cores + gpus
            add_debits(site, debits, node, shape)
    for node in set(list_nodes(slots_by_label)) if per_node else ():
        add_debits(site, debits, node, per_node)
    check_holds(job, owned_paths, debits)
    return slots_by_label


def list_nodes(slots_by_label):
    """Return the node of each slot."""
    return [slot.node for slots in slots_by_label.values() for slot in slots]


def check_distinct_nodes(slots_by_label):
    nodes = list_nodes(slots_by_label)
    assert len(set(nodes)) == len(nodes), "two slots are on one node"


def check_grouping(slots, attribute, group_count, group_size):
    """Assert that `slots` are in `group_count` racks or switches, with `group_size` in each."""
    sizes = Counter(getattr(slot.node, attribute) for slot in slots)
    assert list(sizes.values()) == [group_size] * group_count, f"uneven by {attribute}: {sizes}"
