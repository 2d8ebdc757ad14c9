"""The `links` of a cluster file: patterns whose ends are names, hostlists or paths."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Literal

from graphmatch.formats import hostlists
from graphmatch.formats.documents import Field, describe_value
from graphmatch.jobspecs import parse_path_pattern
from graphmatch.model.errors import InputError, format_suggestion
from graphmatch.model.patterns import Pattern, PatternNode
from graphmatch.model.resources import Edge, Resource
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.limits import check_edge_count

_EDGE_TYPES: dict[str, Literal["HAS_A", "USES"]] = {"has-a": "HAS_A", "uses": "USES"}
_EXAMPLE = "(switch0)-[has-a]->(node[0-3])"


def read_links(field: Field, draft: ClusterDraft) -> None:
    """Add an edge to `draft` for each source and target pair of each link in `field`."""
    resolver = EndpointResolver(draft.resources)
    edge_count = 0
    for item in field.read_list(or_one=True):
        pattern = _parse_link(item)
        try:
            endpoint_paths = [resolver.resolve_paths(node) for node in pattern.nodes]
        except InputError as error:
            raise item.make_error(error.message) from None
        for edge in pattern.edges:
            sources, targets = endpoint_paths[edge.source], endpoint_paths[edge.target]
            edge_count += len(sources) * len(targets)
            check_edge_count(edge_count, item)
            for source, target in product(sources, targets):
                draft.edges.setdefault(Edge(_EDGE_TYPES[edge.kind], source, target), item)


def _parse_link(item: Field) -> Pattern:
    if not isinstance(item.value, str):
        raise item.make_type_error(f"a link such as {_EXAMPLE}")
    try:
        pattern = parse_path_pattern(item.value)
    except InputError as error:
        raise _translate_error_position(item, error) from None
    if not pattern.edges or pattern.where:
        raise item.make_type_error(f"a link such as {_EXAMPLE}")
    if any(edge.kind not in _EDGE_TYPES or edge.hops for edge in pattern.edges):
        raise item.make_error(
            'a link here is one "has-a" or "uses" edge. Nest with the key "contains".'
        )
    return pattern


def _translate_error_position(item: Field, error: InputError) -> InputError:
    """Return the pattern parser's `error` with its position translated to `item`'s file."""
    relocated = item.make_error(error.message)
    pattern_position, file_position = error.position, relocated.position
    if (
        pattern_position
        and file_position
        and (start := file_position.text.find(item.value, file_position.column - 1)) >= 0
    ):
        relocated.position = replace(file_position, column=start + max(pattern_position.column, 1))
    return relocated


class EndpointResolver:
    """Resolves link endpoints to resource paths, ignoring case."""

    def __init__(self, resources: Sequence[Resource]) -> None:
        self.resources = resources
        self.indexes: dict[bool, dict[str, list[Resource]]] = {}
        self.path_cache: dict[str, str] = {}

    def resolve_paths(self, endpoint: PatternNode) -> list[str]:
        """Return the paths of the resources that `endpoint` names."""
        if endpoint.word is None or endpoint.properties or endpoint.where:
            raise InputError(f"each end of a link is a name, a hostlist or a path: {_EXAMPLE}.")
        names = (
            [endpoint.word]
            if self._find_matches(endpoint.word)
            else hostlists.expand_hostlist(endpoint.word)
        )
        for name in names:
            if name not in self.path_cache:
                self.path_cache[name] = self.resolve_unique(name).path
        return [self.path_cache[name] for name in names]

    def _find_matches(self, name: str) -> list[Resource]:
        return self._get_index(name).get(name.lower(), [])

    def _get_index(self, name: str) -> dict[str, list[Resource]]:
        """Return the resources by path if `name` is a path, else by name. Build it on first use."""
        is_path = name.startswith("/")
        if is_path not in self.indexes:
            index = self.indexes[is_path] = defaultdict(list)
            for resource in self.resources:
                index[(resource.path if is_path else resource.name).lower()].append(resource)
        return self.indexes[is_path]

    def resolve_unique(self, name: str) -> Resource:
        """Return the one resource that `name` identifies, or raise `InputError`.

        An exact spelling takes precedence, then an explicit name over a generated one.
        """
        matches = self._find_matches(name)
        if not matches:
            suggestion = format_suggestion(name, islice(self._get_index(name), 20_000))
            if all(resource.type != "node" for resource in self.resources):
                suggestion += " To add this file to a loaded cluster, load it with --overlay."
            raise InputError(f"no resource is called {describe_value(name)}.{suggestion}")
        exact_matches = [
            resource for resource in matches if name in (resource.name, resource.path)
        ] or matches
        candidates = [resource for resource in exact_matches if resource.named] or exact_matches
        # Duplicate paths are not reported here: validation gives a more specific error.
        if any(resource.path != candidates[0].path for resource in candidates):
            path_list = ", ".join(resource.path for resource in candidates[:5]) + ", …" * (
                len(candidates) > 5
            )
            raise InputError(
                f"{describe_value(name)} fits {len(candidates)} resources: "
                f"{path_list}. Give a path."
            )
        return candidates[0]
