"""The switches and containers above each resource, level by level."""

from collections.abc import Callable

from graphmatch.model.anchors import ResourceRef, get_path, list_containers
from graphmatch.model.blueprints import EdgeFlags

type Levels = tuple[tuple[str, ...], ...]  # the paths of the groups at each distance, nearest first

_MAX_LEVELS = 32  # CONTAINS and HAS_A edges may form a cycle together


class Topology:
    """A cache over `list_edge_targets`, which is that of a `WorkingSet`."""

    def __init__(
        self, list_edge_targets: Callable[[ResourceRef, EdgeFlags], list[ResourceRef]]
    ) -> None:
        self._list_edge_targets = list_edge_targets
        self._levels: dict[ResourceRef, Levels] = {}
        self._levels_by_parents: dict[tuple[ResourceRef, ...], Levels] = {}

    def get_levels(self, resource: ResourceRef) -> Levels:
        """Return the parents of `resource`, then theirs, and so on up to the root's path, ""."""
        levels = self._levels.get(resource)
        if levels is None:
            parents = tuple(self._list_parents(resource))
            if parents not in self._levels_by_parents:
                self._levels_by_parents[parents] = self._build_levels(parents)
            levels = self._levels[resource] = self._levels_by_parents[parents]
        return levels

    def _build_levels(self, groups: tuple[ResourceRef, ...]) -> Levels:
        levels: list[tuple[str, ...]] = []
        while groups and len(levels) < _MAX_LEVELS:
            levels.append(tuple(map(get_path, groups)))
            groups = tuple({p: None for group in groups for p in self._list_parents(group)})
        return (*levels, ("",))

    def _list_parents(self, resource: ResourceRef) -> list[ResourceRef]:
        """Return the switches that have `resource`, or else its container."""
        groups = self._list_edge_targets(resource, EdgeFlags.GROUPED)
        switches = [(a, part) for a, part in groups if a.blueprint.parts[part].type == "switch"]
        return switches or list_containers(resource)[1:2]
