"""Sets, lists and deletes quotas."""

import math
import re
import uuid
from collections.abc import Iterable, Mapping

from graphmatch.formats.documents import describe_value
from graphmatch.model.catalog import Catalog
from graphmatch.model.errors import Conflict, InputError, format_suggestion
from graphmatch.model.quotas import Quota
from graphmatch.model.resources import normalize_type_name
from graphmatch.model.units import get_unit_ratio, is_number, round_amount
from graphmatch.operations.arguments import to_string_list, validate_name
from graphmatch.operations.quotas.guard import QuotaGuard
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.quota_usage import TimeSpan

MAX_QUOTAS = 10_000
MAX_QUOTA_OWNERS = 100_000
_MAX_LIMIT = 1e18
_AMOUNT = re.compile(r"([0-9]*\.?[0-9]+(?:[eE]\+?[0-9]{1,2})?) ?([^\W\d][\w/-]*)?")


def set_quota(
    transactions: TransactionManager,
    name: str,
    limits: Mapping[str, float | str],
    owners: str | Iterable[str],
) -> Quota:
    """Create or replace the quota `name`, and return it with its present use."""
    validate_name(name, "a quota's name")
    if not (isinstance(limits, Mapping) and limits):
        raise InputError('limits must map resource types to amounts, such as {"gpu": 16}.')
    owner_list = to_string_list(owners) if isinstance(owners, Iterable) else []
    if not 0 < len(owner_list) <= MAX_QUOTA_OWNERS:
        raise InputError(f"a quota needs from 1 to {MAX_QUOTA_OWNERS:,} owners.")
    sorted_owners = tuple(sorted({validate_name(owner, "an owner") for owner in owner_list}))

    def store_quota(uow: UnitOfWork) -> Quota:
        amounts, units = parse_limits(limits, uow.ledger.catalog)
        quotas = {quota.name: quota for quota in uow.ledger.quotas}
        old, quota = quotas.get(name), Quota(name, amounts, sorted_owners, units)
        if old is None and len(quotas) >= MAX_QUOTAS:
            raise Conflict(f"there are {MAX_QUOTAS:,} quotas, which is the limit.")
        if old and old._replace(event=0) == quota:
            return _add_usage(uow, old)
        uow.record_event("quota", name=name, limits=amounts)
        quota = quota._replace(event=uow.ledger.last_event_id)
        uow.quotas.put([quota])
        _replace_quotas(uow, quotas | {name: quota})
        return _add_usage(uow, quota)

    return transactions.run_write_transaction(store_quota, inherit_clock=True)


def delete_quota(transactions: TransactionManager, name: str) -> bool:
    """Delete the quota `name`, and return whether it existed."""
    validate_name(name, "a quota's name")

    def remove_quota(uow: UnitOfWork) -> bool:
        quotas = {quota.name: quota for quota in uow.ledger.quotas}
        if quotas.pop(name, None) is None:
            return False
        uow.record_event("quota", name=name, limits={})
        uow.quotas.delete(name)
        _replace_quotas(uow, quotas)
        return True

    return transactions.run_write_transaction(remove_quota, inherit_clock=True)


def list_quotas(transactions: TransactionManager) -> list[Quota]:
    def read_quotas(uow: UnitOfWork) -> list[Quota]:
        if len(uow.ledger.quotas) > 8:  # one statement is then quicker than two for each quota
            uow.working_set.complete(uow.ledger.catalog)
        return [_add_usage(uow, quota) for quota in uow.ledger.quotas]

    # A write transaction has the connection's snapshot, and this one changes nothing.
    return transactions.run_write_transaction(read_quotas, inherit_clock=True)


def _replace_quotas(uow: UnitOfWork, quotas: Mapping[str, Quota]) -> None:
    """Change the ledger's token, so that every connection reads the quotas again."""
    ledger = uow.ledger
    ledger.quotas = tuple(quotas[name] for name in sorted(quotas))
    ledger.quota_stamp = uuid.uuid4().hex if quotas else None
    uow.quotas.set_stamp(ledger.quota_stamp)


def _add_usage(uow: UnitOfWork, quota: Quota) -> Quota:
    span = TimeSpan(uow.now, math.nextafter(uow.now, math.inf), True)
    used = {
        meter.resource_type: round_amount(meter.compute_peak(span)[0] / meter.scale)
        for meter in QuotaGuard(uow, [quota]).list_meters()
    }
    return quota._replace(used=used)


def split_limits(texts: Iterable[str]) -> dict[str, float | str]:
    """Return the amount of each type in `texts`, which are written as `gpu=16,memory=2TB`."""
    amounts: dict[str, float | str] = {}
    for limit in (item.strip() for text in texts for item in text.split(",") if item.strip()):
        resource_type, separator, amount = limit.partition("=")
        if not separator:
            raise InputError(f"write a limit as TYPE=AMOUNT, such as gpu=16: got {limit!r:.60}.")
        if resource_type.strip() in amounts:
            raise InputError(f"the quota has two limits on {resource_type.strip():.60}.")
        amounts[resource_type.strip()] = amount
    return amounts


def parse_limits(
    limits: Mapping[str, float | str], catalog: Catalog
) -> tuple[dict[str, float], dict[str, str]]:
    """Return the amount of each of `limits` by normalized type, and the units of the pools."""
    amounts, units = {}, {}
    for key, value in limits.items():
        name = normalize_type_name(str(key))
        if name not in catalog.types:
            raise InputError(
                f"the cluster has no resource of the type {describe_value(key)}."
                + format_suggestion(name, catalog.types)
            )
        if name in amounts:
            raise InputError(f"the quota has two limits on {name}.")
        amounts[name], unit = _parse_amount(name, value, catalog)
        if unit:
            units[name] = unit
    return dict(sorted(amounts.items())), units


def _parse_amount(name: str, value: object, catalog: Catalog) -> tuple[float, str | None]:
    """Return the limit `value` on the type `name`, and its unit."""
    match = _AMOUNT.fullmatch(value.strip()) if isinstance(value, str) and len(value) < 64 else None
    amount, unit = (float(match[1]), match[2]) if match else (value, None)
    if not (is_number(amount) and 0 <= amount < _MAX_LIMIT):
        raise InputError(
            f"the limit on {name} must be a number from 0, or an amount such as 512GB: "
            f"got {value!r:.60}."
        )
    info = catalog.types[name]
    if not info.is_pool:
        if unit or amount % 1:
            raise InputError(f"{name} is not a pool: its limit is a whole number, with no unit.")
    elif unit is None and len(info.units) > 1:
        raise InputError(f"give a unit: {name} comes in {' and '.join(map(str, info.units))} here.")
    elif unit is None:
        unit = info.units[0]
    elif get_unit_ratio(unit, info.units[0]) is None:
        description = f"is measured in {info.units[0]}" if info.units[0] else "has no unit"
        raise InputError(f'{name} {description} here, not in "{unit}".')
    return round_amount(amount), unit
