"""Quotas, which bound what a set of owners holds at any one time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from graphmatch.model.catalog import Catalog
from graphmatch.model.refusals import NoMatch, Shortfall, format_timestamp
from graphmatch.model.units import get_unit_ratio, round_amount


class Quota(NamedTuple):
    name: str
    limits: Mapping[str, float]  # by resource type
    owners: Sequence[str]
    units: Mapping[str, str] = frozendict()  # of the limits on pools that have one
    used: Mapping[str, float] = frozendict()  # when it was read, in the same units
    event: int = 0  # the id of the event that set it; earlier jobs may exceed it

    def get_scale(self, resource_type: str, catalog: Catalog) -> float:
        """Return the factor from the unit of a limit to the first unit of its type in `catalog`."""
        unit, units = self.units.get(resource_type), catalog.get_type_info(resource_type).units
        return float(get_unit_ratio(unit, units[0]) or 1) if unit and units else 1

    def format_amount(self, resource_type: str, amount: float) -> str:
        unit = self.units.get(resource_type)
        return f"{round_amount(amount):.15g}" + (f" {unit}" if unit else "")

    def to_dict(self) -> dict[str, Any]:
        mappings = {name: dict(getattr(self, name)) for name in ("limits", "units", "used")}
        return self._asdict() | mappings | {"owners": list(self.owners)}

    @staticmethod
    def from_dict(document: Mapping[str, Any]) -> Quota:
        return Quota(**{**document, "owners": tuple(document["owners"])})


class QuotaExcess(NamedTuple):
    """A limit that a job would exceed. The amounts are in the limit's unit."""

    quota: Quota
    resource_type: str
    used: float  # by the other jobs
    needed: float  # in addition to `used`
    time: float | None  # None for now

    @property
    def available(self) -> float:
        return round_amount(max(0, self.quota.limits[self.resource_type] - self.used))

    def describe_use(self) -> str:
        quota, name = self.quota, self.resource_type
        limit, used = (quota.format_amount(name, each) for each in (quota.limits[name], self.used))
        when = "in use" if self.time is None else f"booked at {format_timestamp(self.time)}"
        return f'The quota "{quota.name}" limits {name} to {limit}, with {used} {when}.'

    def to_shortfall(self) -> Shortfall:
        needed = self.quota.format_amount(self.resource_type, self.needed)
        summary = f"{self.describe_use()} The job needs {needed}."
        return Shortfall(summary, self.resource_type, round_amount(self.needed), self.available)

    def to_refusal(self) -> NoMatch:
        return NoMatch("quota", self.to_shortfall())
