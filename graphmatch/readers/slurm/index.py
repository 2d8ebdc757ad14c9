"""An index of a cluster's nodes by name. It does not expand the parts of each node."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphmatch.model.resources import Inventory, Resource
from graphmatch.readers.numbering import NUMBERED_TYPES, get_logical_id
from graphmatch.store.anchoring import Anchoring, partition_into_anchors


class NodeLayout:
    """The descendants of all nodes with one blueprint. Their paths are relative to the node."""

    def __init__(self, parts: Sequence[Resource]) -> None:
        self.parts = parts
        self._parts_by_type: dict[str, list[Resource]] = {}
        for part in parts:
            self._parts_by_type.setdefault(part.type, []).append(part)
        for resource_type in NUMBERED_TYPES:
            self._parts_by_type.get(resource_type, []).sort(key=lambda p: get_logical_id(p) or 0)

    def get_parts(self, resource_type: str) -> Sequence[Resource]:
        """Return the parts of `resource_type`. Cores and GPUs are sorted by logical id."""
        return self._parts_by_type.get(resource_type, ())


class IndexedNode(NamedTuple):
    resource: Resource
    layout: NodeLayout


class SiteIndex:
    """The cluster `anchoring`, which may come from any format. All its resources say `up`."""

    def __init__(self, anchoring: Anchoring) -> None:
        self.anchoring = anchoring
        self.nodes: dict[str, IndexedNode] = {}  # by name
        self.other_resources: dict[str, Resource] = {}  # those outside nodes, by path
        layouts: dict[str, NodeLayout] = {}
        for entry in anchoring.entries.values():
            anchor = entry.resource
            if anchor.type != "node":
                resources = anchoring.iter_resources(entry)
                self.other_resources |= {r.path: r._replace(status="up") for r in resources}
                continue
            if entry.blueprint not in layouts:
                _, *parts = anchoring.iter_resources(entry)
                layouts[entry.blueprint] = NodeLayout(
                    [p._replace(path=p.path.removeprefix(anchor.path), status="up") for p in parts]
                )
            self.nodes[anchor.name] = IndexedNode(anchor, layouts[entry.blueprint])
        self.licenses = {r.name: r for r in self.other_resources.values() if r.type == "license"}

    @staticmethod
    def from_inventory(inventory: Inventory) -> SiteIndex:
        return SiteIndex(partition_into_anchors(inventory))

    def get_status(self, path: str) -> str:
        return self.anchoring.statuses.get(path, "up")

    def iter_resources(self) -> Iterator[Resource]:
        """Yield every resource with its status, each after its container."""
        for entry in self.anchoring.entries.values():
            yield from self.anchoring.iter_resources(entry)
