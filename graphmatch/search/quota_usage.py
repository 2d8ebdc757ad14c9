"""What the owners of each quota hold over time, derived from a working set's holds."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

from graphmatch.model.anchors import ActiveHold, Anchor, ResourceRef
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.catalog import Catalog
from graphmatch.model.quotas import Quota, QuotaExcess
from graphmatch.search.amounts import AmountCounter
from graphmatch.search.timeline import JobHolds

_TOLERANCE = 1e-6


class UsageSegment(NamedTuple):
    """One job's use of one resource type, during a time in which its holds do not change."""

    start: float  # minus infinity for the holds of an allocated job
    end: float
    lasts_until_release: bool  # so that it still counts now if `end` has passed
    amount: float  # owned or debited
    # The resources of which the job holds only a part. Each counts once, however many jobs do.
    shared: frozenset[ResourceRef]


class TimeSpan(NamedTuple):
    start: float
    end: float
    is_starting: bool  # it begins now, when jobs past their end still hold their resources


class QuotaMeter:
    """The use of one limit. Amounts are in the first unit of `resource_type`."""

    def __init__(self, quota: Quota, resource_type: str, catalog: Catalog) -> None:
        self.quota, self.resource_type = quota, resource_type
        self.scale = quota.get_scale(resource_type, catalog)
        self.limit = quota.limits[resource_type] * self.scale
        self._segments: dict[str, list[UsageSegment]] = {}
        self._total: float = 0  # of all segments regardless of time, and so an upper bound
        self._starts: list[float] | None = None
        self._peaks: dict[tuple[float, bool, int], tuple[float, float]] = {}

    def set_job(self, job_id: str, segments: list[UsageSegment]) -> None:
        self._total += _sum_segments(segments) - _sum_segments(self._segments.pop(job_id, ()))
        if segments:
            self._segments[job_id] = segments
        self._starts, self._peaks = None, {}

    def compute_peak(self, span: TimeSpan) -> tuple[float, float]:
        """Return the greatest use within `span`, and the first time at which it occurs."""
        if self._starts is None:
            self._starts = sorted({s.start for each in self._segments.values() for s in each})
        key = (span.start, span.is_starting, bisect_left(self._starts, span.end))
        if key not in self._peaks:
            if len(self._peaks) > 4096:
                self._peaks.clear()
            loads = _iter_loads(self._list_segments(span), (), (), span)
            peak = max(
                ((used, time) for time, used, _, _ in loads), key=itemgetter(0), default=None
            )
            self._peaks[key] = peak or (0, span.start)
        return self._peaks[key]

    def check_amount(self, amount: float, span: TimeSpan) -> QuotaExcess | None:
        """Return the excess if `amount` more throughout `span` would exceed the limit."""
        if amount <= 0 or self._total + amount <= self.limit + _TOLERANCE:
            return None
        used, time = self.compute_peak(span)
        if used + amount <= self.limit + _TOLERANCE:
            return None
        return self._build_excess(used, amount, time, span)

    def check_segments(
        self, new: Sequence[UsageSegment], old: Sequence[UsageSegment], span: TimeSpan
    ) -> QuotaExcess | None:
        """Return the first excess of a job whose use changes from `old` to `new`.

        The meter must not contain that job. A use above the limit may continue, but not rise.
        """
        if not new or self._total + _sum_segments(new) <= self.limit + _TOLERANCE:
            return None
        span = span._replace(end=max(segment.end for segment in new))
        for time, used, before, after in _iter_loads(self._list_segments(span), old, new, span):
            if after > max(self.limit, before) + _TOLERANCE:
                return self._build_excess(used, after - used, time, span)
        return None

    def collect_shared(self, span: TimeSpan) -> set[ResourceRef]:
        """Return the resources that count already, at some time in `span`, as partly held."""
        return {resource for segment in self._list_segments(span) for resource in segment.shared}

    def _list_segments(self, span: TimeSpan) -> list[UsageSegment]:
        start, end, is_starting = span
        return [
            segment
            for segments in self._segments.values()
            for segment in segments
            if (segment.start < end or segment.start <= start)
            and (segment.end > start or (is_starting and segment.lasts_until_release))
        ]

    def _build_excess(self, used: float, needed: float, time: float, span: TimeSpan) -> QuotaExcess:
        is_now = span.is_starting and time == span.start
        amounts = used / self.scale, needed / self.scale
        return QuotaExcess(self.quota, self.resource_type, *amounts, None if is_now else time)


