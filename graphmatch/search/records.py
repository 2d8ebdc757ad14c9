"""Reads and edits a job's stored matches, in the form that `build_placement` writes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from graphmatch.model.plans import PlanNode
from graphmatch.model.resources import list_ancestor_paths
from graphmatch.search.placement import MatchAttributes, MatchRecord, StoredRecord

type PathPredicate = Callable[[str], bool]


def make_subtree_predicate(paths: Collection[str]) -> PathPredicate:
    """Return a predicate that accepts each of `paths` and every path below one of them."""
    roots = frozenset(paths)
    if not roots:
        return roots.__contains__
    return lambda path: path in roots or not roots.isdisjoint(list_ancestor_paths(path))


def read_records(records: Iterable[StoredRecord]) -> Iterator[MatchRecord]:
    return map(MatchRecord.from_stored, records)


def get_attributes(record: StoredRecord) -> MatchAttributes:
    return MatchRecord.from_stored(record).attributes


def iter_records(records: Sequence[StoredRecord]) -> Iterator[StoredRecord]:
    """Yield `records` and their descendants in preorder, in their stored form."""
    return (stored for stored, _ in _walk_records(records))


def list_record_paths(records: Sequence[StoredRecord]) -> list[str]:
    """Return the paths of `records` and their descendants."""
    return [path for _, record in _walk_records(records) for path in record.paths]


def get_task_capacities(records: Sequence[StoredRecord]) -> dict[str, int]:
    """Map the path of each replacement node to the core count of the node that it replaced.

    Layouts use that count instead of the node's own, so that tasks keep their assignment.
    """
    return {
        record.paths[0]: record.attributes["room"]
        for _, record in _walk_records(records)
        if "room" in record.attributes
    }


def set_task_capacities(records: Sequence[StoredRecord], capacities: Mapping[str, int]) -> None:
    """Store `capacities`, by node path, in `records` in place; see `get_task_capacities`."""
    for stored, record in _walk_records(records) if capacities else ():
        if record.paths and record.paths[0] in capacities:
            record.attributes["room"] = capacities[record.paths[0]]
            stored[:] = record.to_stored()


def remove_records(
    records: Sequence[StoredRecord], removed: Sequence[StoredRecord]
) -> Sequence[StoredRecord]:
    """Return `records` without the subtrees in `removed`, which are compared by identity."""
    removed_ids = set(map(id, removed))

    def filter_records(siblings: Sequence[StoredRecord]) -> list[StoredRecord]:
        retained = (stored for stored in siblings if id(stored) not in removed_ids)
        return [
            record._replace(children=filter_records(record.children)).to_stored()
            for record in read_records(retained)
        ]

    return filter_records(records) if removed else records


def prune_records(
    records: Sequence[StoredRecord],
    parent: PlanNode,
    is_lost: PathPredicate,
    keeps_pools: bool = False,
) -> list[StoredRecord]:
    """Return `records`, the children of a match of `parent`, without the paths `is_lost` accepts.

    A slot or shared container that loses all its members is removed too. Pools count as members
    only if it has no others, or with `keeps_pools`.
    """
    plan_nodes = {source.key: child for child in parent.children for source in child.origins}
    retained = []
    for record in read_records(records):
        plan_node = plan_nodes[record.key]
        indexes = [index for index, path in enumerate(record.paths) if not is_lost(path)]
        children = (
            prune_records(record.children, plan_node, is_lost, keeps_pools)
            if record.children
            else []
        )
        nested = [child for child in plan_node.children if not child.is_far_end]
        members = [child for child in nested if keeps_pools or not child.is_pool] or nested
        member_keys = {source.key for member in members for source in member.origins}
        is_emptied = (
            member_keys
            and not plan_node.is_job_exclusive
            and not any(child.key in member_keys for child in read_records(children))
        )
        if (indexes or not record.paths) and not is_emptied:
            attributes = record.attributes.copy()
            if plan_node.is_pool:
                attributes["amounts"] = [attributes["amounts"][index] for index in indexes]
            elif "threads" in attributes:
                attributes["threads"] = [attributes["threads"][index] for index in indexes]
            paths = [record.paths[index] for index in indexes]
            retained.append(MatchRecord(record.key, paths, children, attributes).to_stored())
    return retained


def mark_movable_records(
    records: Sequence[StoredRecord], is_lost: PathPredicate, nodes: Collection[str]
) -> list[StoredRecord]:
    """Return `records` with "moves" set on each that may leave one of `nodes` with a lost part.

    A record is marked only if each slot in it has a lost path, so that no unaffected task moves.
    """

    def has_lost_path(stored: StoredRecord) -> bool:
        return any(map(is_lost, list_record_paths([stored])))

    is_in_nodes = make_subtree_predicate(nodes)
    marked = []
    for stored in records:
        key, paths, children, attributes = MatchRecord.from_stored(stored)
        slots = (child for child in iter_records(children) if "tasks" in get_attributes(child))
        is_affected = children and paths and is_in_nodes(paths[0]) and has_lost_path(stored)
        if is_affected and all(map(has_lost_path, slots)):
            attributes = attributes | {"moves": True}
        else:
            children = mark_movable_records(children, is_lost, nodes)
        marked.append(MatchRecord(key, paths, children, attributes).to_stored())
    return marked


def _walk_records(records: Sequence[StoredRecord]) -> Iterator[tuple[StoredRecord, MatchRecord]]:
    for stored in records:
        record = MatchRecord.from_stored(stored)
        yield stored, record
        if record.children:
            yield from _walk_records(record.children)
