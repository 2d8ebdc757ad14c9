"""Families in which task groups compete for the parts of nodes, for power and for pools."""

from collections import Counter, defaultdict

from graphmatch.model.resources import get_parent_path
from tests.constructed.cases import (
    Case,
    build_jobspec,
    build_node_slot,
    build_task_groups,
    draw_share,
    label_groups,
    scale_counts,
)
from tests.constructed.checks import add_debits, check_distinct_nodes, check_groups, list_nodes
from tests.constructed.shapes import (
    Shape,
    exceed_packing_bound,
    exceed_tightest_bound,
    fill_all_randomly,
    fill_randomly,
    generate_shapes,
    make_value_maximizer,
)
from tests.constructed.sites import GPU_MODELS, LICENSE_PATH

_NODE_FILTERS = {
    None: lambda properties: True,
    "ssd": lambda properties: properties["ssd"],
    "generation >= 2": lambda properties: properties["generation"] >= 2,
    "generation <= 2": lambda properties: properties["generation"] <= 2,
    "watts < 500": lambda properties: properties["watts"] < 500,
}


def construct_mixed_groups(site, rng):
    """Two to four task groups of cores, memory and GPUs fill every node."""
    return _construct_task_groups(site, rng, generate_shapes(rng, rng.randint(2, 4)))


def construct_gpu_groups(site, rng):
    """Tasks of one GPU model, of any model and of no GPU compete for cores and memory."""
    models = [rng.choice(GPU_MODELS), None, rng.choice([*GPU_MODELS, None])][: rng.randint(2, 3)]
    gpu_shapes = [
        Shape(rng.randint(1, 4), rng.choice([8, 16, 24, 40]), rng.choice([1, 1, 2]), model)
        for model in models
    ]
    shapes = list(dict.fromkeys(gpu_shapes + generate_shapes(rng, 1, gpu_probability=0)))
    return _construct_task_groups(site, rng, shapes)


def _construct_task_groups(site, rng, shapes):
    capacities = [node.free for node in site.nodes]
    placed_counts = fill_all_randomly(rng, capacities, shapes)
    counts = scale_counts(placed_counts, draw_share(rng))
    return Case(
        build_task_groups(counts),
        build_task_groups(exceed_packing_bound(placed_counts, capacities)),
        lambda job: check_groups(site, job, label_groups(counts)),
    )


def construct_socket_groups(site, rng):
    """The cores and GPUs of each task share a socket."""
    shapes = [Shape(rng.randint(1, 3), gpus=1), *map(Shape, rng.sample([2, 3, 4, 5], 2))]
    capacities = [
        socket for node in site.nodes if node.kind.sockets > 1 for socket in node.free_by_socket
    ]
    placed_counts = fill_all_randomly(rng, capacities, shapes)
    counts = scale_counts(placed_counts, draw_share(rng))

    def build_request(counts):
        request = build_task_groups(counts)
        for group in request["task-groups"]:
            group["rspec"] = {"type": "socket", "contains": group["rspec"]}
        return request

    def check_job(job):
        check_groups(site, job, label_groups(counts))
        for slot in job.slots:
            (container,) = set(map(get_parent_path, slot.resources))
            assert site.resources[container].type == "socket", f"{container} is not a socket"

    excessive_counts = exceed_packing_bound(placed_counts, capacities)
    return Case(build_request(counts), build_request(excessive_counts), check_job)


def construct_node_groups(site, rng):
    """Groups of whole or shared nodes, with overlapping filters, use every eligible node."""
    shapes = [Shape(owns_node=True), *generate_shapes(rng, rng.randint(2, 3))]
    filters = {shape: rng.choice(list(_NODE_FILTERS)) for shape in shapes}
    eligible_shapes_by_node = [
        [
            shape
            for shape in shapes
            if shape.fits_on(node) and _NODE_FILTERS[filters[shape]](node.properties)
        ]
        for node in site.nodes
    ]
    placed_counts = Counter(map(rng.choice, filter(None, eligible_shapes_by_node)))
    counts = scale_counts(placed_counts, draw_share(rng))

    # Hall's condition: a set of groups cannot have more nodes than are eligible for one of them.
    subset = rng.sample(list(counts), rng.randint(1, len(counts)))
    bound = sum(not set(subset).isdisjoint(eligible) for eligible in eligible_shapes_by_node)
    excessive_counts = counts | {shape: placed_counts[shape] for shape in subset}
    excessive_counts[subset[0]] += bound + 1 - sum(placed_counts[shape] for shape in subset)

    def build_request(counts):
        return build_jobspec(
            [
                build_node_slot(
                    label, count, shape, **({"where": filters[shape]} if filters[shape] else {})
                )
                for label, (shape, count) in label_groups(counts).items()
            ]
        )

    def check_job(job):
        groups = label_groups(counts)
        slots_by_label = check_groups(site, job, groups)
        check_distinct_nodes(slots_by_label)
        for label, (shape, _) in groups.items():
            for slot in slots_by_label[label]:
                assert _NODE_FILTERS[filters[shape]](slot.node.properties), (
                    f"{slot.node.path} fails {filters[shape]}"
                )

    return Case(build_request(counts), build_request(excessive_counts), check_job)


