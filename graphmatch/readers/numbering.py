"""Node ranks, and the logical ids of the cores and GPUs within a node."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count

from graphmatch.model.resources import NODE_TYPES, Resource, parse_name_index
from graphmatch.readers.draft import ClusterDraft

NUMBERED_TYPES = ("core", "gpu")
MAX_ID = 2**31 - 1


def assign_node_ranks(draft: ClusterDraft) -> None:
    """Validate explicit ranks, and give unranked nodes the following ranks in file order."""
    path_by_rank: dict[int, str] = {}
    unranked_indexes = []
    for index, resource in enumerate(draft.resources):
        rank = resource.rank
        if resource.type not in NODE_TYPES:
            if rank is not None:
                draft.update_resource(index, rank=None)
        elif rank is None:
            unranked_indexes.append(index)
        elif not 0 <= rank <= MAX_ID:
            raise draft.make_error(index, f"a rank must be from 0 to {MAX_ID:,}.")
        elif path_by_rank.setdefault(rank, resource.path) != resource.path:
            raise draft.make_error(
                index, f"{resource.path} and {path_by_rank[rank]} both have rank {rank}."
            )
    for index, rank in zip(unranked_indexes, count(max(path_by_rank, default=-1) + 1)):
        draft.update_resource(index, rank=rank)


def assign_logical_ids(draft: ClusterDraft, node_path_by_path: Mapping[str, str]) -> None:
    """Set the property `id` on a node's cores or GPUs unless each has a unique logical id."""
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, resource in enumerate(draft.resources):
        if resource.type in NUMBERED_TYPES and (node_path := node_path_by_path[resource.path]):
            groups[node_path, resource.type].append(index)
    for indexes in groups.values():
        parts = [draft.resources[index] for index in indexes]
        for index, part in zip(indexes, parts, strict=True):
            if part.properties and not _is_valid_id(part.properties.get("id", 0)):
                raise draft.make_error(index, f'the "id" of a {part.type} must be a whole number.')
        logical_ids = {get_logical_id(part) for part in parts}
        if None in logical_ids or len(logical_ids) < len(parts):
            for logical_id, (index, part) in enumerate(zip(indexes, parts, strict=True)):
                draft.update_resource(index, properties={**part.properties, "id": logical_id})


def get_logical_id(part: Resource) -> int | None:
    """Return the property `id` of `part`, else the index in a name like `core3`, else None."""
    logical_id = part.properties.get("id")
    if type(logical_id) is int:
        return logical_id
    return None if part.named else parse_name_index(part.name, part.type)


def _is_valid_id(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_ID
