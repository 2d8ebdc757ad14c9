"""The core of a pass. It changes a working set and stores nothing, so a replay can run it too."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphmatch.model.decisions import Backfill, get_reservation_limit
from graphmatch.model.errors import InputError
from graphmatch.operations.job_ids import register_job_id
from graphmatch.operations.matching import MatchResult
from graphmatch.operations.orders import Order
from graphmatch.operations.scheduling.movable_reservation import KnownStart, MovableReservation
from graphmatch.operations.scheduling.pending_orders import (
    BUSY,
    DEFERRED,
    PendingOrder,
    PendingOrderFactory,
    Refusal,
)
from graphmatch.operations.scheduling.reservations import (
    BoundedReservations,
    FixedReservations,
    Reservations,
)
from graphmatch.operations.unit_of_work import LocatedHolds, UnitOfWork
from graphmatch.search.free_amounts import exceeds_amounts


class StartedJob(NamedTuple):
    queue_index: int
    pending: PendingOrder
    job_id: str
    match: MatchResult
    holds: LocatedHolds


class PassResult(NamedTuple):
    """A job that is neither in `started` nor in `refusals` is `busy`. Keys are queue indexes."""

    started: list[StartedJob]
    refusals: dict[int, Refusal]
    estimates: dict[int, float]


class PassLimits(NamedTuple):
    """When one of these is reached, the jobs that need a search are `deferred`."""

    deadline: float = math.inf  # by `time.monotonic`
    job_count: float = math.inf  # of the started jobs
    hold_count: float = math.inf  # of the started jobs

    def is_reached(self, job_count: int, hold_count: int) -> bool:
        return (
            job_count >= self.job_count
            or hold_count >= self.hold_count
            or time.monotonic() > self.deadline
        )


class Scheduler:
    """Runs passes on the working set of `uow`, which nothing else may change meanwhile."""

    def __init__(self, uow: UnitOfWork, backfill: Backfill = "easy") -> None:
        self._uow = uow
        self._reservation_limit = get_reservation_limit(backfill)
        self._backfill = backfill
        uow.working_set.complete(uow.ledger.catalog)
        self._pending_orders = PendingOrderFactory(uow)
        self._known_start: KnownStart | None = None

    def prepare(self, order: Order) -> PendingOrder:
        """Return the queue entry for `order`, which any number of passes can use."""
        return self._pending_orders.create(order)

    def release(self, job_ids: Iterable[str]) -> None:
        """Remove the holds of `job_ids` from the working set."""
        if self._uow.working_set.remove_holds(job_ids) and self._known_start:
            self._known_start = self._known_start._replace(has_releases=True)

    def run_pass(
        self,
        queue: Sequence[PendingOrder],
        now: float,
        report: bool = True,
        limits: PassLimits | None = None,
    ) -> PassResult:
        """Start the jobs of `queue` that fit at `now`, in order, by adding their holds.

        Without `report`, the same jobs start, but `refusals` and `estimates` may be incomplete.
        """
        self._uow.now = now
        reservations = self._create_reservations()
        self._known_start = None
        result = PassResult([], {}, reservations.estimates)
        try:
            self._process_queue(queue, reservations, result, report, limits)
        finally:
            reservations.remove_temporary_holds()
        if isinstance(reservations, MovableReservation):
            self._known_start = reservations.get_known_start()
        return result

    def _create_reservations(self) -> Reservations:
        if self._backfill == "bounded":
            return BoundedReservations(self._uow)
        if self._reservation_limit == 1:
            return MovableReservation(self._uow, self._known_start)
        return FixedReservations(self._uow)

    def _process_queue(
        self,
        queue: Sequence[PendingOrder],
        reservations: Reservations,
        result: PassResult,
        report: bool,
        limits: PassLimits | None,
    ) -> None:
        free_amounts = self._uow.working_set.free_amounts
        free = free_amounts.get_current()
        reservations_left = self._reservation_limit
        is_blocked, hold_count, now = False, 0, self._uow.now
        # A fixed reservation counts against its quotas, so later jobs' reasons depend on it.
        is_eager = report or (self._uow.ledger.quotas and reservations_left > 1)

        def is_limit_reached() -> bool:
            return limits is not None and limits.is_reached(len(result.started), hold_count)

        for index, pending in enumerate(queue):
            if pending.refusal:
                refusal = pending.refusal
            elif pending.not_before > now:  # it is not in the queue yet, as in Slurm
                result.estimates[index] = pending.not_before
                continue
            elif pending.guard and (excess := pending.check_quotas(now)):
                refusal = excess
            elif is_blocked or exceeds_amounts(pending.demand, free):
                refusal = BUSY
            elif known_refusal := reservations.refused_shapes.find(pending):
                refusal = known_refusal
            elif is_limit_reached():
                refusal = DEFERRED
            else:
                outcome = self._start_job(index, pending, reservations)
                if isinstance(outcome, StartedJob):
                    free = free_amounts.get_current()
                    result.started.append(outcome)
                    hold_count += len(outcome.holds)
                    continue
                refusal = outcome
            if reservations_left and pending.guard and refusal == BUSY and not is_limit_reached():
                refusal = reservations.check_reservation(pending) or BUSY
            if refusal.reason != "busy":
                result.refusals[index] = refusal
            elif reservations_left:
                reservations_left -= 1
                reservations.add(index, pending)
                is_blocked = self._backfill == "fcfs"
                if is_blocked and not report:
                    break
                if is_eager and not is_limit_reached():
                    reservations.compute_estimates()

    def _start_job(
        self, index: int, pending: PendingOrder, reservations: Reservations
    ) -> StartedJob | Refusal:
        job_id = pending.order.id or self._uow.generate_job_id()
        try:
            outcome = reservations.place_job(pending, job_id)
        except InputError as error:
            self._uow.working_set.remove_holds([job_id])
            return Refusal("invalid", str(error))
        if isinstance(outcome, Refusal):
            return outcome
        register_job_id(self._uow.ledger, job_id)
        return StartedJob(index, pending, job_id, *outcome)
