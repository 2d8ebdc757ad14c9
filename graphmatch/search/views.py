"""Views of resource availability, which serve reservations, nested jobs and refusal analysis."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from graphmatch.model.anchors import ActiveHold, Anchor
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.errors import InputError
from graphmatch.model.plans import MAX_PHASE_REPEATS, NEVER, NOW
from graphmatch.model.request import Phase
from graphmatch.search.tenants import Tenant

type Window = tuple[float, float]
_END = itemgetter(1)


class Availability(NamedTuple):
    """The availability of one anchor's parts in a view."""

    closed: int = 0  # parts that admit no hold
    touched: int = 0  # parts that admit no exclusive hold
    taken: tuple[tuple[int, float], ...] = ()  # (part, amount in use) in each pool's own unit
    granted: int = 0  # parts that the parent job owns


IDLE = Availability()


@dataclass(eq=False, slots=True)
class AvailabilityView:
    """The resources that are available throughout `windows`. Results are cached per anchor."""

    windows: tuple[Window, ...]
    now: float
    starting: bool = False  # the job starts now, so jobs past their end time still block it
    ignored: frozenset[str] = frozenset()
    parent: str | None = None
    # The result of `collect_granted_anchors` for `parent`.
    granted: Mapping[Anchor, bool] = field(default_factory=dict)
    idle: bool = False  # ignore all holds
    status: bool = True
    among: int = -1  # a mask of positions: no other node can be used
    tenant: Tenant | None = None  # None if owners do not matter, as for an adopted job
    _cache: dict[Anchor, Availability] = field(default_factory=dict, init=False)

    @property
    def horizon(self) -> float:
        """The `CandidateQuery.horizon` for this view; `NEVER` if free counts do not apply."""
        if self.idle or self.ignored or self.parent or not self.windows:
            return NEVER
        start = self.windows[0][0]
        return NOW if self.starting and start <= self.now else start

    def with_window(self, start: float, end: float) -> AvailabilityView:
        """Return a copy of this view for the single window from `start` to `end`."""
        settings = (
            self.ignored,
            self.parent,
            self.granted,
            self.idle,
            self.status,
        )
        return AvailabilityView(
            ((start, end),), self.now, self.starting, *settings, self.among, self.tenant
        )

    def get_availability(self, anchor: Anchor) -> Availability:
        availability = self._cache.get(anchor)
        if availability is None:
            container_availability = (
                self.get_availability(anchor.container) if anchor.container else IDLE
            )
            if anchor.holds or anchor.down or container_availability.closed or self.parent:
                availability = self._compute_availability(anchor, container_availability)
            self._cache[anchor] = availability = availability or IDLE
        return availability

    def list_overlapping_holds(self, anchor: Anchor) -> list[ActiveHold]:
        """Return the holds on `anchor` that overlap the view, with their effective end times."""
        if self.idle or not self.windows:
            return []
        overlapping = []
        begin, finish = self.windows[0][0], self.windows[-1][1]
        # A node in a long queue has many reservations, most of them outside the view.
        nearby = [
            h for h in anchor.holds if h.held_until_release or (begin < h.end and h.start < finish)
        ]
        for hold in nearby:
            job, _, _, _, start, end, held_continuously, held_until_release, parent, _, _ = hold
            if parent != self.parent or job in self.ignored:
                continue
            if held_until_release and end <= self.now and self.starting:
                end = math.nextafter(self.now, math.inf)
                hold = hold._replace(end=end)
            if begin < end if held_continuously else self._overlaps_windows(start, end):
                overlapping.append(hold)
        return overlapping

    def _overlaps_windows(self, start: float, end: float) -> bool:
        windows = self.windows
        first = bisect_right(windows, start, key=_END)
        return first < len(windows) and windows[first][0] < end

    def _compute_availability(
        self, anchor: Anchor, container_availability: Availability
    ) -> Availability:
        blueprint, holds = anchor.blueprint, self.list_overlapping_holds(anchor)
        closed = self.tenant.compute_closed_parts(anchor, holds) if self.tenant else 0
        if not (holds or closed or anchor.down or container_availability.closed or self.parent):
            return IDLE
        held = 0
        debits: dict[int, list[ActiveHold]] = {}
        for hold in holds:
            bit = 1 << hold.part
            held |= bit
            if hold.exclusive:
                closed |= bit
            elif blueprint.pools & bit:
                debits.setdefault(hold.part, []).append(hold)
        taken = {part: self._compute_peak_load(each) for part, each in debits.items()}
        held |= closed
        touched = blueprint.include_ancestors(held) if held else 0
        closed = blueprint.include_descendants(closed | (anchor.down if self.status else 0))
        if container_availability.closed:
            closed = blueprint.all_parts
        granted = 0
        if self.parent:
            granted, reached, amounts = self._compute_grant(anchor, container_availability)
            closed |= blueprint.all_parts & ~reached
            touched |= blueprint.all_parts & ~granted
            for part in iter_bits(blueprint.pools & reached & ~granted):
                withheld = (blueprint.parts[part].size or 0) - amounts.get(part, 0)
                taken[part] = taken.get(part, 0) + withheld
        availability = Availability(closed, touched, tuple(sorted(taken.items())), granted)
        return IDLE if availability == IDLE else availability

    def _compute_grant(
        self, anchor: Anchor, container_availability: Availability
    ) -> tuple[int, int, Mapping[int, float]]:
        """Return the parent job's owned mask, usable mask and pool amounts in `anchor`.

        Only holds that cover the whole view count.
        """
        blueprint = anchor.blueprint
        owned = 1 if container_availability.granted else 0
        held = int(self.granted.get(anchor, False))
        amounts: dict[int, float] = {}
        for job, part, amount, exclusive, start, end, held_continuously, *_ in anchor.holds:
            covers_view = held_continuously or all(
                start <= begin and finish <= end for begin, finish in self.windows
            )
            if job == self.parent and covers_view:
                held |= 1 << part
                owned |= exclusive << part
                amounts[part] = amounts.get(part, 0) + amount
        granted = blueprint.include_descendants(owned)
        return granted, granted | blueprint.include_ancestors(held), amounts

    def _compute_peak_load(self, debits: Sequence[ActiveHold]) -> float:
        """Return the maximum total amount of `debits` at any time in the view."""
        if len(debits) == 1 or all(debit.held_continuously for debit in debits):
            return sum(debit.amount for debit in debits)
        changes = [
            (-math.inf if debit.held_continuously else debit.start, debit.amount)
            for debit in debits
        ]
        changes += [(debit.end, -debit.amount) for debit in debits]
        peak: float = 0
        load: float = 0
        for (since, change), (until, _) in pairwise(sorted(changes)):
            load += change
            if load > peak and since < until and self._overlaps_windows(since, until):
                peak = load
        return peak


