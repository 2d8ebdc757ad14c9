"""Translate one job component into RFC 14 resources, one variant for each choice that it has."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from graphmatch.formats import slurm_values
from graphmatch.jobspecs.slurm.arguments import SlurmArguments
from graphmatch.jobspecs.slurm.demand import ComponentDemand, compute_demand
from graphmatch.jobspecs.slurm.divisions import Division, get_tasks_per_socket, list_divisions
from graphmatch.jobspecs.slurm.features import FeatureChoice, translate_features
from graphmatch.jobspecs.slurm.node_contents import (
    NodeContentBuilder,
    ResourceMapping,
    format_count,
)
from graphmatch.jobspecs.slurm.node_filters import build_node_filters
from graphmatch.jobspecs.slurm.partition_limits import PartitionLimitError, apply_partition_limits
from graphmatch.jobspecs.slurm.site import Partition, Site
from graphmatch.jobspecs.slurm.size import restrict_counts
from graphmatch.jobspecs.slurm.timing import TimeLimits, compute_time_limits

_NODE_OPTIONS = ("nodes", "nodelist", "contiguous", "spread-job", "switches", "distribution")


class ComponentVariant(NamedTuple):
    """The RFC 14 resource and task group of a component in one partition."""

    partition: Partition
    time_limits: TimeLimits
    warning: str
    resource: ResourceMapping
    tasks: dict[str, Any]
    job_filter: str = ""  # the filter for its nodes, if `resource` has no node to put it on


def list_variants(
    arguments: SlurmArguments, site: Site, label: str, *, is_only_component: bool
) -> list[ComponentVariant]:
    """Return the variants of a component in order of preference. Its tasks' slot has `label`."""
    parse_features = partial(translate_features, site.features)
    choices = [
        *(arguments.parse_value("prefer", parse_features) or ()),
        *(arguments.parse_value("constraint", parse_features) or [FeatureChoice()]),
    ]
    partitions = arguments.parse_value("partition", site.find_partitions)
    variants: list[ComponentVariant] = []
    errors = []
    for partition in partitions or [site.default_partition]:
        for features in choices:
            try:
                builder = _VariantBuilder(arguments, site, partition, features, label)
            except PartitionLimitError as error:
                if partition.enforces_limits_in_lists:
                    raise
                errors.append(error)
            else:
                variants += builder.iter_variants(is_only_component)
    if not variants:
        raise errors[0]
    return variants


