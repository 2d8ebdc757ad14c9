"""The inconsistencies that an audit reports in the stored graph."""

from dataclasses import dataclass
from typing import Any, Literal

ViolationKind = Literal[
    "double-booking",
    "overdrawn",
    "nesting",
    "hold",
    "job",
    "history",
    "free-count",
    "status",
    "resource",
    "containment",
    "edge",
    "blueprint",
    "ledger",
    "quota",
    "unreadable",
]


@dataclass(frozen=True, slots=True)
class Violation:
    kind: ViolationKind
    message: str
    paths: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, Any]:
        references = {"paths": list(self.paths), "jobs": list(self.jobs)}
        return {"kind": self.kind, "message": self.message, **references}
