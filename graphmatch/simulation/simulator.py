"""The event loop of one run. At each moment jobs end, then jobs arrive, then one pass runs."""

import math
from collections import Counter
from collections.abc import Callable
from heapq import heappop, heappush

from graphmatch.model.anchors import Anchor
from graphmatch.model.decisions import get_reservation_limit
from graphmatch.model.errors import InputError
from graphmatch.model.units import round_amount
from graphmatch.operations.allocate import build_job
from graphmatch.operations.orders import Order
from graphmatch.operations.scheduling import PendingOrder, Refusal, Scheduler, StartedJob
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.simulation.arrivals import FeedbackArrivals, RecordedArrivals
from graphmatch.simulation.demands import RequestFactory
from graphmatch.simulation.machines import open_idle_fork
from graphmatch.simulation.quota_rules import build_quotas
from graphmatch.simulation.runs import QUEUE_LENGTH, JobColumns, RunResult, RunSettings
from graphmatch.simulation.series import LevelIntegrator
from graphmatch.simulation.trace import Trace
from graphmatch.simulation.usage import UsageMeter
from graphmatch.store.database import ConnectionConfig
lazy from graphmatch.simulation.backups import BackupRecorder

type ProgressCallback = Callable[[int], None]  # called with the number of jobs that are done

_BATCH_SIZE = 256  # jobs between two progress reports, and two commits of the working set
_SKIP_CAUSES = frozendict(
    impossible="more than the cluster has",
    down="needs resources that are down",
    quota="larger than a quota",
    invalid="invalid request",
)


def simulate_run(
    trace: Trace, settings: RunSettings, config: ConnectionConfig, progress: ProgressCallback
) -> RunResult:
    """Replay `trace` on a private fork of the cluster in the database `config`."""
    with open_idle_fork(config) as uow:
        uow.ledger.quotas = build_quotas(
            settings.quota_rules, trace.list_users(), uow.ledger.catalog
        )
        if settings.backup_path is None:
            return _Simulator(trace, settings, uow, progress, None).run()
        with BackupRecorder(uow) as recorder:
            result = _Simulator(trace, settings, uow, progress, recorder).run()
            recorder.write_backup(settings.backup_path)
            return result


