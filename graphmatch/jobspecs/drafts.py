"""Mutable resource requests as parsed, before labels are resolved and defaults are applied."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from graphmatch.jobspecs import limits
from graphmatch.model.counts import ONE, Count
from graphmatch.model.errors import InputError, Position
from graphmatch.model.filters import Filter, PropertyComparison, rename_references
from graphmatch.model.request import SLOT, Hops, LinkKind, Per, Phase, Sharing
from graphmatch.model.resources import normalize_type_name

XOR_SLOT = "xor_slot"
SLOT_WORDS = frozenset({SLOT, "task_slot", "task-slot", "group"})


@dataclass(slots=True)
class DraftLink:
    """A link of a draft. `target` is a nested draft, or a label once links are resolved."""

    kind: LinkKind
    target: ResourceDraft | str
    incoming: bool
    hops: Hops | None
    position: Position


@dataclass(slots=True, eq=False)
class ResourceDraft:
    """The mutable form of a ResourceRequest. A `sharing` of None means the dialect's default."""

    position: Position
    type: str | None = None
    name: str | None = None
    label: str | None = None
    count: Count = ONE
    unit: str | None = None
    where: Filter | None = None
    prefer: Filter | None = None
    comparisons: tuple[PropertyComparison, ...] = ()
    sharing: Sharing | None = None
    distinct: bool | None = None
    split: bool = True
    per: Per | None = None
    phase: Phase | None = None
    total: Count | None = None
    threads_per_core: int | None = None
    takes_all: bool = False
    contiguous: bool = False
    at_least: tuple[tuple[int, Filter], ...] = ()
    tasks: int | Literal["*"] | None = None
    word: str | None = None  # set for a bare word, which may resolve to a label
    children: list[ResourceDraft] = field(default_factory=list)
    links: list[DraftLink] = field(default_factory=list)

    def __post_init__(self) -> None:
        limits.add_usage("wants", 1, self.position)

    @property
    def is_slot(self) -> bool:
        return self.type == SLOT

    def list_subdrafts(self) -> list[ResourceDraft]:
        """Return the children, followed by the link targets that are drafts and not labels."""
        targets = (link.target for link in self.links)
        return [
            *self.children,
            *(target for target in targets if isinstance(target, ResourceDraft)),
        ]

    def make_error(self, message: str) -> InputError:
        return InputError(message, self.position)

    def copy(self, label_mapping: Mapping[str, str]) -> ResourceDraft:
        """Return a deep copy, with labels and references renamed by `label_mapping`."""

        def copy_target(target: ResourceDraft | str) -> ResourceDraft | str:
            return (
                label_mapping.get(target, target)
                if isinstance(target, str)
                else target.copy(label_mapping)
            )

        return replace(
            self,
            label=label_mapping.get(self.label or "", self.label),
            where=rename_references(self.where, label_mapping),
            children=[child.copy(label_mapping) for child in self.children],
            links=[replace(link, target=copy_target(link.target)) for link in self.links],
        )


def normalize_resource_type(word: str) -> str:
    """Return the canonical type name for `word`. Every synonym of "slot" becomes `SLOT`."""
    name = normalize_type_name(word.strip())
    return SLOT if name in SLOT_WORDS else name


def make_word_draft(word: str, position: Position) -> ResourceDraft:
    """Return a draft for a bare `word`, which may be a label, a type or a resource name.

    Only the slot and license types can be recognized without the cluster's catalog, so any other
    word is stored as a name.
    """
    if normalize_resource_type(word) in (SLOT, "license"):
        return ResourceDraft(position, type=normalize_resource_type(word), word=word)
    return ResourceDraft(position, name=word, word=word)


def iter_drafts(drafts: Iterable[ResourceDraft]) -> Iterator[ResourceDraft]:
    """Yield `drafts` and their subdrafts in pre-order.

    Raise InputError beyond `MAX_DEPTH`, which protects the recursive passes from stack overflow.
    """
    stack = [(draft, 1) for draft in reversed(list(drafts))]
    while stack:
        draft, depth = stack.pop()
        limits.check_limit(depth, limits.MAX_DEPTH, "levels of wants", draft.position)
        yield draft
        stack += [(subdraft, depth + 1) for subdraft in reversed(draft.list_subdrafts())]