class QuotaUsage:
    """The meters of `quotas`. Each is built at its first use, and then tracks `holds_by_job`."""

    def __init__(
        self,
        quotas: Sequence[Quota],
        catalog: Catalog,
        holds_by_job: Mapping[str, JobHolds],
        list_descendants: Callable[[Anchor], Sequence[Anchor]],
    ) -> None:
        self.quotas, self._catalog, self._holds_by_job = quotas, catalog, holds_by_job
        self.counter = AmountCounter(catalog, list_descendants)
        self._quotas_by_owner: dict[str | None, list[Quota]] = {}
        for quota in quotas:
            for owner in quota.owners:
                self._quotas_by_owner.setdefault(owner, []).append(quota)
        self._meters: dict[str, list[QuotaMeter]] = {}  # by the quota's name
        self._job_owners: dict[str, str] = {}  # of the jobs that count against a quota
        self._jobs_by_owner: dict[str, set[str]] = {}
        self._stale_jobs: set[str] = set()
        self.has_all_jobs = False  # whether every live job has been passed to `invalidate_job`

    def get_quotas(self, owner: str | None) -> Sequence[Quota]:
        return self._quotas_by_owner.get(owner, ())

    def has_meters(self, quota: Quota) -> bool:
        return quota.name in self._meters

    def get_meters(self, quota: Quota) -> list[QuotaMeter]:
        """Return the up-to-date meters of `quota`, whose jobs must all have been invalidated."""
        while self._stale_jobs:
            self._update_job(self._stale_jobs.pop())
        if quota.name not in self._meters:
            meters = [QuotaMeter(quota, name, self._catalog) for name in quota.limits]
            for owner in quota.owners:
                for job_id in self._jobs_by_owner.get(owner, ()):
                    self._measure_job(job_id, meters)
            self._meters[quota.name] = meters
        return self._meters[quota.name]

    def invalidate_job(self, job_id: str) -> None:
        if job_id in self._holds_by_job or job_id in self._job_owners:
            self._stale_jobs.add(job_id)
        else:
            self._stale_jobs.discard(job_id)

    def build_segments(
        self, holds: JobHolds, types: Iterable[str]
    ) -> dict[str, list[UsageSegment]]:
        """Return the use of each of `types` by the top-level job that has `holds`."""
        segments: dict[str, list[UsageSegment]] = {name: [] for name in types}
        for start, end, lasts_until_release, active in _iter_constant_periods(holds):
            amounts = self.counter.sum_holds(active.items())
            for name, of_type in segments.items():
                is_pool = self._catalog.get_type_info(name).is_pool
                shared = frozenset() if is_pool else _collect_shared(active, name)
                if shared or name in amounts:
                    amount = amounts.get(name, 0)
                    of_type.append(UsageSegment(start, end, lasts_until_release, amount, shared))
        return segments

    def _update_job(self, job_id: str) -> None:
        if old_owner := self._job_owners.pop(job_id, None):
            self._jobs_by_owner[old_owner].remove(job_id)
            for meter in self._list_built_meters(old_owner):
                meter.set_job(job_id, [])
        holds = self._holds_by_job.get(job_id, {}).values()
        hold = next((hold for anchor_holds in holds for hold in anchor_holds), None)
        if hold and hold.owner and not hold.parent and hold.owner in self._quotas_by_owner:
            self._job_owners[job_id] = hold.owner
            self._jobs_by_owner.setdefault(hold.owner, set()).add(job_id)
            if meters := self._list_built_meters(hold.owner):
                self._measure_job(job_id, meters)

    def _list_built_meters(self, owner: str) -> list[QuotaMeter]:
        quotas = self.get_quotas(owner)
        return [meter for quota in quotas for meter in self._meters.get(quota.name, ())]

    def _measure_job(self, job_id: str, meters: Sequence[QuotaMeter]) -> None:
        holds = self._holds_by_job.get(job_id, {})
        segments = self.build_segments(holds, [meter.resource_type for meter in meters])
        for meter in meters:
            meter.set_job(job_id, segments[meter.resource_type])


