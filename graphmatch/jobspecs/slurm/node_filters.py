"""The filters that the nodes of a job component must pass."""

from collections.abc import Iterator
from functools import partial

from graphmatch.formats import slurm_values
from graphmatch.formats.documents import describe_value
from graphmatch.formats.hostlists import compress_hostlist
from graphmatch.jobspecs.slurm.arguments import SlurmArguments
from graphmatch.jobspecs.slurm.demand import ComponentDemand
from graphmatch.jobspecs.slurm.features import FeatureChoice, quote_string
from graphmatch.jobspecs.slurm.site import Site
from graphmatch.model.errors import InputError


def build_node_filters(
    arguments: SlurmArguments, demand: ComponentDemand, features: FeatureChoice, site: Site
) -> FeatureChoice:
    """Return `features` plus the conditions that the other `arguments` put on nodes."""
    conditions = [features.condition] if features.condition else []
    counted_conditions = features.counted_conditions
    if names := arguments.parse_value("nodelist", partial(_parse_known_nodes, site)):
        condition = f"name in {quote_string(compress_hostlist(names))}"
        if len(names) < demand.size.node_counts[-1]:
            counted_conditions += ((len(names), condition),)
        else:
            conditions.append(condition)
    conditions += arguments.parse_value("exclude", partial(_translate_exclusions, site)) or ()
    if reserved_nodes := arguments.parse_value("reservation", site.list_reserved_nodes):
        conditions.append(f"name in {quote_string(compress_hostlist(reserved_nodes))}")
    if disk := arguments.parse_value("tmp", slurm_values.parse_mebibytes):
        conditions.append(f"tmp_disk >= {disk}")
    size = demand.size
    for gres in (*size.gres_per_node, *size.gres_per_task):
        if not site.is_consumable(gres.kind):
            name = f"{gres.kind}_{gres.model}" if gres.model else gres.kind
            conditions.append(f"{quote_string(name)} >= {gres.amount}")
    if site.has_hardware_properties:
        conditions += _iter_hardware_conditions(demand)
    elif demand.geometry.sockets > 1 or demand.geometry.cores_per_socket > 1:
        raise arguments.make_error(
            ("sockets-per-node", "cores-per-socket", "extra-node-info"),
            "it needs nodes and partitions that were loaded from Slurm's files.",
        )
    return FeatureChoice(" and ".join(conditions), counted_conditions)


def _parse_known_nodes(site: Site, text: str) -> list[str]:
    names = slurm_values.parse_node_names(text)
    if unknown_names := site.list_unknown_nodes(names):
        raise InputError(f"unknown node {describe_value(compress_hostlist(unknown_names))}.")
    return names


def _translate_exclusions(site: Site, text: str) -> list[str]:
    conditions, names = [], []
    for entry in slurm_values.parse_node_names(text):
        if feature := slurm_values.parse_feature_function(entry):
            conditions.append(f"not {quote_string(feature)}")
        else:
            names.append(entry)
    if names:
        hostlist = compress_hostlist(_parse_known_nodes(site, ",".join(names)))
        conditions.append(f"name not in {quote_string(hostlist)}")
    return conditions


def _iter_hardware_conditions(demand: ComponentDemand) -> Iterator[str]:
    geometry, memory, partition = demand.geometry, demand.memory, demand.partition
    minimums = {
        "socket_count": geometry.sockets,
        "cores_per_socket": geometry.cores_per_socket,
        "threads_per_core": geometry.threads_per_core,
    }
    if partition.untracked_memory:  # Slurm still compares the request with the node's size
        minimums["usable_memory"] = memory.per_node or memory.per_cpu
    yield from (f"{name} >= {minimum}" for name, minimum in minimums.items() if minimum > 1)
    if demand.exclusive and partition.max_cpus_per_node:
        yield f"cpu_count <= {partition.max_cpus_per_node}"
    if demand.exclusive and memory.per_cpu and not partition.untracked_memory:
        # An exclusive job is charged for all of a node's CPUs, not only for those of its tasks.
        condition = f"memory_per_cpu >= {memory.per_cpu}"
        if threads := geometry.threads_per_core:
            condition = f"({condition} or memory_per_core >= {memory.per_cpu * threads})"
        yield condition
