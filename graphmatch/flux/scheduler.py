"""Answers the broker module's messages by scheduling passes, and survives any outage."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from graphmatch.flux import messages
from graphmatch.flux.feasibility import FeasibilityChecker
from graphmatch.flux.job_requests import get_system_attributes, iter_required_properties
from graphmatch.flux.jobs import (
    Allocation,
    PendingAlloc,
    format_job_id,
    get_user_name,
    partition_queues,
)
from graphmatch.flux.messages import Message, Reply
from graphmatch.flux.mirror import Mirror, has_job
from graphmatch.flux.nodes import read_part_masks
from graphmatch.flux.pass_timer import SHORT_QUEUE_LENGTH, PassKind, PassTimer
from graphmatch.flux.settings import Settings
from graphmatch.model.decisions import Decision, get_reservation_limit
from graphmatch.model.errors import Conflict, GraphmatchError, InputError
from graphmatch.model.jobs import Job
from graphmatch.model.protocols import ClusterOperations
from graphmatch.model.refusals import NoMatch

MAX_RETRY_SECONDS = 10.0

_LOG = logging.getLogger(__package__)
_PENDING_REASONS = {
    "busy": "insufficient resources",
    "down": "resources are down or drained",
    "undecided": "the search reached its limit",
}


class StaleMirrorError(GraphmatchError):
    """Another client has changed the stored cluster, a status, or the holds of a running job."""


class FluxScheduler:
    """Call `receive` for each message and then `run_step`, again within `get_timeout` seconds.

    Only `run_step` uses the database. It raises nothing.
    """

    def __init__(
        self,
        hello: messages.Hello,
        settings: Settings,
        connect: Callable[[], ClusterOperations],
        send: Callable[[Reply], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._clock, self._timer = clock, PassTimer()
        self._retry_time = 0.0  # applies while there is a `_problem`
        self._settings, self._connect, self._send = settings, connect, send
        self._mirror = Mirror(hello, settings.cluster)
        self._checker = FeasibilityChecker(self._mirror)
        self._cluster: ClusterOperations | None = None  # None until the mirror is restored
        self._pending: dict[int, PendingAlloc] = {}
        self._questions: list[messages.Feasibility | messages.Expiration] = []
        self._problem: str | None = None
        self._failure_count = 0
        self._excluded_ranks = ""  # those for which the orders were prepared

    def shut_down(self) -> None:
        """Write the last releases. If that fails, the next worker finds them by `restore`."""
        with suppress(GraphmatchError):
            if self._cluster and self._mirror.releases:
                self._cluster.release_many(self._mirror.releases)
        self._close_connection()

    def _close_connection(self) -> None:
        cluster, self._cluster = self._cluster, None
        if cluster:
            cluster.close()

    def receive(self, message: Message) -> None:
        match message:
            case messages.Alloc(id=flux_id, priority=priority):
                self._pending[flux_id] = PendingAlloc(message, (-priority, flux_id))
            case messages.Free():
                self._mirror.free(message.id, message.ranks)
            case messages.Cancel():
                if not self._pending.pop(message.id, None):
                    self._mirror.free(message.id, None)
            case messages.Prioritize():
                for flux_id, priority in message.jobs:
                    if flux_id in self._pending:
                        self._pending[flux_id].sort_key = (-priority, flux_id)
            case messages.Resources():
                self._mirror.update_resources(message)
            case messages.Feasibility() | messages.Expiration():
                self._questions.append(message)
        if not isinstance(message, messages.Feasibility):
            self._timer.record_change()

    def get_timeout(self) -> float:
        """Return the seconds until `run_step` has work, if no message arrives."""
        next_time = self._timer.get_next_time() if self._problem is None else self._retry_time
        return max(0, next_time - self._clock())

    def run_step(self) -> None:
        if self._problem is None or self._clock() >= self._retry_time:
            try:
                self._run_connected_step()
            except Exception as error:
                self._handle_failure(error)
        if self._problem is not None:
            # A submission or an update must not wait for the database.
            while self._questions:
                self._answer_question(None)
            for job in self._pending.values():
                self._annotate_job(job, f"graphmatch: {self._problem}", None)

    def _run_connected_step(self) -> None:
        if self._cluster is None:
            self._cluster = self._connect()
            self._mirror.restore(self._cluster)
            self._discard_orders()
            self._set_problem(None)
        cluster = self._cluster
        if self._excluded_ranks != self._mirror.excluded_ranks:
            self._discard_orders()
        self._mirror.flush(cluster)
        while self._questions:
            self._answer_question(cluster)
        if kind := self._timer.start_pass(self._clock(), len(self._pending)):
            self._prepare_orders(cluster)
            for jobs in partition_queues(self._pending.values()):
                self._run_pass(cluster, jobs, kind)
            if self._mirror.releases:
                cluster.release_many(self._mirror.releases)
                self._mirror.record_own_events(len(self._mirror.releases))
                self._mirror.releases.clear()
            running_count = len(self._mirror.allocations.by_id)
            reservation_count = self._count_reservations(len(self._pending))
            self._timer.end_pass(kind, self._clock(), reservation_count, running_count)
            self._failure_count = 0

    def _handle_failure(self, error: Exception) -> None:
        """Drop the connection, so that the next attempt begins by restoring the mirror."""
        self._close_connection()
        delay = min(MAX_RETRY_SECONDS, 0.25 * (2 ** min(self._failure_count, 10) - 1))
        self._retry_time = self._clock() + delay
        self._failure_count += 1
        is_expected = isinstance(error, GraphmatchError)
        problem = str(error) if is_expected else f"internal error: {error!r}"
        if problem != self._problem:
            _LOG.error("Jobs wait: %s", problem, exc_info=None if is_expected else error)
        self._set_problem(problem)

    def _set_problem(self, problem: str | None) -> None:
        if problem is None and self._problem is not None:
            _LOG.warning("Scheduling resumes.")
        self._problem = problem
        self._send({"type": "status", "status": problem or "ready"})

    def _require_current_cluster(self, cluster: ClusterOperations) -> None:
        if not self._mirror.is_cluster_current(cluster):
            raise StaleMirrorError("the cluster has been loaded again.")

    def _discard_orders(self) -> None:
        self._excluded_ranks = self._mirror.excluded_ranks
        self._timer.record_change()
        self._checker.clear()
        for job in self._pending.values():
            job.order = None

    def _answer_question(self, cluster: ClusterOperations | None) -> None:
        """Answer the first question. Without `cluster`, the answer is yes."""
        question, error = self._questions[0], None
        if isinstance(question, messages.Feasibility):
            error = self._checker.find_error(cluster, question.jobspec) if cluster else None
            if cluster and error:
                self._require_current_cluster(cluster)
        elif allocation := self._mirror.allocations.by_id.get(question.id):
            end = self._mirror.to_stored_end(question.expiration)
            try:
                if cluster and allocation.job:
                    allocation.job = cluster.set_end(allocation.job.id, end, force=True)
                allocation.end = end
            except (NoMatch, Conflict) as refusal:
                error = str(refusal)
                _LOG.warning("The time limit of %s cannot change: %s", allocation.name, error)
        self._send({"type": "answer", "serial": question.serial, "error": error})
        del self._questions[0]

    def _prepare_orders(self, cluster: ClusterOperations) -> None:
        for job in [job for job in self._pending.values() if job.order is None]:
            alloc = job.alloc
            try:
                request = self._checker.parse_jobspec(alloc.jobspec)
                job.order = cluster.order(
                    request,
                    job_id=format_job_id(self._mirror.instance, alloc.name, job.attempt),
                    owner=get_user_name(alloc.userid),
                    policy=request.policy or self._settings.policy,
                )
            except InputError as error:
                self._deny_job(job, f"invalid jobspec: {error}")
                continue
            system = get_system_attributes(alloc.jobspec)
            properties = iter_required_properties(system.get("constraints"))
            job.queue = str(system.get("queue", ""))
            job.rank_mask = self._mirror.nodes.get_rank_mask(properties)

    def _count_reservations(self, pending_count: int) -> int:
        """Return for how many of `pending_count` jobs a full pass may search for a start."""
        backfill = self._settings.get_backfill()
        return (
            0 if backfill == "bounded" else int(min(get_reservation_limit(backfill), pending_count))
        )

    def _run_pass(
        self, cluster: ClusterOperations, jobs: Sequence[PendingAlloc], kind: PassKind
    ) -> None:
        """Start what fits. A quick pass annotates no job, and computes few reservations."""
        backfill = self._settings.get_backfill()
        if kind == "quick" and self._count_reservations(len(jobs)) > SHORT_QUEUE_LENGTH:
            backfill = "bounded"  # it delays none of the reservations that a full pass would make
        orders = [job.order for job in jobs]
        decisions = cluster.schedule(orders, backfill=backfill, release=self._mirror.releases)
        start_count = sum(decision.job is not None for decision in decisions)
        self._mirror.record_own_events(len(self._mirror.releases) + start_count)
        self._require_current_cluster(cluster)
        self._mirror.releases = []
        first_waiting_id, has_started = None, False
        for job, decision in zip(jobs, decisions, strict=True):
            if decision.job:
                self._start_job(cluster, job, decision.job, first_waiting_id)
                has_started = True
            elif decision.reason in ("impossible", "invalid"):
                self._retry_or_deny_job(cluster, job, decision)
            elif decision.reason == "deferred":
                if has_started:
                    self._timer.record_change()
            else:
                if first_waiting_id is None and decision.reason == "busy":
                    first_waiting_id = job.alloc.id
                if kind == "full":
                    reason = _PENDING_REASONS.get(decision.reason or "") or decision.message
                    self._annotate_job(job, reason, decision.estimated_start)

    def _start_job(
        self, cluster: ClusterOperations, pending: PendingAlloc, job: Job, overtaken_id: int | None
    ) -> None:
        mirror, alloc = self._mirror, pending.alloc
        document = mirror.nodes.build_r(job, cluster.inventory)
        parts = read_part_masks(document)
        if mirror.allocations.overlaps(parts):
            raise StaleMirrorError("the holds of a running job have been released.")
        if not mirror.is_up(parts):
            raise StaleMirrorError("a node that Flux cannot use has been set up.")
        if not parts:
            mirror.releases.append(job.id)
            self._deny_job(pending, "the match has no core, which Flux needs to start a job.")
            return
        ends = [end for end in (job.end, mirror.expiration) if end and end > job.start]
        document["execution"]["expiration"] = min(ends, default=0)
        scheduling = mirror.document.get("scheduling")
        if scheduling and "graph" not in scheduling:  # a graph describes the whole instance
            document["scheduling"] = scheduling
        allocation = Allocation(alloc.name, job.owner or "", document, parts, job.end, job)
        mirror.allocations.add(alloc.id, allocation)
        self._send_final_reply(pending, {"type": "start", "R": document, "backfill": overtaken_id})

    def _retry_or_deny_job(
        self, cluster: ClusterOperations, job: PendingAlloc, decision: Decision
    ) -> None:
        job_id = format_job_id(self._mirror.instance, job.alloc.name, job.attempt)
        if decision.reason == "invalid" and has_job(cluster, job_id):
            job.attempt, job.order = job.attempt + 1, None
            self._timer.record_change()
        else:
            error = self._checker.find_error(cluster, job.alloc.jobspec)
            self._deny_job(job, error or f"unsatisfiable request: {decision.message}")

    def _deny_job(self, job: PendingAlloc, note: str) -> None:
        self._send_final_reply(job, {"type": "deny", "note": note})

    def _send_final_reply(self, job: PendingAlloc, reply: dict[str, Any]) -> None:
        del self._pending[job.alloc.id]
        self._send(reply | {"id": job.alloc.id, "serial": job.alloc.serial})

    def _annotate_job(self, job: PendingAlloc, reason: str | None, estimate: float | None) -> None:
        """Send the annotations of `job`, unless only its estimate has changed, by under 1 s."""
        old_reason, old_estimate = job.annotations
        if reason != old_reason or abs((estimate or 0) - (old_estimate or 0)) >= 1:
            job.annotations = reason, estimate
            annotations = {"reason_pending": reason, "t_estimate": estimate}
            address = {"id": job.alloc.id, "serial": job.alloc.serial}
            self._send({"type": "annotate", "annotations": annotations, **address})
