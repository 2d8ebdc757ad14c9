"""Audits the stored graph. It shares no logic with the search, whose results it verifies."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphmatch.model.violations import Violation
from graphmatch.store.anchoring import Anchoring
from graphmatch.store.audit.counts import check_free_counts
from graphmatch.store.audit.holds import check_exclusive_holds, check_pool_capacity
from graphmatch.store.audit.live_jobs import LiveJob, check_live_job, read_live_jobs
from graphmatch.store.audit.nesting import check_nested_jobs
from graphmatch.store.audit.owners import check_owner_exclusive_jobs
from graphmatch.store.audit.quotas import check_quotas
from graphmatch.store.audit.records import check_job_records, check_ledger
from graphmatch.store.audit.resources import check_blueprints, check_resources
from graphmatch.store.database import Transaction
from graphmatch.store.ledger import Ledger
from graphmatch.store.repositories.quotas import QuotaRepository
from graphmatch.store.resources import read_anchoring


class GraphAudit:
    """Call `scan`, then `update` under the ledger's lock, then `list_violations`."""

    def scan(self, transaction: Transaction, ledger: Ledger) -> None:
        """Check the resources and the job records, and read the live jobs."""
        self._status_stamp = ledger.status_stamp
        self._job_violations: list[Violation] = []
        self._resource_violations: list[Violation] = []
        self._anchoring: Anchoring | None = None
        with _report_unreadable("the ledger", self._job_violations):
            self._job_violations += check_job_records(transaction, ledger)
        self._job_rows = {row.properties["id"]: row for row in read_live_jobs(transaction)}
        with _report_unreadable("the resources", self._resource_violations):
            anchors = transaction.fetch_value("stored_anchors")
            blueprints, stored_count = transaction.fetch_rows("audit_blueprints")[0]
            self._resource_violations += check_blueprints(anchors, blueprints)
            if not self._resource_violations:  # the remaining checks need valid blueprints
                self._anchoring = read_anchoring(transaction, anchors, edges=False)
                self._resource_violations += check_resources(
                    transaction, self._anchoring, ledger.catalog, stored_count
                )

    def update(self, transaction: Transaction, ledger: Ledger, changed_ids: list[str]) -> bool:
        """Replace what `scan` read of the jobs `changed_ids`, and read the nodes' free counts.

        Return False if a status change may have caused the violations that `scan` found.
        """
        if self._resource_violations and ledger.status_stamp != self._status_stamp:
            return False
        changed = set(changed_ids)
        violations = [v for v in self._job_violations if changed.isdisjoint(v.jobs)]
        self._ledger_violations: list[Violation] = []
        with _report_unreadable("the ledger", self._ledger_violations):
            self._ledger_violations += check_ledger(transaction, ledger)
            violations += check_job_records(transaction, ledger, changed_ids)
        self._job_violations = violations
        for job_id in changed:
            self._job_rows.pop(job_id, None)
        changed_rows = read_live_jobs(transaction, changed_ids)
        self._job_rows |= {row.properties["id"]: row for row in changed_rows}
        self._anchors: list[dict[str, Any]] = transaction.fetch_value("stored_anchors")
        self._quotas = QuotaRepository(transaction).list_properties()
        return True

    def list_violations(self, ledger: Ledger, now: float) -> list[Violation]:
        """Return all violations. Holds that overlapped only before `now` are not reported."""
        violations = self._ledger_violations + self._job_violations
        jobs: dict[str, LiveJob] = {}
        for job_id, (properties, parent_ids, rows) in self._job_rows.items():
            with _report_unreadable(f"job {job_id}", violations):
                job = jobs[job_id] = LiveJob.from_properties(properties, rows, now)
                violations += check_live_job(job, properties, parent_ids, rows, ledger)
        holds = [hold for job in jobs.values() if job.kind == "job" for hold in job.holds]
        with _report_unreadable("the holds", violations):
            violations += [
                *check_exclusive_holds(holds),
                *check_pool_capacity(holds),
                *check_nested_jobs(jobs, now),
            ]
        if self._anchoring:
            with _report_unreadable("the resources", violations):
                violations += check_free_counts(self._anchoring, self._anchors, jobs.values())
                violations += check_owner_exclusive_jobs(holds, self._job_rows, self._anchoring)
            with _report_unreadable("the quotas", violations):
                job_rows = self._job_rows
                violations += check_quotas(self._quotas, ledger, self._anchoring, jobs, job_rows)
        return violations + self._resource_violations


@contextmanager
def _report_unreadable(subject: str, violations: list[Violation]) -> Iterator[None]:
    """Append an error caused by a missing or malformed property of `subject` to `violations`."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        message = (
            f"{subject} cannot be audited: a property is missing or malformed ({error!r:.200})."
        )
        violations.append(Violation("unreadable", message))
