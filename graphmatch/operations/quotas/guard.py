"""Checks the holds of one owner's job against that owner's quotas."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphmatch.model.quotas import Quota, QuotaExcess
from graphmatch.search.amounts import Amounts
from graphmatch.search.quota_usage import QuotaMeter, QuotaUsage, TimeSpan
from graphmatch.search.timeline import JobHolds

if TYPE_CHECKING:
    from graphmatch.operations.unit_of_work import UnitOfWork


class QuotaGuard:
    """The job that is checked must have no holds in the working set of `uow`."""

    def __init__(self, uow: UnitOfWork, quotas: Sequence[Quota]) -> None:
        self._uow, self._quotas, self.usage = uow, quotas, _get_usage(uow)

    @staticmethod
    def create(uow: UnitOfWork, owner: str | None) -> QuotaGuard | None:
        """Return the guard of the top-level jobs of `owner`, or None if it has no quota."""
        quotas = _get_usage(uow).get_quotas(owner) if owner and uow.ledger.quotas else ()
        return QuotaGuard(uow, quotas) if quotas else None

    def list_meters(self) -> list[QuotaMeter]:
        """Return an up-to-date meter for each limit."""
        usage, meters = self.usage, []
        for quota in self._quotas:
            if not (usage.has_all_jobs or usage.has_meters(quota)):
                self._load_jobs(quota)
            meters += usage.get_meters(quota)
        return meters

    def exceeds_limits(self, demand: Amounts) -> bool:
        """Return whether `demand` exceeds a limit even if the owners hold nothing else."""
        return any(demand.get(m.resource_type, 0) > m.limit + 1e-6 for m in self.list_meters())

    def check_demand(self, demand: Amounts, span: TimeSpan) -> QuotaExcess | None:
        """Return a limit that `demand`, consumed throughout `span`, would exceed."""
        for meter in self.list_meters():
            if excess := meter.check_amount(demand.get(meter.resource_type, 0), span):
                return excess
        return None

    def check_holds(
        self, holds: JobHolds, span: TimeSpan, old_holds: JobHolds | None = None
    ) -> QuotaExcess | None:
        """Return a limit that `holds` would exceed within `span`, and further than `old_holds`."""
        meters = self.list_meters()
        types = [meter.resource_type for meter in meters]
        new, old = (self.usage.build_segments(each, types) for each in (holds, old_holds or {}))
        for meter in meters:
            name = meter.resource_type
            if excess := meter.check_segments(new[name], old[name], span):
                return excess
        return None

    def _load_jobs(self, quota: Quota) -> None:
        """Make all the holds that count against `quota` known to the working set and `usage`."""
        working_set = self._uow.working_set
        if working_set.index:
            self.usage.has_all_jobs = True
        else:
            working_set.get_anchors(self._uow.quotas.list_anchor_paths(quota.owners))
        for job_id in working_set.holds_by_job:
            self.usage.invalidate_job(job_id)


def _get_usage(uow: UnitOfWork) -> QuotaUsage:
    working_set, ledger = uow.working_set, uow.ledger
    usage = working_set.quota_usage
    if usage is None or usage.quotas is not ledger.quotas:
        usage = working_set.quota_usage = QuotaUsage(
            ledger.quotas, ledger.catalog, working_set.holds_by_job, working_set.list_descendants
        )
    return usage
