"""The single reservation of EASY backfill, whose start is fixed but whose resources are not."""

from typing import NamedTuple

from graphmatch.operations.matching import MatchResult
from graphmatch.operations.scheduling.counted_fit import CountedFit
from graphmatch.operations.scheduling.pending_orders import (
    BUSY,
    PendingOrder,
    Refusal,
    create_reservation_matcher,
)
from graphmatch.operations.scheduling.reservations import LAST_TIME, Placed, Reservations
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.free_amounts import exceeds_amounts


class KnownStart(NamedTuple):
    """A time at which `pending` fits. It is the earliest one, unless `has_releases` is True."""

    pending: PendingOrder
    start: float
    has_releases: bool = False


class MovableReservation(Reservations):
    """One reservation that is only a start time: a later job starts if it still fits then.

    On identical resources this is EASY backfill exactly, whichever resources a policy chooses.
    """

    def __init__(self, uow: UnitOfWork, known_start: KnownStart | None) -> None:
        super().__init__(uow)
        self._known_start = known_start  # from the previous pass
        self._index = 0
        self._head: PendingOrder | None = None
        self._start: float | None = None
        self._counted_fit: CountedFit | None = None  # set together with `_start`
        self._start_bound: float | None = None
        self._unknown_start = LAST_TIME  # set together with `_start_bound`
        self._spare_amounts: dict[str, float] | None = None  # free at the start, beside the head

    def add(self, index: int, pending: PendingOrder) -> None:
        self._index, self._head = index, pending
        if self._known_start and self._known_start.pending is not pending:
            self._known_start = None

    def get_known_start(self) -> KnownStart | None:
        """Return what the next pass may assume."""
        return self._known_start if self._head else None

    def compute_estimates(self) -> None:
        if self._head:
            self._get_start(self._head)

    def place_job(self, pending: PendingOrder, job_id: str) -> Placed | Refusal:
        head = self._head
        if head is None:
            placed = self._place_now(pending, job_id)
            if isinstance(placed, Placed):
                self._known_start = None
            return placed
        end = self._uow.now + pending.duration - 1e-6  # less than the end after rounding
        if (
            end > self._get_start_bound(head)
            and self._get_start(head) < min(end, self._unknown_start)
            and exceeds_amounts(pending.demand, self._get_spare_amounts(head))
        ):
            return BUSY
        placed = self._place_now(pending, job_id)
        if isinstance(placed, Refusal):
            return placed
        if placed.match.end <= self._get_start_bound(head):
            return placed
        if self._start is None:  # it must not depend on the holds that were just added
            removed = self._working_set.remove_holds([job_id])
            self._get_start(head)
            self._working_set.add_holds(job_id, removed[job_id])
        start = self._get_start(head)
        if placed.match.end <= start:
            return placed
        if not self._admits_job(head, job_id, start):
            self._working_set.remove_holds([job_id])
            placed = self._place_beside_head(head, pending, job_id, start)
        if isinstance(placed, Placed) and placed.match.end > start and self._spare_amounts:
            for name, amount in pending.demand.items():
                self._spare_amounts[name] -= amount
        return placed

    def _admits_job(self, head: PendingOrder, job_id: str, start: float) -> bool:
        """Return whether `head` still fits at `start`, now that `job_id` has its holds."""
        if self._counted_fit and self._counted_fit.is_exact():
            return self._counted_fit.admit_job(job_id, start)
        self._counted_fit = None
        return self._match_head(head, start) is not None

    def _place_beside_head(
        self, head: PendingOrder, pending: PendingOrder, job_id: str, start: float
    ) -> Placed | Refusal:
        """Place `pending` on resources that one match of `head` at `start` leaves."""
        # A job whose duration depends on its match may use the other nodes until `start`.
        counted_fit = self._counted_fit if pending.duration else None
        if counted_fit and (spare_nodes := counted_fit.select_spare_nodes()):
            placed = self._place_now(pending, job_id, start, spare_nodes)
            if isinstance(placed, Refusal) or self._admits_job(head, job_id, start):
                return placed
            self._working_set.remove_holds([job_id])
        head_match = self._match_head(head, start)
        if head_match is None and start < self._unknown_start:  # the search reached its limit
            return self._record_refusal(pending, BUSY, start)
        self._add_temporary_holds(head, head_match)
        placed = self._place_now(pending, job_id, start)
        self.remove_temporary_holds()
        if isinstance(placed, Placed) and self._counted_fit:
            self._admits_job(head, job_id, start)
        return placed

    def _match_head(self, head: PendingOrder, start: float) -> MatchResult | None:
        if start == self._unknown_start:
            return None
        return create_reservation_matcher(self._uow, head.order).match_at(start)

    def _get_start_bound(self, head: PendingOrder) -> float:
        """Return a time before which counts rule out the start of `head`."""
        if self._start_bound is None:
            bound = self._working_set.free_amounts.find_start_bound(head.demand, self._uow.now)
            self._unknown_start = self._get_unknown_start(head)
            self._start_bound = min(bound, self._unknown_start)
        return self._start_bound

    def _get_start(self, head: PendingOrder) -> float:
        if self._start is None:
            known, bound = self._known_start, self._get_start_bound(head)
            counted_fit = (
                CountedFit.create(self._uow, head) if bound < self._unknown_start else None
            )
            if known and (
                known.start == bound or (known.start > self._uow.now and not known.has_releases)
            ):
                self._start = known.start
            elif counted_fit:
                start = counted_fit.find_start(bound)
                self._start = self._unknown_start if start is None else start
            else:
                has_bound = bound < self._unknown_start
                match = self._find_earliest(head, self._uow.now) if has_bound else None
                self._start = match.start if match else self._unknown_start
            self._known_start = None
            if self._start < self._unknown_start:
                self.estimates[self._index], self._counted_fit = self._start, counted_fit
                self._known_start = KnownStart(head, self._start)
        return self._start

    def _get_spare_amounts(self, head: PendingOrder) -> dict[str, float]:
        if self._spare_amounts is None:
            free = self._working_set.free_amounts.compute_free_at(self._get_start(head))
            self._spare_amounts = {n: amount - head.demand.get(n, 0) for n, amount in free.items()}
        return self._spare_amounts