def collect_granted_anchors(held: Iterable[Anchor], owned: Iterable[Anchor]) -> dict[Anchor, bool]:
    """Map each anchor that a nested job may use to whether it contains one of `held`."""
    held = list(held)
    anchors = dict.fromkeys([*held, *owned], False)
    anchors |= {container: True for anchor in held for container in anchor.list_ancestors()[1:]}
    return dict(sorted(anchors.items(), key=lambda item: item[0].position))


class PhaseViews:
    """A job's view for each phase, and the time segments in which the same phases are active.

    The key None stands for the whole job.
    """

    def __init__(
        self, view: AvailabilityView, phases: Sequence[Phase], span: Window | None = None
    ) -> None:
        self.views: dict[Phase | None, AvailabilityView] = {None: view}
        self.segments: dict[Phase | None, tuple[AvailabilityView, ...]] = {None: (view,)}
        if not phases:
            return
        begin, finish = view.windows[0]
        for phase in phases:
            windows = _list_phase_windows(phase, *(span or (begin, finish)))
            remaining_windows = tuple(
                (max(start, begin), end) for start, end in windows if end > begin
            )
            self.views[phase] = replace(view, windows=remaining_windows)
        running: dict[float, set[Phase]] = {begin: set(), finish: set()}
        for phase in phases:
            for window in self.views[phase].windows:
                running |= {timestamp: set() for timestamp in window}
        timestamps = sorted(running)
        indexes = {timestamp: index for index, timestamp in enumerate(timestamps)}
        for phase in phases:
            for start, end in self.views[phase].windows:
                for timestamp in timestamps[indexes[start] : indexes[end]]:
                    running[timestamp].add(phase)
        segments: dict[frozenset[Phase], list[Window]] = {}
        for start, end in pairwise(timestamps):
            segments.setdefault(frozenset(running[start]), []).append((start, end))
        views = {
            key: replace(view, windows=tuple(segment_windows))
            for key, segment_windows in segments.items()
        }
        for key in self.views:
            self.segments[key] = tuple(
                segment_view
                for active_phases, segment_view in views.items()
                if key is None or key in active_phases
            )


def _list_phase_windows(phase: Phase, start: float, end: float) -> list[Window]:
    """Return the windows of `phase` in a job from `start` to `end`, or raise `InputError`."""
    if end == math.inf and (phase.offset < 0 or phase.every):
        raise InputError("a phase that repeats or counts from the end needs a job with a duration.")
    first = max(start, end + phase.offset) if phase.offset < 0 else start + phase.offset
    if first >= end:
        raise InputError(f"a phase begins {phase.offset:g} s into a job of {end - start:g} s.")
    length = math.inf if phase.length is None else phase.length
    if not phase.every or length >= phase.every:
        return [(first, end if phase.every else min(end, first + length))]
    repeats = math.ceil((end - first) / phase.every)
    if repeats > MAX_PHASE_REPEATS:
        raise InputError(f"a phase repeats {repeats:,} times; the limit is {MAX_PHASE_REPEATS:,}.")
    starts = (first + number * phase.every for number in range(repeats))
    return [(timestamp, min(end, timestamp + length)) for timestamp in starts]
