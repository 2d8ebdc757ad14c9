"""Computes and applies the difference between the stored cluster and a new inventory."""

from collections.abc import Iterable
from typing import Any

from graphmatch.model.catalog import get_type_label
from graphmatch.model.resources import Resource
from graphmatch.model.units import get_unit_ratio
from graphmatch.store.anchoring import Anchoring
from graphmatch.store.database import Transaction
from graphmatch.store.resources import (
    build_anchor_properties,
    build_containment_edges,
    build_resource_properties,
    create_anchors,
    iter_anchor_batches,
    put_blueprints,
)
from graphmatch.store.status_transfer import StatusTransfer


class ClusterDiff:
    def __init__(self, old: Anchoring, new: Anchoring) -> None:
        self._old, self._new = old, new
        paths = {**old.entries, **new.entries}
        rebuilt = [
            path for path in paths if _get_anchor_key(old, path) != _get_anchor_key(new, path)
        ]
        # An anchor that only changed its index in the file has the same parts.
        moved = [path for path in paths if old.entries.get(path) != new.entries.get(path)]
        self.anchors = list(dict.fromkeys(rebuilt + moved))
        self._before, self._after = _index_resources(old, rebuilt), _index_resources(new, rebuilt)
        self.added = [path for path in self._after if path not in self._before]
        self.removed = [path for path in self._before if path not in self._after]
        retained = [path for path in self._after if path in self._before]
        self.changed = [
            p
            for p in retained
            if _get_resource_key(self._before[p][0]) != _get_resource_key(self._after[p][0])
        ]
        self.edges_added = sorted(map(list, new.edges - old.edges))
        self.edges_removed = sorted(map(list, old.edges - new.edges))
        transfer = StatusTransfer(old, new, self._before, self._after)
        new.statuses, self.warnings = transfer.statuses, transfer.warnings

    def list_lost_paths(self) -> list[str]:
        """Return the paths of resources that would be removed, shrink, or change type or unit."""
        pairs = ((self._before[path][0], self._after[path][0]) for path in self.changed)
        return self.removed + [old.path for old, new in pairs if _is_reduced(old, new)]

    def apply(self, transaction: Transaction) -> None:
        """Write the difference in `transaction`. The caller must then recount `anchors`."""
        old, new = self._old, self._new
        transaction.fetch_rows("delete_edges", edges=self.edges_removed)
        transaction.fetch_rows("remove_resources", paths=self.removed)
        new_blueprints = {
            key: blueprint for key, blueprint in new.blueprints.items() if key not in old.blueprints
        }
        put_blueprints(transaction, new_blueprints, old.blueprints.keys() - new.blueprints.keys())
        reused_anchors = {
            anchor for path, (_, anchor) in self._after.items() if path in self._before
        }
        new_anchors = {
            p for p in self.anchors if p in new.entries and p not in old.entries
        } - reused_anchors
        written = {*self.added, *self.changed}
        rows = [
            self._build_resource_row(resource, anchor)
            for path, (resource, anchor) in self._after.items()
            if anchor not in new_anchors
            and path != anchor
            and (path in written or self._before[path][1] != anchor)
        ]
        anchors = [
            new.entries[p] for p in self.anchors if p in new.entries and p not in new_anchors
        ]
        rows += [self._build_resource_row(entry.resource, entry.resource.path) for entry in anchors]
        transaction.fetch_rows("put_resources", resources=rows)
        for chunk, _ in iter_anchor_batches(
            new, (entry for path, entry in new.entries.items() if path in new_anchors)
        ):
            create_anchors(transaction, new, chunk)
        unlinked_paths = [
            path
            for path in self.added
            if path in new_anchors or self._after[path][1] not in new_anchors
        ]
        transaction.fetch_rows(
            "create_edges", edges=build_containment_edges(unlinked_paths) + self.edges_added
        )

    def _build_resource_row(self, resource: Resource, anchor: str) -> dict[str, Any]:
        """Return the row of put_resources.cypher for `resource`, which belongs to `anchor`."""
        before = self._before.get(resource.path)
        labels = [get_type_label(resource.type)]
        if resource.path == anchor:
            labels.append("Anchor")
            properties = build_anchor_properties(self._new, self._new.entries[anchor])
        else:
            status = self._new.statuses.get(resource.path, "up")
            properties = build_resource_properties(resource) | {"status": status}
        removed_labels = {"Anchor", get_type_label(before[0].type)} - set(labels) if before else ()
        new_anchor = anchor if before and before[1] != anchor else None
        return {
            "properties": properties,
            "labels": labels,
            "lost": list(removed_labels),
            "anchor": new_anchor,
        }


def _get_anchor_key(anchoring: Anchoring, path: str) -> object:
    entry = anchoring.entries.get(path)
    return entry and (_get_resource_key(entry.resource), entry.blueprint)


def _get_resource_key(resource: Resource) -> object:
    """Return a comparison key for `resource` that, like a filter, distinguishes 1 from true."""
    return resource, {name: repr(value) for name, value in resource.properties.items()}


def _index_resources(
    anchoring: Anchoring, anchors: Iterable[str]
) -> dict[str, tuple[Resource, str]]:
    """Map the path of each resource of `anchors` to the resource, set to up, and its anchor."""
    return {
        resource.path: (resource._replace(status="up"), path)
        for path in anchors
        if path in anchoring.entries
        for resource in anchoring.iter_resources(anchoring.entries[path])
    }


def _is_reduced(old: Resource, new: Resource) -> bool:
    # Holds are stored in the pool's own unit, so a pool that is held must keep that too.
    if old.type != new.type or (old.size is None) != (new.size is None):
        return True
    return get_unit_ratio(old.unit, new.unit) != 1 or (new.size or 0) < (old.size or 0)