def construct_power_bound(site, rng):
    """One or two task groups fill the most efficient nodes, whose `watts` are the job's bound."""
    shapes = generate_shapes(rng, rng.randint(1, 2), gpu_probability=0.1)
    fillings = {node: fill_randomly(rng, node.free, shapes) for node in site.nodes}
    noise = rng.choice([0, 0.2])
    nodes = sorted(
        filter(fillings.get, fillings),
        key=lambda node: node.kind.watts / len(fillings[node]) * rng.uniform(1, 1 + noise),
    )
    nodes = nodes[: 1 + int(len(nodes) * rng.uniform(0.05, 0.7))]
    power = sum(node.kind.watts for node in nodes)
    placed_counts = Counter(shape for node in nodes for shape in fillings[node])
    counts = scale_counts(placed_counts, draw_share(rng))

    def compute_fractional_knapsack_bound(values):
        maximize_value = make_value_maximizer(values)
        items = [(maximize_value(node.free), node.kind.watts) for node in site.nodes]
        bound, remaining_power = 0, power
        for value, watts in sorted(items, key=lambda item: -item[0] / item[1]):
            if watts > remaining_power:
                return bound + value * remaining_power // watts
            bound, remaining_power = bound + value, remaining_power - watts
        return bound

    def check_job(job):
        nodes = set(list_nodes(check_groups(site, job, label_groups(counts))))
        watts = sum(node.kind.watts for node in nodes)
        assert watts <= power, f"the nodes draw {watts} W, above {power} W"

    excessive_counts = exceed_tightest_bound(placed_counts, compute_fractional_knapsack_bound)
    options = {"power": f"{power} W"}
    return Case(
        build_task_groups(counts) | options,
        build_task_groups(excessive_counts) | options,
        check_job,
    )


def construct_shared_pools(site, rng):
    """Task groups draw on their racks' PDUs, on the feeds behind those, and on one licence."""
    shapes = [
        shape._replace(watts=shape.cores * rng.choice([60, 90, 140]), licenses=int(index == 1))
        for index, shape in enumerate(generate_shapes(rng, rng.randint(1, 3)))
    ]
    placed_counts, debits = Counter(), Counter()
    for node in rng.sample(site.nodes, len(site.nodes)):
        for shape in fill_randomly(rng, node.free, shapes):
            trial_debits = Counter()
            add_debits(site, trial_debits, node, shape)
            if all(
                debits[pool] + amount <= site.free_amounts[pool]
                for pool, amount in trial_debits.items()
            ):
                debits.update(trial_debits)
                placed_counts[shape] += 1
    counts = scale_counts(placed_counts, draw_share(rng))

    def compute_bound(values):
        """Limit the value of each PDU's nodes, and of each feed's, by the best value per watt."""
        maximize_value, values_by_pdu = make_value_maximizer(values), defaultdict(int)
        for node in site.nodes:
            values_by_pdu[node.pdu] += maximize_value(node.free)
        bound = sum_through_power_pools(
            site,
            values_by_pdu,
            lambda watts: max(value * watts // shape.watts for shape, value in values.items()),
        )
        if all(value == shape.licenses for shape, value in values.items()):
            return min(bound, site.free_amounts[LICENSE_PATH])
        return bound

    return Case(
        build_task_groups(counts),
        build_task_groups(exceed_tightest_bound(placed_counts, compute_bound)),
        lambda job: check_groups(site, job, label_groups(counts)),
    )


def sum_through_power_pools(site, values_by_pdu, get_limit):
    """Return the sum of `values_by_pdu`, with `get_limit(free_watts)` at each PDU and feed."""
    values_by_feed = defaultdict(int)
    for pdu, value in values_by_pdu.items():
        values_by_feed[site.feeds_by_pdu[pdu]] += min(value, get_limit(site.free_amounts[pdu]))
    return sum(
        min(value, get_limit(site.free_amounts[feed])) for feed, value in values_by_feed.items()
    )
