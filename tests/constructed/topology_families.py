"""Families that constrain the racks and the switches of a job's nodes."""

from collections import Counter, defaultdict
from math import ceil

from tests.constructed.cases import Case, build_jobspec, build_node_slot, draw_share, scale_counts
from tests.constructed.checks import add_debits, check_distinct_nodes, check_grouping, check_groups
from tests.constructed.packing_families import sum_through_power_pools
from tests.constructed.shapes import Shape, generate_shapes


def group_nodes(nodes, attribute):
    """Return `nodes` by their "rack" or "switch"."""
    nodes_by_group = defaultdict(list)
    for node in nodes:
        nodes_by_group[getattr(node, attribute)].append(node)
    return nodes_by_group


def _draw_group_size(rng, nodes_by_group):
    """Return a node count between 40% and 100% of the average size of a group."""
    average = sum(map(len, nodes_by_group.values())) / len(nodes_by_group)
    return ceil(average * rng.uniform(0.4, 1))


def _build_grouped_request(shape, group_counts, group_sizes):
    """Return a request for `group_counts[type]` groups with `group_sizes[type]` nodes in each."""
    return build_jobspec(
        [
            {
                "type": group_type,
                "count": count,
                "with": [build_node_slot(group_type, group_sizes[group_type], shape)],
            }
            for group_type, count in group_counts.items()
        ]
    )


def _make_grouped_case(site, shape, group_counts, excessive_counts, group_sizes):
    def check_job(job):
        groups = {key: (shape, count * group_sizes[key]) for key, count in group_counts.items()}
        slots_by_label = check_groups(site, job, groups)
        check_distinct_nodes(slots_by_label)
        for group_type, count in group_counts.items():
            check_grouping(slots_by_label[group_type], group_type, count, group_sizes[group_type])

    return Case(
        _build_grouped_request(shape, group_counts, group_sizes),
        _build_grouped_request(shape, excessive_counts, group_sizes),
        check_job,
    )


def construct_racks_and_switches(site, rng):
    """So many nodes in each of several racks, and so many others under each of several switches."""
    shape = rng.choice([Shape(owns_node=True), Shape(rng.randint(2, 4), rng.choice([8, 24]))])
    free_nodes = set(eligible_nodes := list(filter(shape.fits_on, site.nodes)))
    nodes_by_group = {key: group_nodes(eligible_nodes, key) for key in ("rack", "switch")}
    group_sizes = {key: _draw_group_size(rng, groups) for key, groups in nodes_by_group.items()}
    groups = [(key, nodes) for key in nodes_by_group for nodes in nodes_by_group[key].values()]
    placed_counts = Counter()
    for group_type, nodes in rng.sample(groups, len(groups)):
        nodes = [node for node in nodes if node in free_nodes]
        if len(nodes) >= group_sizes[group_type]:
            free_nodes -= set(rng.sample(nodes, group_sizes[group_type]))
            placed_counts[group_type] += 1

    # Add groups until they need more nodes than exist, or more groups than are large enough.
    limits = {
        key: sum(len(nodes) >= size for nodes in nodes_by_group[key].values())
        for key, size in group_sizes.items()
    }
    excessive_counts = Counter(placed_counts)
    while all(count <= limits[key] for key, count in excessive_counts.items()) and sum(
        count * group_sizes[key] for key, count in excessive_counts.items()
    ) <= len(eligible_nodes):
        excessive_counts[rng.choice(list(limits))] += 1
    group_counts = scale_counts(placed_counts, draw_share(rng))
    return _make_grouped_case(site, shape, group_counts, excessive_counts, group_sizes)


def construct_switches_and_power(site, rng):
    """So many whole nodes under each of several switches, each drawing on its PDU and feed."""
    shape = Shape(watts=rng.choice([700, 1000, 1400]), owns_node=True)
    eligible_nodes = list(filter(shape.fits_on, site.nodes))
    nodes_by_switch = group_nodes(eligible_nodes, "switch")
    size = _draw_group_size(rng, nodes_by_switch)
    groups = [nodes for nodes in nodes_by_switch.values() if len(nodes) >= size]
    placed_count, debits = 0, Counter()
    for nodes in rng.sample(groups, len(groups)):
        trial_debits = Counter()
        for node in rng.sample(nodes, size):
            add_debits(site, trial_debits, node, shape)
        if all(debits[pool] + n <= site.free_amounts[pool] for pool, n in trial_debits.items()):
            debits.update(trial_debits)
            placed_count += 1

    if all(len({node.pdu for node in nodes}) == 1 for nodes in groups):
        group_counts_by_pdu = Counter(nodes[0].pdu for nodes in groups)
        bound = sum_through_power_pools(
            site, group_counts_by_pdu, lambda watts: watts // (size * shape.watts)
        )
    else:
        node_counts_by_pdu = Counter(node.pdu for nodes in groups for node in nodes)
        node_bound = sum_through_power_pools(
            site, node_counts_by_pdu, lambda watts: watts // shape.watts
        )
        bound = min(len(groups), node_bound // size)
    group_counts = scale_counts({"switch": placed_count}, draw_share(rng))
    return _make_grouped_case(site, shape, group_counts, {"switch": bound + 1}, {"switch": size})


def construct_node_comparisons(site, rng):
    """Nodes that all have one generation, and other nodes that are all in different zones."""
    shapes = dict(zip(("same", "apart"), generate_shapes(rng, 2), strict=True))
    filters = {"same": "generation = same_node.generation", "apart": "zone != apart_node.zone"}
    nodes_by_generation = defaultdict(list)
    for node in filter(shapes["same"].fits_on, site.nodes):
        nodes_by_generation[node.properties["generation"]].append(node)
    same_nodes = set(max(nodes_by_generation.values(), key=len))
    apart_nodes = list(filter(shapes["apart"].fits_on, site.nodes))
    zones = {node.properties["zone"] for node in apart_nodes if node not in same_nodes}
    placed_counts = {"same": len(same_nodes), "apart": len(zones)}
    counts = scale_counts(+Counter(placed_counts), draw_share(rng))
    bounds = placed_counts | {"apart": len({node.properties["zone"] for node in apart_nodes})}
    exceeded_label = rng.choice(list(bounds))

    def build_request(counts):
        return build_jobspec(
            [
                {
                    "type": "node",
                    "count": count,
                    "label": f"{label}_node",
                    "where": filters[label],
                    "with": [
                        {
                            "type": "slot",
                            "label": label,
                            "with": shapes[label].build_resource_requests(),
                        }
                    ],
                }
                for label, count in counts.items()
            ]
        )

    def check_job(job):
        groups = {label: (shapes[label], count) for label, count in counts.items()}
        slots_by_label = check_groups(site, job, groups)
        check_distinct_nodes(slots_by_label)
        generations = {slot.node.properties["generation"] for slot in slots_by_label["same"]}
        assert len(generations) == 1, f"the generations are {generations}"
        zones = {slot.node.properties["zone"] for slot in slots_by_label["apart"]}
        assert len(zones) == len(slots_by_label["apart"]), "two nodes are in one zone"

    excessive_counts = counts | {exceeded_label: bounds[exceeded_label] + 1}
    return Case(build_request(counts), build_request(excessive_counts), check_job)
