"""GRUG: Fluxion's GraphML recipe, in which each edge multiplies or associates resources."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from math import prod

from graphmatch.model.resources import Edge, Resource
from graphmatch.readers import limits
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.flux import get_pool_size, is_explicit_name
from graphmatch.readers.grug_recipe import GrugRecipe, GrugStep, GrugVertex, read_recipe
from graphmatch.readers.xml_tree import XmlElement


def read_grug(root: XmlElement) -> ClusterDraft:
    draft = ClusterDraft(root.position.source, lenient=True)
    recipe = read_recipe(root, draft.warnings)
    _check_recipe_size(recipe)
    generator = _GrugGenerator(draft)
    paths_by_vertex = {
        vertex: generator.create_resources(vertex, [("", 0)]) for vertex in recipe.roots
    }
    for step in recipe.steps:
        sources = paths_by_vertex[step.source]
        if step.method == "multiply":
            paths_by_vertex[step.target] = generator.create_resources(
                step.target, _iter_instances(step, sources)
            )
        else:
            paths_by_vertex[step.target] = generator.add_associations(step, sources)
    return draft


def _check_recipe_size(recipe: GrugRecipe) -> None:
    """Raise `InputError` if expanding `recipe` would exceed the resource limit."""
    counts = dict.fromkeys(recipe.roots, 1)
    totals = Counter(vertex.type for vertex in recipe.roots)
    for step in recipe.steps:
        if step.method == "multiply":
            counts[step.target] = counts[step.source] * step.scale
            totals[step.target.type] += counts[step.target]
            limits.check_resource_count(totals.total(), step.position)
        else:
            counts[step.target] = totals[step.target.type]


def _iter_instances(step: GrugStep, parent_paths: list[str]) -> Iterator[tuple[str, int | str]]:
    """Yield the parent path and id of each resource that `step` creates.

    Ids restart `step.id_scope` levels above the parent. A negative scope gives empty ids.
    """
    period = prod(step.ancestor_scales[: step.id_scope])
    stride = step.id_stride if step.id_scope else 1
    for parent_index, parent_path in enumerate(parent_paths):
        first_offset = parent_index % period * step.scale
        for offset in range(first_offset, first_offset + step.scale):
            yield parent_path, step.id_start + offset * stride if step.id_scope >= 0 else ""


class _GrugGenerator:
    def __init__(self, draft: ClusterDraft) -> None:
        self.draft = draft
        self.paths_by_type: dict[str, list[str]] = defaultdict(list)
        self.ranks = count()

    def create_resources(
        self, vertex: GrugVertex, instances: Iterable[tuple[str, int | str]]
    ) -> list[str]:
        """Add a resource for each (parent path, id) of `instances`, and return the new paths."""
        resource_type, size, unit = (
            vertex.type,
            get_pool_size(vertex.size, vertex.unit),
            vertex.unit,
        )
        paths = []
        for parent_path, instance_id in instances:
            name = f"{vertex.basename}{instance_id}"
            path = f"{parent_path}/{name}"
            limits.check_path_length(len(path), vertex.position)
            rank = next(self.ranks) if resource_type == "node" else None
            named = is_explicit_name(name, resource_type)
            self.draft.add_resource(
                Resource(path, name, resource_type, size, unit, rank, named=named), vertex.position
            )
            paths.append(path)
        self.paths_by_type[resource_type] += paths
        return paths

    def add_associations(self, step: GrugStep, sources: list[str]) -> list[str]:
        """Add HAS_A edges from `sources` to resources of the target type; return the targets.

        `associate_by_path_in` links only resources that have a common ancestor.
        """
        by_path = step.method == "associate_by_path_in"
        targets = defaultdict(list)
        for path in self.paths_by_type[step.target.type]:
            targets[_get_ancestor_path(path, step.target_levels) if by_path else ""].append(path)
        target_groups = [
            targets[_get_ancestor_path(source, step.source_levels) if by_path else ""]
            for source in sources
        ]
        limits.check_edge_count(len(self.draft.edges) + sum(map(len, target_groups)), step.position)
        for source, group in zip(sources, target_groups, strict=True):
            for target in group:
                self.draft.edges.setdefault(Edge("HAS_A", source, target), step.position)
        return list(dict.fromkeys(target for group in target_groups for target in group))


def _get_ancestor_path(path: str, levels: int) -> str:
    return path.rsplit("/", levels)[0]
