"""Identifies the added resources that a reload's removed resources were moved or renamed to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import takewhile
from operator import eq

from graphmatch.model.resources import NODE_TYPES, Resource, get_parent_path
from graphmatch.store.anchoring import Anchoring

type ResourceIndex = Mapping[str, tuple[Resource, str]]  # by path: the resource and its anchor path
type _Key = tuple[str, str]  # type and name


class ClusterVersion:
    """The old or the new cluster. `exclusive` has the resources whose path the other lacks."""

    def __init__(
        self, anchoring: Anchoring, resources: ResourceIndex, other: ResourceIndex
    ) -> None:
        self.anchoring, self._resources = anchoring, resources
        self.exclusive = {path: row[0] for path, row in resources.items() if path not in other}

    def get_node(self, path: str) -> str | None:
        """Return the path of the node that contains `path`, a key of `exclusive`."""
        anchor = self._resources[path][1]
        return anchor if anchor != path and self._resources[anchor][0].type in NODE_TYPES else None

    @cached_property
    def paths_by_key(self) -> dict[tuple[str | None, _Key], list[str]]:
        """The exclusive paths, by containing node and key."""
        index = defaultdict(list)
        for path, resource in self.exclusive.items():
            index[self.get_node(path), _get_key(resource)].append(path)
        return dict(index)

    @cached_property
    def children(self) -> dict[str, list[str]]:
        """The exclusive paths, by container."""
        index = defaultdict(list)
        for path in self.exclusive:
            index[get_parent_path(path)].append(path)
        return dict(index)

    @cached_property
    def unique_paths(self) -> dict[_Key, str]:
        """The exclusive paths whose name the user gave, and that is unique in its type."""
        entries = self.anchoring.entries.values()
        counts = Counter(
            _get_key(r) for entry in entries for r in self.anchoring.iter_resources(entry)
        )
        keys = ((_get_key(r), path) for path, r in self.exclusive.items() if r.named)
        return {key: path for key, path in keys if counts[key] == 1}

    @cached_property
    def links(self) -> dict[str, set[tuple[str, bool, str]]]:
        """By path: the kind, the direction and the other end of each HAS_A and USES edge."""
        index = defaultdict(set)
        for edge_type, source, target in self.anchoring.edges:
            index[source].add((str(edge_type), True, target))
            index[target].add((str(edge_type), False, source))
        return dict(index)

    def has_same_name(self, resource: Resource) -> bool:
        """Whether an exclusive resource outside nodes has the type and name of `resource`."""
        return (None, _get_key(resource)) in self.paths_by_key


class SuccessorFinder:
    def __init__(self, old: ClusterVersion, new: ClusterVersion) -> None:
        self._old, self._new = old, new
        self._cache: dict[str, list[str]] = {}

    def find_paths(self, path: str) -> list[str]:
        """Return the new paths of the old resource `path`: several if it is ambiguous."""
        if path not in self._old.exclusive:
            return [path]
        if path not in self._cache:
            self._cache[path] = self._search_paths(path)
        return self._cache[path]

    def _search_paths(self, path: str) -> list[str]:
        resource = self._old.exclusive[path]
        candidates = self._match_name(path)
        if len(candidates) > 1:
            containers = self.find_paths(get_parent_path(path))
            return [
                candidate for candidate in candidates if get_parent_path(candidate) in containers
            ] or candidates
        if candidates or resource.type in NODE_TYPES:  # a node's name is its identity
            return candidates
        return self._match_contents(path) or self._match_links(path)

    def _match_name(self, path: str) -> list[str]:
        """Match type and name, within the same node for a part. The longest path suffix wins."""
        old, new = self._old, self._new
        key, node = _get_key(old.exclusive[path]), old.get_node(path)
        scopes: Iterable[str | None] = self.find_paths(node) if node else [None]
        candidates = [
            candidate for scope in scopes for candidate in new.paths_by_key.get((scope, key), ())
        ]
        if len(candidates) > 1:
            lengths = [_count_common_suffix(path, candidate) for candidate in candidates]
            longest = max(lengths)
            return [c for c, length in zip(candidates, lengths, strict=True) if length == longest]
        if not candidates and old.exclusive[path].named and key in old.unique_paths:
            return [new.unique_paths[key]] if key in new.unique_paths else []
        return candidates

    def _match_contents(self, path: str) -> list[str]:
        """Match renamed containers that received children from `path` and from nowhere else."""
        moved: set[str] = set()
        for child in self._old.children.get(path, ()):
            matches = self._match_name(child) or self._match_contents(child)
            moved.update(matches if len(matches) == 1 else ())
        return [
            container
            for container in sorted({get_parent_path(child) for child in moved})
            if self._is_rename_candidate(path, container)
            and all(
                child in moved or not self._old.has_same_name(self._new.exclusive[child])
                for child in self._new.children[container]
            )
        ]

    def _match_links(self, path: str) -> list[str]:
        """Match renamed resources, such as a switch or a PDU, that have the same edges."""
        expected_links = {
            (edge_type, is_outgoing, new_end)
            for edge_type, is_outgoing, end in self._old.links.get(path, ())
            for new_end in (self._match_name(end) if end in self._old.exclusive else [end])
        }
        if not expected_links:
            return []
        edge_type, is_outgoing, end = min(expected_links)
        return sorted(
            candidate
            for other_edge_type, is_source, candidate in self._new.links.get(end, ())
            if (other_edge_type, is_source) == (edge_type, not is_outgoing)
            and self._is_rename_candidate(path, candidate)
            and self._new.links[candidate] == expected_links
        )

    def _is_rename_candidate(self, path: str, candidate: str) -> bool:
        added = self._new.exclusive.get(candidate)
        return (
            added is not None
            and added.type == self._old.exclusive[path].type
            and not self._old.has_same_name(added)
        )


def _count_common_suffix(path: str, other_path: str) -> int:
    """Return the number of trailing names that the two paths share."""
    matches = map(eq, path.split("/")[::-1], other_path.split("/")[::-1], strict=False)
    return sum(takewhile(bool, matches))


def _get_key(resource: Resource) -> _Key:
    return resource.type, resource.name
