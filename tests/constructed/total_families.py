"""Families that divide a total unevenly over nodes or switches."""

from collections import Counter
from heapq import nlargest
from math import ceil

from tests.constructed.cases import Case, build_jobspec, draw_share
from tests.constructed.checks import (
    add_debits,
    check_groups,
    check_holds,
    get_node,
    list_nodes,
    locate_slots,
)
from tests.constructed.shapes import Shape, generate_shapes, make_value_maximizer
from tests.constructed.topology_families import group_nodes


def _build_task_slot(shape, total, **options):
    members = [{"type": "node"}] if shape.owns_node else shape.build_resource_requests()
    return {"type": "slot", "label": "task", "total": total, "with": members, **options}


def _choose_largest(rng, values_by_key, count):
    """Return the `count` keys with the largest values, in half of the cases after adding noise."""
    noise = rng.choice([0, 0.3])
    return nlargest(
        count, values_by_key, lambda key: values_by_key[key] * rng.uniform(1, 1 + noise)
    )


def construct_uneven_totals(site, rng):
    """A total of tasks over a number or a range of nodes, each of which also supplies memory."""
    task = generate_shapes(rng, 1, gpu_probability=0)[0]._replace(memory=rng.choice([0, 2, 8]))
    per_node = Shape(memory=rng.choice([0, 4, 16]))
    task_limit = rng.choice([3, 6, 16])
    count_tasks = make_value_maximizer({task: 1})
    task_counts = {
        node: min(task_limit, task_count)
        for node in site.nodes
        if (task_count := count_tasks(per_node.subtract_from(node.free)))
    }
    maximum = ceil(len(task_counts) * rng.uniform(0.1, 1))
    minimum = rng.choice([maximum, maximum, ceil(maximum / 2)])
    placed_total = sum(map(task_counts.get, _choose_largest(rng, task_counts, maximum)))
    total = max(minimum, ceil(draw_share(rng) * placed_total))

    def build_request(total):
        children = [
            _build_task_slot(task, total, count=f"1-{task_limit}"),
            *per_node.build_resource_requests(),
        ]
        count = maximum if minimum == maximum else f"{minimum}-{maximum}"
        return build_jobspec([{"type": "node", "count": count, "with": children}])

    def check_job(job):
        slots_by_label = check_groups(site, job, {"task": (task, total)}, per_node)
        counts_by_node = Counter(list_nodes(slots_by_label))
        assert minimum <= len(counts_by_node) <= maximum, f"it has {len(counts_by_node)} nodes"
        assert max(counts_by_node.values()) <= task_limit, "a node has too many tasks"

    bound = sum(nlargest(maximum, task_counts.values()))
    return Case(build_request(total), build_request(bound + 1), check_job)


def construct_gpu_totals(site, rng):
    """A total of GPUs and a total of tasks over the same nodes."""
    task = Shape(rng.randint(1, 2), rng.choice([4, 8, 16]))
    count_tasks = make_value_maximizer({task: 1})
    amounts_by_node = {
        node: (node.free.gpus, count_tasks(node.free))
        for node in site.nodes
        if node.free.gpus and task.fits_on(node)
    }
    node_count = ceil(len(amounts_by_node) * rng.uniform(0.2, 0.9))
    gpu_weight = rng.randint(1, 4)
    values = {node: gpu_weight * gpus + tasks for node, (gpus, tasks) in amounts_by_node.items()}
    amounts = map(amounts_by_node.get, _choose_largest(rng, values, node_count))
    placed_gpus, placed_tasks = map(sum, zip(*amounts, strict=True))
    share = draw_share(rng)
    gpu_total, task_total = (max(node_count, ceil(share * n)) for n in (placed_gpus, placed_tasks))

    def build_request(gpu_total, task_total):
        gpus = {"type": "gpu", "total": gpu_total, "exclusive": True}
        children = [gpus, _build_task_slot(task, task_total)]
        return build_jobspec([{"type": "node", "count": node_count, "with": children}])

    def check_job(job):
        slots = locate_slots(site, job)["task"]
        assert len(slots) == task_total, f"it has {len(slots)} tasks"
        gpus = [hold.path for hold in job.holds if hold.type == "gpu"]
        assert len(gpus) == gpu_total, f"it has {len(gpus)} GPUs"
        nodes = {slot.node for slot in slots}
        assert len(nodes) == node_count, f"it has {len(nodes)} nodes"
        assert {get_node(site, gpu) for gpu in gpus} == nodes, "the GPUs are on other nodes"
        cores, debits = [], Counter()
        for slot in slots:
            assert len(slot.paths_by_type["core"]) == task.cores, "a task has other cores"
            cores += slot.paths_by_type["core"]
            add_debits(site, debits, slot.node, task)
        check_holds(job, cores + gpus, debits)

    bound = sum(nlargest(node_count, values.values()))
    excessive_tasks = bound + 1 - gpu_weight * placed_gpus
    return Case(
        build_request(gpu_total, task_total), build_request(placed_gpus, excessive_tasks), check_job
    )


def construct_at_most_k_switches(site, rng):
    """Whole nodes, tasks, or tasks on a number of nodes, under at most k leaf switches."""
    form = rng.choice(["nodes", "tasks", "tasks on nodes"])
    task = Shape(owns_node=True) if form == "nodes" else generate_shapes(rng, 1, 0.1)[0]
    count_tasks = (lambda free: 1) if task.owns_node else make_value_maximizer({task: 1})
    nodes_by_switch = group_nodes(filter(task.fits_on, site.nodes), "switch")
    task_counts = {
        node: count_tasks(node.free) for nodes in nodes_by_switch.values() for node in nodes
    }
    task_counts_by_switch = {
        switch: sum(map(task_counts.get, nodes)) for switch, nodes in nodes_by_switch.items()
    }
    switch_limit = max(2, int(len(nodes_by_switch) * rng.uniform(0.02, 0.6)))
    switches = _choose_largest(rng, task_counts_by_switch, switch_limit)
    placed_counts = [task_counts[node] for switch in switches for node in nodes_by_switch[switch]]
    bound = sum(nlargest(switch_limit, task_counts_by_switch.values()))
    node_total = None
    if form == "tasks on nodes":
        node_total = ceil(len(placed_counts) * rng.uniform(0.5, 1))
        placed_counts = nlargest(node_total, placed_counts)
        bound = min(
            _bound_tasks(nodes_by_switch, task_counts, switch_limit, node_total, threshold)
            for threshold in range(max(task_counts.values()) + 1)
        )
    total = max(node_total or 1, ceil(draw_share(rng) * sum(placed_counts)))

    def build_request(total):
        child = _build_task_slot(task, total)
        if node_total:
            child = {"type": "node", "total": node_total, "with": [child]}
        return build_jobspec([{"type": "switch", "count": f"1-{switch_limit}", "with": [child]}])

    def check_job(job):
        slots_by_label = check_groups(site, job, {"task": (task, total)})
        nodes = set(list_nodes(slots_by_label))
        switch_count = len({node.switch for node in nodes})
        assert switch_count <= switch_limit, f"it is under {switch_count} switches"
        assert node_total in (None, len(nodes)), f"it has {len(nodes)} nodes"

    return Case(build_request(total), build_request(bound + 1), check_job)


def _bound_tasks(nodes_by_switch, task_counts, switch_limit, node_total, threshold):
    """Return an upper bound on the tasks: `threshold` on each node, plus the excess over that."""
    excess_counts = (
        sum(max(0, task_counts[node] - threshold) for node in nodes)
        for nodes in nodes_by_switch.values()
    )
    return threshold * node_total + sum(nlargest(switch_limit, excess_counts))
