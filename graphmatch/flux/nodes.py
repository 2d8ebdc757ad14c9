"""The nodes of the loaded cluster by Flux's ranks, and the R of a job on them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from graphmatch.formats.hostlists import expand_ids
from graphmatch.model.jobs import Job
from graphmatch.model.resources import Inventory, Resource, list_ancestor_paths, to_stored_property
from graphmatch.writers.grants import map_paths_to_nodes
from graphmatch.writers.r import RankEntry, assemble_r_document, list_rank_entries

type PartMasks = dict[tuple[int, str], int]  # the logical ids in an R, by rank and type


class NodeTable:
    def __init__(self, inventory: Inventory) -> None:
        self._nodes_by_path = map_paths_to_nodes(inventory)
        self._resources_by_node: dict[str, list[Resource]] = defaultdict(list)
        self._rank_masks: dict[str, int] = defaultdict(int)  # by property
        self._whole_entries: dict[str, RankEntry] = {}  # a cache, by the path of an owned node
        self.by_rank: dict[int, Resource] = {}
        core_containers: set[str] = set()
        for resource in inventory.resources:
            if node := self._nodes_by_path.get(resource.path):
                self._resources_by_node[node.path].append(resource)
            if resource.rank is not None:
                self.by_rank[resource.rank] = resource
                for name in resource.properties:
                    self._rank_masks[name] |= 1 << resource.rank
            if resource.type == "core" and resource.path.rpartition("/")[0] not in core_containers:
                core_containers.update(list_ancestor_paths(resource.path))
        self._core_containers = core_containers
        self.core_container_types = {
            resource.type for resource in inventory.resources if resource.path in core_containers
        }

    def get_paths(self, ranks: Iterable[int]) -> list[str]:
        return [self.by_rank[rank].path for rank in sorted(ranks) if rank in self.by_rank]

    def list_compute_ranks(self) -> list[int]:
        return [rank for rank, node in self.by_rank.items() if node.path in self._core_containers]

    def get_rank_mask(self, flux_names: Iterable[str]) -> int:
        """Return the ranks that have all the properties `flux_names`, as a bit mask."""
        mask = -1
        for name in flux_names:
            mask &= self._rank_masks.get(to_stored_property(name), 0)
        return mask

    def build_r(self, job: Job, read_inventory: Callable[[Job], Inventory]) -> dict[str, Any]:
        """Return the R of `job`: the nodes on which it has a core, since each runs a job shell.

        `read_inventory` is called only if the job owns a container of nodes.
        """
        owned_paths, shared_paths = [], set()
        for hold in job.holds:
            node = self._nodes_by_path.get(hold.path)
            if node and hold.exclusive and node.path == hold.path:
                owned_paths.append(node.path)
            elif node:
                shared_paths.add(node.path)
            elif hold.exclusive and hold.path in self._core_containers:
                return _assemble_r(job, list_rank_entries(job, read_inventory(job)))
        paths = shared_paths.union(path for path in owned_paths if path not in self._whole_entries)
        resources = [resource for path in paths for resource in self._resources_by_node[path]]
        entries = (
            {entry.node.path: entry for entry in list_rank_entries(job, Inventory(resources))}
            if paths
            else {}
        )
        for path in owned_paths:
            entries[path] = self._whole_entries.get(path) or self._whole_entries.setdefault(
                path, entries[path]
            )
        return _assemble_r(job, entries.values())


def _assemble_r(job: Job, entries: Iterable[RankEntry]) -> dict[str, Any]:
    with_cores = (entry for entry in entries if entry.cores)
    return assemble_r_document(job, sorted(with_cores, key=lambda entry: entry.node.rank or 0))


def read_part_masks(document: Mapping[str, Any]) -> PartMasks:
    return {
        (rank, resource_type): _parse_mask(ids)
        for entry in document["execution"]["R_lite"]
        for rank in expand_ids(entry["rank"])
        for resource_type, ids in entry["children"].items()
    }


@lru_cache(maxsize=4096)
def _parse_mask(idset: str) -> int:
    return sum(1 << index for index in expand_ids(idset))
