"""Reads and writes quotas, and looks up the jobs that count against them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphmatch.model.quotas import Quota
from graphmatch.model.units import round_amount
from graphmatch.store.database import Transaction


class QuotaRepository:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def list_properties(self) -> list[dict[str, Any]]:
        """Return the stored properties of each quota, sorted by name."""
        return list(self._transaction.fetch_value("quotas"))

    def put(self, quotas: Iterable[Quota]) -> None:
        self._transaction.fetch_rows("put_quotas", quotas=list(map(_serialize_quota, quotas)))

    def delete(self, name: str) -> None:
        self._transaction.fetch_rows("delete_quota", id=name)

    def set_stamp(self, stamp: str | None) -> None:
        self._transaction.fetch_rows(
            "reserve", ledger={"quota_stamp": stamp}, jobs=[], counts=[], events=[]
        )

    def list_anchor_paths(self, owners: Sequence[str]) -> list[str]:
        """Return the anchors that have holds which count against a quota of `owners`."""
        return list(self._transaction.fetch_value("quota_anchors", owners=list(owners)))


def deserialize_quota(properties: Mapping[str, Any]) -> Quota:
    types = properties["types"]
    return Quota(
        properties["id"],
        {
            name: round_amount(+amount)
            for name, amount in zip(types, properties["limits"], strict=True)
        },
        tuple(properties["owners"]),
        {name: unit for name, unit in zip(types, properties["units"], strict=True) if unit},
        event=+properties["event"],
    )


def _serialize_quota(quota: Quota) -> dict[str, Any]:
    return {
        "id": quota.name,
        "owners": list(quota.owners),
        "types": list(quota.limits),
        "limits": list(map(float, quota.limits.values())),
        "units": [quota.units.get(name, "") for name in quota.limits],
        "event": quota.event,
    }
