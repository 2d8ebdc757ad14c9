"""Evaluates the relations between resources that the link model defines."""

from collections.abc import Callable, Hashable, Iterable

from graphmatch.model.anchors import Anchor, ResourceRef, list_containers
from graphmatch.model.blueprints import EdgeFlags, iter_bits
from graphmatch.model.plans import SMALL_SPAN, Relation
from graphmatch.model.request import Hops
from graphmatch.search.working_set import WorkingSet

ANY_HOPS = (1, None)


class Reachability:
    """Cached relation queries. Edges are followed from members and consumers, which have few."""

    def __init__(self, working_set: WorkingSet) -> None:
        self._working_set = working_set
        self._cache: dict[object, set[ResourceRef]] = {}

    def is_related(self, resource: ResourceRef, relation: Relation, other: ResourceRef) -> bool:
        """Return whether `resource` stands in `relation` to `other`."""
        link_type, incoming, hops = relation
        source, target = (other, resource) if incoming else (resource, other)
        edge_flags = target[0].blueprint.parts[target[1]].edge_flags
        if link_type == "serves":
            anchor = source[0]
            users = (
                anchor.blueprint.parts_by_edge_flag[EdgeFlags.USES] | 1
                if anchor.blueprint.is_node
                else 1
            )
            return not edge_flags & (EdgeFlags.USED_BY_NON_POOL if hops else EdgeFlags.USED) or any(
                target in self.get_used_resources((anchor, part), hops) for part in iter_bits(users)
            )
        if link_type == "uses":
            open_pool = (
                target[0].blueprint.pools >> target[1] & 1 and not edge_flags & EdgeFlags.USED
            )
            return bool(open_pool) or target in self.get_used_resources(source, hops)
        return link_type == "anywhere" or source in self.get_ancestors(target, link_type, hops)

    def get_ancestors(
        self, resource: ResourceRef, link_type: str, hops: Hops | None
    ) -> set[ResourceRef]:
        """Return the resources that reach `resource` over `link_type` ("contains" or "has-a")."""
        key: Hashable = (resource, link_type, hops)
        anchor, part = resource
        if not (part or hops):  # anchors with the same parents share one set
            get_targets = self._working_set.list_edge_targets
            groups = get_targets(resource, EdgeFlags.GROUPED) if link_type == "has-a" else ()
            key = (link_type, anchor.container, *groups)
        if key not in self._cache:
            containers = list_containers(resource)
            if hops:
                ancestors = _find_path_endpoints(
                    [resource], hops, lambda child: self._list_parents(child, link_type == "has-a")
                )
            else:
                ancestors = set(containers[1:])
                for member in containers if link_type == "has-a" else ():
                    for group in self._working_set.list_edge_targets(member, EdgeFlags.GROUPED):
                        ancestors.update(list_containers(group))
            self._cache[key] = ancestors
        return self._cache[key]

    def get_used_resources(self, resource: ResourceRef, hops: Hops | None) -> set[ResourceRef]:
        """Return what `resource` or its containers reach over `hops` USES edges (default 1)."""
        key = (resource, hops)
        if key not in self._cache:
            used = _find_path_endpoints(list_containers(resource), hops or (1, 1), self._list_used)
            self._cache[key] = used - {resource}
        return self._cache[key]

    def get_upstream_pools(self, pool: ResourceRef) -> set[ResourceRef]:
        """Return the pools of the same type that a debit from `pool` also draws from."""
        if pool not in self._cache:
            resource_type = pool[0].blueprint.parts[pool[1]].type
            used = _find_path_endpoints([pool], ANY_HOPS, self._list_used)
            self._cache[pool] = {
                (anchor, part_index)
                for anchor, part_index in used
                if anchor.blueprint.parts[part_index].type == resource_type
            }
        return self._cache[pool]

    def find_neighbor_anchors(
        self, resource: ResourceRef, relation: Relation
    ) -> set[Anchor] | None:
        """Return anchors that include all resources related to `resource`, or None if too many."""
        link_type, incoming, hops = relation
        if link_type == "uses" and not incoming:
            return {anchor for anchor, _ in self.get_used_resources(resource, hops)}
        if link_type not in ("contains", "has-a"):
            return None
        if incoming:
            return {anchor for anchor, _ in self.get_ancestors(resource, link_type, hops)}
        anchor = resource[0]
        if anchor.blueprint.span > SMALL_SPAN and (
            link_type == "has-a" or anchor.blueprint.contains_anchors
        ):
            return None
        if link_type == "has-a":
            return self._working_set.get_members(anchor, single_hop=hops is None)
        return {anchor, *self._working_set.list_descendants(anchor)}

    def _list_used(self, resource: ResourceRef) -> list[ResourceRef]:
        return self._working_set.list_edge_targets(resource, EdgeFlags.USES)

    def _list_parents(self, resource: ResourceRef, grouping: bool) -> list[ResourceRef]:
        return list_containers(resource)[1:2] + (
            self._working_set.list_edge_targets(resource, EdgeFlags.GROUPED) if grouping else []
        )


def _find_path_endpoints(
    starts: Iterable[ResourceRef],
    hops: Hops,
    get_neighbors: Callable[[ResourceRef], list[ResourceRef]],
) -> set[ResourceRef]:
    """Return the endpoints of all paths from `starts` with a length in `hops`.

    The traversal terminates because the cluster graph is acyclic.
    """
    minimum_hops, maximum_hops = hops
    level, length = set(starts), 0
    endpoints: set[ResourceRef] = set()
    while level:
        if length >= minimum_hops:
            endpoints |= level
        if length == maximum_hops:
            break
        level, length = (
            {neighbor for resource in level for neighbor in get_neighbors(resource)},
            length + 1,
        )
    return endpoints
