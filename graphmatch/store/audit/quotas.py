"""Checks the stored quotas, and that the jobs matched under each one stay within it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from graphmatch.model.quotas import Quota
from graphmatch.model.resources import Resource, list_ancestor_paths
from graphmatch.model.units import get_unit_ratio
from graphmatch.model.violations import Violation
from graphmatch.store.anchoring import Anchoring
from graphmatch.store.audit.live_jobs import LiveHold, LiveJob, LiveJobRow
from graphmatch.store.ledger import Ledger
from graphmatch.store.repositories.quotas import deserialize_quota


def check_quotas(
    records: Sequence[Mapping[str, Any]],
    ledger: Ledger,
    anchoring: Anchoring,
    jobs: Mapping[str, LiveJob],
    job_rows: Mapping[str, LiveJobRow],
) -> Iterator[Violation]:
    """Yield the faults of the quotas whose stored properties are `records`.

    Adopted jobs, and jobs that were booked before a quota was set, may exceed it.
    """
    quotas = list(map(deserialize_quota, records))
    if quotas and ledger.quota_stamp is None:
        yield Violation("quota", "there are quotas, but the ledger has no quota_stamp.")
    for name, count in Counter(quota.name for quota in quotas).items():
        if count > 1:
            yield Violation("quota", f'{count} quotas have the name "{name}".')
    jobs_by_owner: dict[str, list[tuple[int, LiveJob]]] = {}
    for job in jobs.values():
        properties = job_rows[job.id].properties
        if "owner" in properties and "request" in properties and not job.parent:
            jobs_by_owner.setdefault(properties["owner"], []).append((properties["_number"], job))
    indexes = {
        name: _TypeIndex(anchoring, name) for name in {n for quota in quotas for n in quota.limits}
    }
    for quota in quotas:
        if not (quota.owners and quota.limits) or min(quota.limits.values()) < 0:
            yield Violation("quota", f'the quota "{quota.name}" lacks owners or a valid limit.')
            continue
        holds = [
            hold
            for owner in set(quota.owners)
            for number, job in jobs_by_owner.get(owner, ())
            if number > quota.event
            for hold in job.holds
        ]
        for name in quota.limits:
            yield from _check_limit(quota, name, holds, indexes[name])


class _TypeIndex:
    """The resources of one type, by their own path and by that of each container."""

    def __init__(self, anchoring: Anchoring, resource_type: str) -> None:
        self.by_path: dict[str, Resource] = {}
        self.by_container: dict[str, list[Resource]] = {}
        for entry in anchoring.entries.values():
            if resource_type in anchoring.blueprints[entry.blueprint].parts_by_type:
                resources = anchoring.iter_resources(entry)
                self.by_path |= {r.path: r for r in resources if r.type == resource_type}
        for path, resource in self.by_path.items():
            for container in (path, *list_ancestor_paths(path)):
                self.by_container.setdefault(container, []).append(resource)

    def iter_claims(self, hold: LiveHold) -> Iterator[tuple[Resource, float]]:
        """Yield each resource that `hold` counts for, with the amount of it."""
        for resource in self.by_container.get(hold.path, ()) if hold.exclusive else ():
            yield resource, 1 if resource.size is None else resource.size
        for path in (hold.path, *list_ancestor_paths(hold.path)):
            if (enclosing := self.by_path.get(path)) and enclosing.size is None:
                yield enclosing, 1
            elif enclosing and path == hold.path and not hold.exclusive:
                yield enclosing, hold.amount


def _check_limit(
    quota: Quota, resource_type: str, holds: Iterable[LiveHold], index: _TypeIndex
) -> Iterator[Violation]:
    changes = [
        (time, sign, hold)
        for hold in holds
        if hold.since < hold.until
        for time, sign in ((hold.since, 1), (hold.until, -1))
        if time < math.inf
    ]
    claimed: dict[str, float] = {}
    hold_counts = Counter[str]()
    total, unit = 0.0, quota.units.get(resource_type)
    for _, simultaneous in groupby(sorted(changes, key=itemgetter(0)), itemgetter(0)):
        for _, sign, hold in simultaneous:
            for resource, amount in index.iter_claims(hold):
                size = 1 if resource.size is None else resource.size
                before = claimed.get(resource.path, 0)
                after = claimed[resource.path] = before + sign * amount
                scale = float(get_unit_ratio(resource.unit, unit) or 1) if unit else 1
                total += (min(after, size) - min(before, size)) * scale
                hold_counts[hold.job] += sign
        if total > quota.limits[resource_type] * (1 + 1e-9) + 1e-5:
            limit = quota.format_amount(resource_type, quota.limits[resource_type])
            yield Violation(
                "quota",
                f'the quota "{quota.name}" limits {resource_type} to {limit}, but the jobs that '
                f"were matched under it hold {quota.format_amount(resource_type, total)}.",
                jobs=tuple(sorted(+hold_counts)),
            )
            return
