"""The semantics of a cluster's edges, computed by plain traversals of an Inventory."""

from collections import defaultdict
from functools import cache

from graphmatch.model.resources import (
    NODE_TYPES,
    get_parent_path,
    is_within_path,
    list_ancestor_paths,
)


class ReferenceGraph:
    def __init__(self, inventory):
        self.resources_by_path = {resource.path: resource for resource in inventory.resources}
        self.paths_by_type = defaultdict(list)
        self.edges = {edge_type: defaultdict(set) for edge_type in ("CONTAINS", "HAS_A", "USES")}
        for path, resource in self.resources_by_path.items():
            self.paths_by_type[resource.type].append(path)
            self.edges["CONTAINS"][get_parent_path(path)].add(path)
        for edge_type, source, target in inventory.edges:
            self.edges[edge_type][source].add(target)
        self.used_paths = {edge.target for edge in inventory.edges if edge.kind == "USES"}
        self.nodes = [
            path for path, resource in self.resources_by_path.items() if resource.type in NODE_TYPES
        ]
        for name in (
            "list_descendants",
            "find_reachable",
            "find_link_targets",
            "find_node",
            "is_node_or_container_type",
            "find_debited_pools",
            "find_smallest_scopes",
        ):
            setattr(self, name, cache(getattr(self, name)))

    def is_pool(self, path):
        return self.resources_by_path[path].size is not None

    def is_pool_type(self, resource_type):
        return any(map(self.is_pool, self.paths_by_type[resource_type]))

    def is_node_or_container_type(self, resource_type):
        paths = self.paths_by_type[resource_type]
        return any(is_within_path(node, path) for path in paths for node in self.nodes)

    def get_properties(self, path):
        resource = self.resources_by_path[path]
        builtin_properties = {
            key: getattr(resource, key) for key in ("name", "path", "type", "rank", "size")
        }
        return {**resource.properties, **builtin_properties}

    def count_threads(self, core, limit):
        """Return the number of threads of `core`, capped by `limit` unless that is None."""
        thread_count = self.resources_by_path[core].properties.get("threads", 1)
        return min(thread_count, limit or thread_count)

    def find_node(self, path):
        return next((node for node in self.nodes if is_within_path(path, node)), None)

    def is_inside_node(self, path):
        return self.find_node(path) not in (None, path)

    def is_node_local_request(self, resource_request, parent, sibling_types):
        """Return whether the slot member `resource_request` is matched inside a node.

        For a type that occurs both inside and outside nodes, `sibling_types` and `parent` decide.
        """
        paths = self.paths_by_type[resource_request.type]
        if all(map(self.is_inside_node, paths)) or not any(map(self.is_inside_node, paths)):
            return any(map(self.is_inside_node, paths))
        if not any(
            self.is_inside_node(path)
            for path in paths
            if resource_request.name in (None, self.resources_by_path[path].name)
        ):
            return False
        if any(map(self.is_node_or_container_type, sibling_types)):
            return False
        parent_paths = self.paths_by_type[parent.resource_request.type] if parent else ()
        return not self._follow_edges(
            [path for path in parent_paths if not self.find_node(path)], "CONTAINS"
        ) & set(paths)

    def can_supply(self, pool, node, is_named):
        """Return whether `pool` can supply `node`. Indirect use requires `is_named`."""
        users = {source for source, targets in self.edges["USES"].items() if pool in targets}
        node_paths = {node, *list_ancestor_paths(node), *self.list_descendants(node)}
        if is_named:
            return all(map(self.is_pool, users)) or pool in self._walk_edges(
                node_paths, ("USES",), (1, None)
            )
        same_type_paths = self.paths_by_type[self.resources_by_path[pool].type]
        has_direct_users = any(
            not self.is_pool(source) and set(same_type_paths) & targets
            for source, targets in self.edges["USES"].items()
        )
        return not (users and has_direct_users) or bool(users & node_paths)

    def list_descendants(self, path):
        return {
            other
            for other in self.resources_by_path
            if other != path and is_within_path(other, path)
        }

    def find_reachable(self, path):
        """Return the paths that any CONTAINS edges and at most one HAS_A reach from `path`."""
        member_paths = self._follow_edges({path} | self.list_descendants(path), "HAS_A")
        return self.list_descendants(path).union(
            member_paths, *map(self.list_descendants, member_paths)
        )

    def find_candidates(self, parent, resource_type):
        """Return the paths that can match a child of `parent` with type `resource_type`."""
        paths = [
            path
            for path in self.paths_by_type[resource_type]
            if path in self.find_reachable(parent)
        ]
        if not self.paths_by_type[resource_type] or not self.is_pool(
            self.paths_by_type[resource_type][0]
        ):
            return paths
        direct = self._follow_edges({parent}, "CONTAINS", "HAS_A").intersection(paths)
        if direct and self.find_node(parent) is None:
            return sorted(direct)
        return paths or [
            path for path in self.paths_by_type[resource_type] if path in self.find_used(parent)
        ]

    def find_used(self, path):
        return self._follow_edges({path, *list_ancestor_paths(path)}, "USES")

    def find_link_targets(self, source, link_type, hops, target_type):
        """Return the paths of `target_type` at which a `link_type` link from `source` may end."""
        if link_type == "has-a" and hops is None:
            paths = self.find_reachable(source)
        elif link_type == "uses":
            paths = self._walk_edges(
                {source, *list_ancestor_paths(source)}, ("USES",), hops or (1, 1)
            )
            paths |= {
                path
                for path in self.resources_by_path
                if self.is_pool(path) and path not in self.used_paths
            }
        else:
            edge_types = ("CONTAINS", "HAS_A") if link_type == "has-a" else ("CONTAINS",)
            paths = self._walk_edges({source}, edge_types, hops or (1, None))
        return paths.intersection(self.paths_by_type[target_type])

    def find_debited_pools(self, pool):
        """Return `pool` and the upstream pools of its type, which a debit from it also reduces."""
        upstream_paths = self._walk_edges({pool}, ("USES",), (1, None))
        return {pool} | upstream_paths.intersection(
            self.paths_by_type[self.resources_by_path[pool].type]
        )

    def find_smallest_scopes(self, resource_types):
        """Return the smallest resources that contain all of `resource_types`."""
        containers = [
            scope
            for scope in self.resources_by_path
            if resource_types
            <= {self.resources_by_path[part].type for part in self.list_descendants(scope)}
        ]
        return [
            path for path in containers if not self.list_descendants(path).intersection(containers)
        ]

    def _follow_edges(self, paths, *edge_types):
        return {
            target
            for edge_type in edge_types
            for path in paths
            for target in self.edges[edge_type].get(path, ())
        }

    def _walk_edges(self, frontier, edge_types, hops):
        minimum, maximum = hops
        paths, length = set(), 0
        while frontier and (maximum is None or length <= maximum):
            paths |= frontier if length >= minimum else set()
            frontier, length = self._follow_edges(frontier, *edge_types), length + 1
        return paths
