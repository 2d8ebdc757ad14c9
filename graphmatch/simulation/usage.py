"""Tracks what the running jobs hold: each type's amount, stranded GPUs, power and switches."""

from collections.abc import Iterable
from functools import cached_property

from graphmatch.model.anchors import Anchor, get_path
from graphmatch.model.blueprints import EdgeFlags
from graphmatch.model.catalog import Catalog, TypeInfo
from graphmatch.model.plans import WATTS
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.working_set import WorkingSet

# Levels beside those of the resource types, none of which has a space in its name.
STRANDED_GPUS, BUSY_NODE_WATTS = "stranded gpu", "busy node watts"


class UsageMeter:
    """`levels` has the amount in use of each type in `capacities`, and the levels named above.

    A node is in use while any job holds a part of it. A free GPU is stranded while its node has no
    free core or no free memory. `working_set` must have no holds at first.
    """

    def __init__(self, working_set: WorkingSet, catalog: Catalog) -> None:
        self._working_set = working_set
        self._nodes = {a: None for a in working_set.anchors.values() if a.blueprint.is_node}
        self._totals = {
            name: amount
            for name, amount in working_set.free_amounts.get_current().items()
            if _is_consumable(name, catalog.types[name])
        }
        self._watts = {
            node: watts
            for node in self._nodes
            if isinstance(watts := working_set.get_properties((node, 0)).get(WATTS), int | float)
        }
        self._busy_nodes: set[Anchor] = set()
        self._stranded_counts: dict[Anchor, float] = {}
        self.has_switches = "switch" in catalog.types
        self.capacities = {"node": len(self._nodes), **self._totals}
        self.levels: dict[str, float] = dict.fromkeys(self.capacities, 0)
        self.levels |= {STRANDED_GPUS: 0} if "gpu" in self._totals else {}
        self.levels |= {BUSY_NODE_WATTS: 0} if self._watts else {}

    def add_job(self, job_id: str) -> set[Anchor]:
        """Update `levels` for the newly added holds of `job_id`, and return its nodes."""
        holds = self._working_set.holds_by_job[job_id]
        nodes = self._nodes.keys() & holds
        for anchor in holds.keys() - nodes if len(nodes) < len(holds) else ():
            if any(hold.exclusive for hold in holds[anchor]):
                nodes |= self._nodes.keys() & self._working_set.list_descendants(anchor)
        if self._watts:
            self.levels[BUSY_NODE_WATTS] += self._sum_watts(nodes - self._busy_nodes)
        self._busy_nodes |= nodes
        self._count_stranded_gpus(nodes)
        return nodes

    def remove_jobs(self, nodes: set[Anchor]) -> None:
        """Update `levels` after holds on `nodes` were removed from the working set."""
        idle_nodes = [node for node in nodes if not node.holds]
        self._busy_nodes.difference_update(idle_nodes)
        if self._watts:
            self.levels[BUSY_NODE_WATTS] -= self._sum_watts(idle_nodes)
        self._count_stranded_gpus(nodes)

    def update_levels(self) -> None:
        free, levels = self._working_set.free_amounts.get_current(), self.levels
        for name, total in self._totals.items():
            levels[name] = total - free[name]
        levels["node"] = len(self._busy_nodes)

    def count_switches(self, nodes: Iterable[Anchor]) -> int:
        """Return the number of leaf switches of `nodes`."""
        return len({switch for node in nodes for switch in self._leaf_switches[node]})

    @cached_property
    def _leaf_switches(self) -> dict[Anchor, list[str]]:
        return {node: self._find_leaf_switches(node) for node in self._nodes}

    def _find_leaf_switches(self, node: Anchor) -> list[str]:
        """Return the nearest switches that have or contain `node`, or one of its containers."""
        for anchor in node.list_ancestors():
            groups = self._working_set.list_edge_targets((anchor, 0), EdgeFlags.GROUPED)
            switches = [
                get_path((group, part))
                for group, part in [(anchor, 0), *groups]
                if group.blueprint.parts[part].type == "switch"
            ]
            if switches:
                return switches
        return []

    def _sum_watts(self, nodes: Iterable[Anchor]) -> float:
        return sum(self._watts.get(node, 0) for node in nodes)

    def _count_stranded_gpus(self, nodes: Iterable[Anchor]) -> None:
        for node in nodes if STRANDED_GPUS in self.levels else ():
            if "gpu" in node.blueprint.parts_by_type:
                free = node.compute_free_counts()[0]
                is_exhausted = not (free.get("free_core", 1) and free.get("free_memory", 1))
                count = free["free_gpu"] if is_exhausted else 0
                self.levels[STRANDED_GPUS] += count - self._stranded_counts.get(node, 0)
                self._stranded_counts[node] = count


def _is_consumable(resource_type: str, info: TypeInfo) -> bool:
    """Return False for nodes, and for types that only contain or group others, as racks do."""
    is_grouping = resource_type in NODE_TYPES or info.has_a_types or info.descendant_types
    return info.is_pool or resource_type in ("core", "gpu") or not is_grouping
