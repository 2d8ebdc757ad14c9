"""The changes that a sync made, or that a dry run would make."""

from dataclasses import dataclass, field
from typing import Any

lazy from graphmatch.operations.load import LoadReport
lazy from graphmatch.readers.slurm.snapshot import SkippedJob


@dataclass
class SyncReport:
    load: LoadReport | None = None  # None without a snapshot of nodes, partitions and the like
    statuses: dict[str, str] = field(default_factory=dict)  # the changed statuses, by path
    adopted: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    released: list[str] = field(default_factory=list)
    recorded: list[str] = field(default_factory=list)  # jobs that had ended before they were seen
    pending: list[str] = field(default_factory=list)  # the pending jobs that are new or changed
    pending_removed: list[str] = field(default_factory=list)
    windows_added: list[str] = field(default_factory=list)
    windows_changed: list[str] = field(default_factory=list)
    windows_released: list[str] = field(default_factory=list)
    skipped: list[SkippedJob] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def extend(self, other: SyncReport) -> None:
        self.load = other.load or self.load
        self.statuses |= other.statuses
        for name, items in vars(other).items():
            if isinstance(items, list):
                getattr(self, name).extend(items)

    def to_dict(self) -> dict[str, Any]:
        skipped = [job._asdict() for job in self.skipped]
        return vars(self) | {"load": self.load and self.load.to_dict(), "skipped": skipped}
