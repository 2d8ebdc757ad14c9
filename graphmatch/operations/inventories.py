"""Reads the cluster, or the part of it that a job is on, back as an inventory."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from graphmatch.model.anchors import Anchor, ResourceRef
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.jobs import Job, Task
from graphmatch.model.resources import Inventory, PropertyRule
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.layouts import Layout, bind_tasks, get_layout
from graphmatch.search.records import get_task_capacities, make_subtree_predicate
from graphmatch.search.working_set import BY_POSITION, WorkingSet
from graphmatch.store.resources import build_inventory, read_anchoring


def read_cluster_inventory(uow: UnitOfWork) -> Inventory:
    """Return the inventory of the whole cluster."""
    anchoring = read_anchoring(uow.transaction, uow.anchors.list_properties())
    return build_inventory(anchoring, uow.ledger.catalog.schema)


def read_job_inventory(job: Job, uow: UnitOfWork) -> Inventory:
    """Return the anchors that `job` holds, their ancestors, and descendants of exclusive holds."""
    working_set = uow.working_set
    resources = working_set.locate(hold.path for hold in job.holds)
    owned = (
        resources[hold.path][0] for hold in job.holds if hold.exclusive and hold.path in resources
    )
    anchors = [
        descendant for anchor in owned for descendant in working_set.list_descendants(anchor)
    ]
    return read_enclosing_inventory(
        uow, [*anchors, *(a for a, _ in resources.values())], uow.ledger.catalog.schema
    )


def read_enclosing_inventory(
    uow: UnitOfWork, anchors: Iterable[Anchor], schema: tuple[PropertyRule, ...] = ()
) -> Inventory:
    """Return the inventory of `anchors` and their ancestors."""
    paths = list({ancestor.path for anchor in anchors for ancestor in anchor.list_ancestors()})
    stored = list(uow.anchors.fetch_properties(paths).values())
    return build_inventory(read_anchoring(uow.transaction, stored), schema)


def list_job_tasks(job: Job, uow: UnitOfWork) -> list[Task]:
    """Return the tasks of `job` in rank order, each bound to its resources."""
    working_set = uow.working_set
    resources = working_set.locate(path for slot in job.slots for path in slot.resources)
    is_owned = make_subtree_predicate([hold.path for hold in job.holds if hold.exclusive])
    layout, capacities = get_layout(job.layout), get_task_capacities(job.matches)
    tasks: list[Task] = []
    for index, slot in enumerate(job.slots):
        if not slot.tasks:
            continue
        slot_resources = [(path, resources[path]) for path in slot.resources if path in resources]
        # A node that contributes only a pool, such as a storage server, runs no tasks.
        discrete_resources = [
            (path, (a, part))
            for path, (a, part) in slot_resources
            if not a.blueprint.pools >> part & 1
        ]
        usable: dict[Anchor, dict[ResourceRef, None]] = {}
        for path, resource in discrete_resources or slot_resources:
            for anchor, mask in _iter_usable_parts(working_set, resource, is_owned(path)):
                if anchor.blueprint.is_node or anchor.blueprint.parts_by_type.get("core", 0) & mask:
                    parts = usable.setdefault(anchor, {})
                    parts |= dict.fromkeys((anchor, part) for part in iter_bits(mask))
        nodes = {anchor: list(parts) for anchor, parts in usable.items()}
        stable_layout = partial(
            _distribute_tasks, layout, [capacities.get(anchor.path) for anchor in nodes]
        )
        tasks += bind_tasks(index, slot, nodes, stable_layout)
    return sorted(tasks)


def _distribute_tasks(
    layout: Layout,
    stored_capacities: Sequence[int | None],
    task_count: int,
    capacities: Sequence[int],
) -> Sequence[Sequence[int]]:
    """Apply `layout`, preferring each node's stored capacity to its current one."""
    return layout(
        task_count,
        [
            stored or capacity
            for stored, capacity in zip(stored_capacities, capacities, strict=True)
        ],
    )


def _iter_usable_parts(
    working_set: WorkingSet, resource: ResourceRef, owned: bool
) -> Iterator[tuple[Anchor, int]]:
    """Yield (anchor, part mask) for `resource` and, if `owned`, its descendants that are up.

    `resource` itself is included regardless of its status.
    """
    anchor, part = resource
    if not owned:
        yield anchor, 1 << part
        return
    blueprint = anchor.blueprint
    subtree_mask = blueprint.subtree_masks[part]
    yield (
        anchor,
        subtree_mask & ~blueprint.include_descendants(anchor.down & subtree_mask & ~(1 << part)),
    )
    for descendant in sorted(working_set.list_descendants(anchor), key=BY_POSITION):
        ancestors = descendant.list_ancestors()
        if not any(ancestor.down & 1 for ancestor in ancestors[: ancestors.index(anchor)]):
            yield (
                descendant,
                descendant.blueprint.all_parts
                & ~descendant.blueprint.include_descendants(descendant.down),
            )
