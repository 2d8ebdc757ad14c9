"""A cluster from an R document: its scheduling graph, if any, plus its execution targets."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from graphmatch.formats.documents import Field
from graphmatch.model.refusals import format_timestamp
from graphmatch.model.resources import EXPIRATION_PROPERTY, NODE_TYPES, Resource, get_parent_path
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.flux import DEFAULT_ROOT_NAME, is_explicit_name, make_broker
from graphmatch.readers.jgf import read_jgf
from graphmatch.readers.limits import check_path_length, check_resource_count
from graphmatch.readers.r_document import ExecutionTarget, read_execution, read_targets, read_times
from graphmatch.readers.records import LenientMapping, read_idset


def read_r(root: Field) -> ClusterDraft:
    draft = _read_scheduling_graph(root)
    execution = read_execution(root)
    add_targets(draft, execution)
    if (expiration := read_times(execution)[1]) is not None:
        properties = {**draft.resources[0].properties, EXPIRATION_PROPERTY: expiration}
        draft.update_resource(0, properties=properties)
        draft.warnings.append(
            f"The resources expire at {format_timestamp(expiration)}. No job can run after that."
        )
    return draft


def add_targets(draft: ClusterDraft, execution: LenientMapping) -> None:
    """Give each target of `execution` a node in `draft`, with its rank and properties."""
    targets, properties = read_targets(execution), read_properties_by_rank(execution)
    rank_counts = Counter(target.host for target in targets)
    node_indexes = match_targets(draft.resources, targets)
    for index, resource in enumerate(draft.resources):
        if resource.rank is not None:  # stale if Flux has re-ranked the targets
            draft.update_resource(index, rank=None)
    parent_paths = {get_parent_path(resource.path) for resource in draft.resources}
    for target in targets:
        rank, host, _, origin = target
        if rank not in node_indexes:
            parent = draft.resources[0]
            if rank_counts[host] > 1:
                draft.add_resource(parent := make_broker(parent.path, rank), origin)
            node_indexes[rank], path = len(draft.resources), f"{parent.path}/{host}"
            check_path_length(len(path), origin)
            node = Resource(path, host, "node", named=is_explicit_name(host, "node"))
            draft.add_resource(node, origin)
        node = draft.resources[node_indexes[rank]]
        flags = dict.fromkeys(properties.get(rank, ()), True)
        draft.update_resource(
            node_indexes[rank], rank=rank, properties={**flags, **node.properties}
        )
        # Fluxion's shorthand format omits the children of whole nodes.
        if node.path not in parent_paths:
            _add_parts(draft, node.path, target)


def match_targets(
    resources: Sequence[Resource], targets: Sequence[ExecutionTarget]
) -> dict[int, int]:
    """Map the rank of each of `targets` to the index of its node in `resources`, if it has one.

    Among the nodes with its host name, a target takes the one with its rank, or else the first.
    """
    indexes_by_host: dict[str, dict[object, int]] = defaultdict(dict)
    for index, resource in enumerate(resources):
        if resource.type in NODE_TYPES:
            indexes = indexes_by_host[resource.name]
            indexes[resource.path if resource.rank in indexes else resource.rank] = index
    node_indexes = {
        rank: indexes_by_host[host].pop(rank)
        for rank, host, *_ in targets
        if rank in indexes_by_host[host]
    }
    for rank, host, *_ in targets:
        if rank not in node_indexes and (indexes := indexes_by_host[host]):
            node_indexes[rank] = indexes.pop(next(iter(indexes)))
    return node_indexes


def _read_scheduling_graph(root: Field) -> ClusterDraft:
    document = LenientMapping(root)
    if "scheduling" in document and "graph" in LenientMapping(document["scheduling"]):
        draft = read_jgf(document["scheduling"])
    else:
        draft = ClusterDraft(root.document.source, lenient=True)
    if not draft.resources:
        draft.add_resource(Resource(f"/{DEFAULT_ROOT_NAME}", DEFAULT_ROOT_NAME, "cluster"), root)
    return draft


def read_properties_by_rank(execution: LenientMapping) -> dict[int, list[str]]:
    names_by_rank = defaultdict(list)
    rank_count = 0
    fields = execution["properties"].read_mapping() if "properties" in execution else {}
    for name, field in fields.items():
        ranks = read_idset(field)
        rank_count += len(ranks)
        check_resource_count(rank_count, field)
        for rank in ranks:
            names_by_rank[rank].append(name)
    return names_by_rank


def _add_parts(draft: ClusterDraft, node_path: str, target: ExecutionTarget) -> None:
    for resource_type, logical_ids in sorted(target.parts.items()):
        for logical_id in logical_ids:
            name = f"{resource_type}{logical_id}"
            draft.add_resource(Resource(f"{node_path}/{name}", name, resource_type), target.origin)
