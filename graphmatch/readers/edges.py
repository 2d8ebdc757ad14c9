"""Validation of a draft's edges."""

from collections import defaultdict
from collections.abc import Container
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Literal

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import Position
from graphmatch.model.resources import Edge, get_parent_path
from graphmatch.readers.draft import ClusterDraft, make_error_at
from graphmatch.readers.limits import check_edge_count


def check_edges(draft: ClusterDraft, paths: Container[str]) -> None:
    """Raise `InputError` if an edge has an unknown type, ends outside `paths` or is in a cycle."""
    check_edge_count(len(draft.edges), Position(draft.source))
    predecessors: dict[str, dict[str, list[str]]] = {
        edge_type: defaultdict(list) for edge_type in ("HAS_A", "USES")
    }
    for (edge_type, source, target), origin in draft.edges.items():
        if edge_type not in predecessors:
            raise make_error_at(
                origin, f"a link must be HAS_A or USES, not {describe_value(edge_type)}."
            )
        for endpoint in (source, target):
            if endpoint not in paths:
                raise make_error_at(
                    origin, f"a link ends at {describe_value(endpoint)}, which is not a resource."
                )
        predecessors[edge_type][target].append(source)
    _add_containment_edges(predecessors["HAS_A"])
    _check_acyclic(draft, "HAS_A", predecessors["HAS_A"])
    _check_acyclic(draft, "USES", predecessors["USES"])


def _add_containment_edges(predecessors: dict[str, list[str]]) -> None:
    """Add to `predecessors` the CONTAINS edges that can be part of a HAS_A cycle.

    These are the edges from the root down to the source of each HAS_A edge.
    """
    visited = set()
    for path in [path for paths in predecessors.values() for path in paths]:
        while path not in visited and (parent_path := get_parent_path(path)):
            visited.add(path)
            predecessors[path].append(parent_path)
            path = parent_path


def _check_acyclic(
    draft: ClusterDraft, edge_type: Literal["HAS_A", "USES"], predecessors: dict[str, list[str]]
) -> None:
    """Raise `InputError` at the last-defined edge of a cycle, if `predecessors` has one."""
    try:
        TopologicalSorter(predecessors).prepare()
    except CycleError as error:
        cycle: list[str] = error.args[1]
        cycle_edges = {Edge(edge_type, *endpoints) for endpoints in pairwise(cycle)}
        closing_edge = next(edge for edge in reversed(draft.edges) if edge in cycle_edges)
        cycle_text = " -> ".join(cycle if len(cycle) < 10 else [*cycle[:8], "…", cycle[-1]])
        raise make_error_at(
            draft.edges[closing_edge], f"this link closes a cycle: {cycle_text}."
        ) from None
