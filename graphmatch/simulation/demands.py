"""Converts a job's `Demand` in a trace into a request for one cluster."""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from graphmatch.jobspecs import RequestCache, read_request
from graphmatch.model.anchors import Anchor
from graphmatch.model.request import Request
from graphmatch.model.units import round_amount
from graphmatch.operations.slurm_requests import read_slurm_site
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.simulation.trace import Demand, ProcessorDemand, SlurmDemand
lazy from graphmatch.jobspecs import slurm
lazy from graphmatch.jobspecs.slurm.site import Partition

_MAX_CACHED_REQUESTS = 8192
_KEPT_PARTITION_FIELDS = (
    *("name", "default", "exclusive", "exclusive_user", "least_loaded"),
    *("untracked_memory", "max_socket_cpus"),
)


class RequestFactory:
    """Builds the requests of `demands` for the cluster of `uow`, whose working set is complete.

    `warnings` collects what the cluster lacks, and was therefore left out of a request.
    """

    def __init__(self, uow: UnitOfWork, demands: Iterable[Demand]) -> None:
        self._uow, self._cache = uow, RequestCache()
        self._node_size = _find_whole_node_size(uow.working_set.anchors.values(), demands)
        self.warnings: dict[str, None] = {}
        self.get_request = lru_cache(_MAX_CACHED_REQUESTS)(self._build_request)
        self._get_base_request = lru_cache(_MAX_CACHED_REQUESTS)(self._parse_demand)

    def _build_request(self, demand: Demand, time_limit: float) -> Request:
        """Return the request for `demand` with the duration `time_limit`, or raise InputError."""
        request, duration = self._get_base_request(demand), round_amount(time_limit)
        alternatives = (
            replace(each, duration=duration, min_duration=None, work=None)
            for each in request.alternatives
        )
        return replace(request, alternatives=tuple(alternatives))

    def _parse_demand(self, demand: Demand) -> Request:
        if isinstance(demand, ProcessorDemand):
            resource_type = "node" if self._node_size else "core"
            count = demand.core_count // (self._node_size or 1)
            resource = {"type": resource_type, "count": count, "exclusive": True}
            return read_request({"version": 1, "resources": [resource]}, self._cache)
        if isinstance(demand, SlurmDemand):
            options = shlex.join(self._list_slurm_options(demand))
            translation = slurm.translate_request(options, "job", self._site, self._uow.now)
            return read_request(translation.jobspec, self._cache)
        request = read_request(demand.text, self._cache)
        cleared: dict[str, Any] = dict.fromkeys(("lease", "begin", "deadline", "reservation"))
        return replace(request, policy=demand.policy or request.policy, **cleared)

    @cached_property
    def _site(self) -> slurm.Site:
        """The cluster's partitions without their limits and defaults: the trace has the result."""
        site = read_slurm_site(self._uow)
        partitions = (
            Partition(**{name: getattr(partition, name) for name in _KEPT_PARTITION_FIELDS})
            for partition in site.partitions
        )
        return replace(site, partitions=tuple(partitions))

    def _list_slurm_options(self, demand: SlurmDemand) -> list[str]:
        """Return the options of sbatch for the totals of `demand`, divided evenly if possible."""
        site, catalog, node_count = self._site, self._uow.ledger.catalog, demand.node_count
        options = [f"--nodes={node_count}"] if node_count else []
        if node_count and not demand.cpu_count % node_count:
            options += ["--ntasks-per-node=1", f"--cpus-per-task={demand.cpu_count // node_count}"]
        else:
            options.append(f"--ntasks={demand.cpu_count}")
        if demand.gpu_count and node_count and not demand.gpu_count % node_count:
            options.append(f"--gpus-per-node={demand.gpu_count // node_count}")
        elif demand.gpu_count:
            options.append(f"--gpus={demand.gpu_count}")
        if demand.memory_mib and not site.has_type("memory"):
            self._warn_missing_resource("memory")
        elif demand.memory_mib and node_count and not demand.cpu_count % node_count:
            options.append(f"--mem={max(1, demand.memory_mib // node_count)}")
        elif demand.memory_mib:
            options.append(f"--mem-per-cpu={max(1, demand.memory_mib // demand.cpu_count)}")
        if demand.partition in {partition.name for partition in site.partitions}:
            options.append(f"--partition={demand.partition}")
        elif demand.partition:
            self._warn_missing_resource(f'partition "{demand.partition}"')
        licenses = []
        for name, count in demand.licenses.items():
            if name in catalog.get_type_info("license").license_names:
                licenses.append(f"{name}:{count}")
            else:
                self._warn_missing_resource(f'licence "{name}"')
        return options + [f"--licenses={','.join(licenses)}"] * bool(licenses)

    def _warn_missing_resource(self, resource: str) -> None:
        self.warnings[f"The cluster has no {resource}, so the jobs run without it."] = None


def _find_whole_node_size(anchors: Iterable[Anchor], demands: Iterable[Demand]) -> int | None:
    """Return the cores of a node, if asking for whole nodes is the same as asking for cores.

    That holds if all nodes have equally many cores and nothing else, and every size is a multiple
    of that. A whole node is one hold, so it is much cheaper.
    """
    core_counts = set()
    for anchor in anchors:
        parts = anchor.blueprint.parts_by_type
        if anchor.blueprint.is_node or "core" in parts:
            if anchor.down > 1 or not {"node", "core"} <= parts.keys() <= {
                "node",
                "socket",
                "core",
            }:
                return None
            core_counts.add(parts["core"].bit_count())
    if len(core_counts) != 1:
        return None
    (size,) = core_counts
    is_multiple = all(
        isinstance(demand, ProcessorDemand) and not demand.core_count % size
        for demand in set(demands)
    )
    return size if is_multiple else None