def _sum_segments(segments: Iterable[UsageSegment]) -> float:
    return sum(segment.amount + len(segment.shared) for segment in segments)


def _iter_constant_periods(holds: JobHolds) -> Iterator[tuple[float, float, bool, JobHolds]]:
    """Yield (start, end, lasts until release, active holds) for each period without a change."""
    windows: dict[tuple[float, float], list[tuple[Anchor, ActiveHold]]] = {}
    release_end = None
    for anchor, anchor_holds in holds.items():
        for hold in anchor_holds:
            start = -math.inf if hold.held_continuously else hold.start
            windows.setdefault((start, hold.end), []).append((anchor, hold))
            if hold.held_until_release:
                release_end = hold.end
    if len(windows) == 1:
        [(start, end)] = windows
        yield start, end, end == release_end, holds
        return
    waiting, active = sorted(windows, reverse=True), []
    for start, end in pairwise(sorted({time for window in windows for time in window})):
        while waiting and waiting[-1][0] <= start:
            active.append(waiting.pop())
        active = [window for window in active if window[1] > start]
        active_holds: JobHolds = {}
        for anchor, hold in (pair for window in active for pair in windows[window]):
            active_holds.setdefault(anchor, []).append(hold)
        yield start, end, end == release_end, active_holds


def _collect_shared(holds: JobHolds, resource_type: str) -> frozenset[ResourceRef]:
    """Return the resources of `resource_type` at or above `holds` that these do not own."""
    shared: dict[Anchor, int] = {}
    owned: dict[Anchor, int] = {}
    for anchor, anchor_holds in holds.items():
        blueprint = anchor.blueprint
        for hold in anchor_holds:
            shared[anchor] = shared.get(anchor, 0) | blueprint.ancestor_masks[hold.part]
            if hold.exclusive:
                owned[anchor] = owned.get(anchor, 0) | blueprint.subtree_masks[hold.part]
        container = anchor.container
        while container and container not in shared:
            shared[container], container = 1, container.container
    return frozenset(
        (anchor, part)
        for anchor, mask in shared.items()
        if (of_type := mask & anchor.blueprint.parts_by_type.get(resource_type, 0))
        and not any(owned.get(each, 0) & 1 for each in anchor.list_ancestors())
        for part in iter_bits(of_type & ~owned.get(anchor, 0))
    )


def _iter_loads(
    others: Sequence[UsageSegment],
    old: Sequence[UsageSegment],
    new: Sequence[UsageSegment],
    span: TimeSpan,
) -> Iterator[tuple[float, float, float, float]]:
    """Yield the times in `span` at which the use may be greatest, in order.

    With each comes the use of `others`, of `others` with `old`, and of `others` with `new`.
    """
    last_start = max((s.start for group in (others, new) for s in group), default=span.start)
    # An overdue job counts at the first instant only.
    overdue_end = math.nextafter(span.start, math.inf) if span.is_starting else span.start
    last_time = span.end if old else max(last_start, span.start)
    changes = []
    for group_index, segments in enumerate((others, old, new)):
        for segment in segments:
            start = max(segment.start, span.start)
            end = max(segment.end, overdue_end) if segment.lasts_until_release else segment.end
            if start < end:
                changes.append((start, 1, group_index, segment))
                if end <= last_time and end < span.end:
                    changes.append((end, -1, group_index, segment))
    changes.sort(key=itemgetter(0))
    amounts = [0.0, 0.0, 0.0]
    holder_counts = [Counter[ResourceRef]() for _ in amounts]
    for time, simultaneous in groupby(changes, itemgetter(0)):
        for _, sign, group_index, segment in simultaneous:
            amounts[group_index] += sign * segment.amount
            counts = holder_counts[group_index]
            for resource in segment.shared:
                counts[resource] += sign
                if not counts[resource]:
                    del counts[resource]
        used = amounts[0] + len(holder_counts[0])
        before, after = (
            used + amounts[index] + sum(r not in holder_counts[0] for r in holder_counts[index])
            for index in (1, 2)
        )
        yield time, used, before, after
