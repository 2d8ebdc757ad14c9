"""The attributes of a job that affect its view: its owner and its Slurm reservation."""

from collections.abc import Iterable
from typing import NamedTuple

from graphmatch.model.anchors import ActiveHold, Anchor


class Tenant(NamedTuple):
    owner: str | None
    is_owner_exclusive: bool = False  # it shares no node with a job of another owner
    window_id: str | None = None  # the window of its reservation, which its view ignores
    window_end: float | None = None

    @property
    def is_restricted(self) -> bool:
        """Whether nodes with equal holds, or equal idle nodes, can differ for this tenant."""
        return self.is_owner_exclusive or self.window_id is not None

    def compute_closed_parts(self, node: Anchor, overlapping_holds: Iterable[ActiveHold]) -> int:
        """Return the mask of the parts of `node` that this tenant may not use, even if free."""
        if not node.blueprint.is_node:
            return 0
        for hold in overlapping_holds:
            if (self.is_owner_exclusive or hold.is_owner_exclusive) and hold.owner != self.owner:
                return node.blueprint.all_parts
        if self.window_id is None:
            return 0
        reserved_parts = sum({1 << hold.part for hold in node.holds if hold.job == self.window_id})
        cores = node.blueprint.parts_by_type.get("core", 0)
        return cores & ~reserved_parts if cores & reserved_parts else 0