class _Simulator:
    """A job's id in the scheduler is its index in the trace, as a string."""

    def __init__(
        self,
        trace: Trace,
        settings: RunSettings,
        uow: UnitOfWork,
        progress: ProgressCallback,
        recorder: BackupRecorder | None,
    ) -> None:
        self._trace, self._settings, self._working_set = trace, settings, uow.working_set
        self._progress, self._recorder = progress, recorder
        self._scheduler = Scheduler(uow, settings.backfill)
        self._reservation_limit = get_reservation_limit(settings.backfill)
        self._requests = RequestFactory(uow, trace.demands)
        self._arrivals = (FeedbackArrivals if settings.feedback else RecordedArrivals)(trace)
        self._meter = UsageMeter(uow.working_set, uow.ledger.catalog)
        self._queue: list[PendingOrder] = []
        self._running: list[tuple[float, int, set[Anchor]]] = []  # a heap: end, index, nodes
        self._jobs = JobColumns.create(len(trace))
        self._skipped = Counter[str]()
        self._warnings = _describe_down_resources(uow)
        self._done_count = 0

    def run(self) -> RunResult:
        arrivals, running, queue = self._arrivals, self._running, self._queue
        levels, now = self._meter.levels, arrivals.get_next_time()
        levels[QUEUE_LENGTH] = 0
        integrator = LevelIntegrator(levels, now, self._trace.submit_times[-1] - now)
        next_arrival = now
        while now < math.inf:
            integrator.advance(now)
            has_ends = bool(running) and running[0][0] <= now
            if has_ends:
                self._end_jobs(now)
            old_count = len(queue)
            while next_arrival <= now:
                self._submit_job(arrivals.pop_job(), now)
                next_arrival = arrivals.get_next_time()
            if queue and (has_ends or len(queue) > old_count):
                self._run_pass(now, old_count, has_ends)
                next_arrival = arrivals.get_next_time()
            self._meter.update_levels()
            levels[QUEUE_LENGTH] = len(queue)
            now = min(next_arrival, running[0][0]) if running else next_arrival
        self._progress(len(self._trace))
        return RunResult(
            self._settings,
            self._jobs,
            self._skipped,
            self._meter.capacities,
            integrator.build_series(),
            [*self._warnings, *self._requests.warnings],
        )

    def _end_jobs(self, now: float) -> None:
        running, indexes, nodes = self._running, [], set[Anchor]()
        while running and running[0][0] <= now:
            _, index, job_nodes = heappop(running)
            indexes.append(index)
            nodes |= job_nodes
        self._scheduler.release(map(str, indexes))
        self._meter.remove_jobs(nodes)
        for index in indexes:
            if self._recorder:
                self._recorder.record_end(self._trace.ids[index], self._trace.users[index], now)
            self._count_done_job()

    def _submit_job(self, index: int, now: float) -> None:
        trace = self._trace
        self._jobs.submit_times[index] = now
        try:
            request = self._requests.get_request(trace.demands[index], trace.time_limits[index])
        except InputError as error:
            self._skip_job(index, Refusal("invalid", error.message), now)
            return
        order = Order(request, str(index), trace.users[index], self._settings.policy)
        pending = self._scheduler.prepare(order)
        if pending.refusal:
            self._skip_job(index, pending.refusal, now)
        else:
            self._queue.append(pending)

    def _run_pass(self, now: float, old_count: int, has_ends: bool) -> None:
        """Run a pass. The jobs from `old_count` on in the queue were submitted at `now`."""
        queue = self._queue
        # Estimates are extra work, so they are computed only if a new job may get one.
        needs_estimates = len(queue) > old_count and (
            has_ends or old_count < self._reservation_limit
        )
        result = self._scheduler.run_pass(queue, round_amount(now), needs_estimates)
        for queue_index, start in result.estimates.items():
            if needs_estimates and queue_index >= old_count:
                self._jobs.predicted_starts[_get_trace_index(queue[queue_index])] = start
        for started in result.started:
            self._start_job(started, now)
        if not self._running:  # these were refused on the idle cluster, so they can never start
            for queue_index, pending in enumerate(queue):
                refusal = result.refusals.get(queue_index, Refusal("undecided"))
                self._skip_job(_get_trace_index(pending), refusal, now)
            queue.clear()
        for started in reversed(result.started):
            del queue[started.queue_index]

    def _start_job(self, started: StartedJob, now: float) -> None:
        index, jobs, meter = int(started.job_id), self._jobs, self._meter
        end = round_amount(now + self._trace.run_times[index])
        nodes = meter.add_job(started.job_id)
        heappush(self._running, (end, index, nodes))
        self._arrivals.record_end(index, end)
        jobs.start_times[index], jobs.node_counts[index] = now, len(nodes)
        if meter.has_switches:
            jobs.switch_counts[index] = meter.count_switches(nodes)
        if self._recorder:
            job, _ = build_job(started.pending.order, self._trace.ids[index], started.match)
            self._recorder.record_start(job, jobs.submit_times[index], end)

    def _skip_job(self, index: int, refusal: Refusal, now: float) -> None:
        """Count the job at `index` as skipped. For its dependents, it takes as long as recorded."""
        trace, cause = self._trace, _SKIP_CAUSES.get(refusal.reason, refusal.reason)
        if refusal.message and not self._skipped[cause]:
            self._warnings.append(f'Job "{trace.ids[index]}" is skipped: {refusal.message}')
        self._skipped[cause] += 1
        response_time = trace.get_recorded_end(index) - trace.submit_times[index]
        self._arrivals.record_end(index, max(now, self._jobs.submit_times[index] + response_time))
        self._count_done_job()

    def _count_done_job(self) -> None:
        self._done_count += 1
        if not self._done_count % _BATCH_SIZE:
            self._working_set.commit()  # drops the undo log
            self._progress(self._done_count)


def _get_trace_index(pending: PendingOrder) -> int:
    return int(pending.order.id or 0)


def _describe_down_resources(uow: UnitOfWork) -> list[str]:
    down_count = sum(anchor.down.bit_count() for anchor in uow.working_set.anchors.values())
    message = f"Resources that are down or drained now stay so throughout: {down_count:,}."
    return [message] if down_count else []