class _VariantBuilder:
    """Builds a component's variants for one partition and one choice of features."""

    def __init__(
        self,
        arguments: SlurmArguments,
        site: Site,
        partition: Partition,
        features: FeatureChoice,
        label: str,
    ) -> None:
        self._arguments, self._site, self._label = arguments, site, label
        self._demand = demand = compute_demand(arguments, partition, site)
        self._has_feature_counts = bool(features.counted_conditions)
        _require_counted_nodes(demand, features, arguments)
        apply_partition_limits(demand, arguments)
        self._filters = build_node_filters(arguments, demand, features, site)
        time_limits = compute_time_limits(arguments, partition)
        self._make_variant = partial(ComponentVariant, partition, time_limits, demand.size.warning)
        self._partition = {"type": "partition", "name": partition.name} if partition.name else None

    def iter_variants(self, is_only_component: bool) -> Iterator[ComponentVariant]:
        if is_only_component and not self._depends_on_nodes():
            members = NodeContentBuilder(self._demand, self._site).build_task()
            slot = self._make_slot(members) | {"count": self._demand.size.tasks or 1}
            tasks = {"slot": self._label, "count": {"per_slot": 1}}
            yield self._make_variant(self._nest_in_partition(slot), tasks, self._filters.condition)
            return
        divisions = list_divisions(self._demand, self._site)
        if self._prefers_most_nodes() and not self._demand.geometry.is_memory_bound:
            divisions.reverse()
        for division in divisions:
            tasks = {"slot": self._label, "count": division.task_count}
            yield self._make_variant(self._build_nodes(division), tasks)

    def _depends_on_nodes(self) -> bool:
        """Return whether it matters which tasks share a node, or how many nodes there are."""
        demand = self._demand
        size, partition = demand.size, demand.partition
        return any(
            (
                self._arguments.keys() & _NODE_OPTIONS,
                self._filters.counted_conditions,
                *(size.tasks_per_node, size.gres_per_job, size.gres_per_node),
                *(demand.exclusive, demand.overcommit, demand.min_cpus_per_node),
                *(demand.memory.per_node, demand.memory.takes_all),
                *(demand.geometry.is_memory_bound, get_tasks_per_socket(demand)),
                *(partition.min_nodes > 1, partition.max_nodes, partition.max_cpus_per_node),
                len(size.node_counts) == 1 < size.node_counts[0],
            )
        )

    def _prefers_most_nodes(self) -> bool:
        """Return whether the job takes as many nodes as it may, instead of as few as it needs."""
        arguments, size = self._arguments, self._demand.size
        if "use-min-nodes" in arguments or size.gres_per_job or self._has_feature_counts:
            return False
        return "nodes" in arguments or ("spread-job" in arguments and size.tasks > 0)

    def _build_nodes(self, division: Division) -> ResourceMapping:
        """Return the request for the nodes of `division`, below a partition or below switches."""
        node_counts = division.node_counts
        prefers_most = self._prefers_most_nodes()
        if not prefers_most and not division.has_totals:
            node_counts = node_counts[:1]
        node = self._build_node(division)
        slot = self._make_slot([node])
        is_range = len(node_counts) > 1
        key = "total" if is_range and prefers_most and division.has_totals else "count"
        group_type = next(filter(self._site.has_type, ("switch", "block")), None)
        switch_limit = self._arguments.parse_value("switches", _parse_switch_limit)
        if not switch_limit or not group_type:
            return self._nest_in_partition(slot | {key: format_count(node_counts)})
        if self._partition:  # neither contains the other, so the partition is a link
            node["links"] = [{"type": "has-a", "direction": "in", "target": self._partition}]
        # Each switch has its own count, so the bounds of a node range need a total. Those that
        # follow from the other totals do not, and a total would take the most nodes.
        has_bounds = self._arguments.keys() & {"nodes"} or self._demand.partition.max_nodes
        if switch_limit > 1 and (prefers_most or has_bounds or not is_range or node_counts[0] > 1):
            key = "total"
        switch_count = format_count(range(1, switch_limit + 1))
        slot[key] = format_count(node_counts)
        return {"type": group_type, "count": switch_count, "with": [slot]}

    def _build_node(self, division: Division) -> ResourceMapping:
        demand, filters = self._demand, self._filters
        node: ResourceMapping = {"type": "node", "exclusive": demand.exclusive}
        if filters.condition:
            node["where"] = filters.condition
        if filters.counted_conditions:
            node["at-least"] = [
                {"count": count, "where": condition}
                for count, condition in filters.counted_conditions
            ]
        if "contiguous" in self._arguments:
            node["contiguous"] = True
        children = division.children
        # The single task of an exclusive node may use all of it, unless it has a size of its own.
        is_bare = (
            demand.exclusive
            and division.task_count == {"per_slot": 1}
            and not (demand.size.cpus_per_task or demand.size.has_gpus)
            and not (demand.memory.per_node or demand.min_cpus_per_node)
            and not (demand.size.gres_per_node or demand.size.gres_per_task)
            and (self._site.has_hardware_properties or not demand.memory.per_cpu)
        )
        return node | ({"with": children} if children and not is_bare else {})

    def _make_slot(self, members: list[ResourceMapping]) -> ResourceMapping:
        return {"type": "slot", "label": self._label, "with": members}

    def _nest_in_partition(self, resource: ResourceMapping) -> ResourceMapping:
        return self._partition | {"with": [resource]} if self._partition else resource


def _require_counted_nodes(
    demand: ComponentDemand, features: FeatureChoice, arguments: SlurmArguments
) -> None:
    """Raise the node counts of `demand` to the sum of the counts in `features`."""
    min_nodes = sum(count for count, _ in features.counted_conditions)
    demand.size.node_counts = restrict_counts(demand.size.node_counts, min_nodes)
    if not demand.size.node_counts:
        raise arguments.make_error(
            ("constraint", "prefer"),
            f"its counts need {min_nodes} nodes, which is more than the job has nodes or tasks.",
        )


def _parse_switch_limit(text: str) -> int:
    """Return N of `N[@time]`. The time is ignored, so the limit never lapses."""
    return slurm_values.parse_count(text.partition("@")[0])
