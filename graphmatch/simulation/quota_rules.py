"""The quotas that a run tries, written as `ada,bob:gpu=16,core=64; *:node=8`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from graphmatch.formats.documents import describe_value
from graphmatch.model.catalog import Catalog
from graphmatch.model.errors import InputError, format_suggestion
from graphmatch.model.quotas import Quota
from graphmatch.operations.quotas.management import parse_limits, split_limits

NO_QUOTA, STORED_QUOTAS = "none", "stored"
_EACH_USER = "*"


class QuotaRule(NamedTuple):
    owners: Sequence[str]  # who share the limits; `*` gives every user a quota of their own
    limits: Mapping[str, float | str]
    name: str | None = None  # of a stored quota, whose owners and types may be absent


def parse_quota_rules(text: str) -> tuple[QuotaRule, ...]:
    """Return the rules in `text`. `NO_QUOTA` and `STORED_QUOTAS` have none of their own."""
    if text in (NO_QUOTA, STORED_QUOTAS):
        return ()
    rules: list[QuotaRule] = []
    for rule in filter(str.strip, text.split(";")):
        owner_text, _, limit_text = rule.rpartition(":")
        owners = tuple(filter(None, map(str.strip, owner_text.split(","))))
        limits = split_limits([limit_text]) if owners else {}
        if not limits or (_EACH_USER in owners and owners[1:]):
            rules = []
            break
        rules.append(QuotaRule(owners, limits))
    if not rules:
        raise InputError(
            f"{describe_value(text)} is not a quota. Write USERS:LIMITS, as in ada,bob:gpu=16 for "
            f'a shared limit or *:gpu=8 for each user; or "{NO_QUOTA}" or "{STORED_QUOTAS}".'
        )
    return tuple(rules)


def convert_stored_quota(quota: Quota) -> QuotaRule:
    limits = {name: quota.format_amount(name, limit) for name, limit in quota.limits.items()}
    return QuotaRule(quota.owners, limits, quota.name)


def require_known_owners(rules: Iterable[QuotaRule], users: Sequence[str]) -> None:
    """Raise InputError for an owner without a job, for whom a quota would change nothing."""
    for owner in (owner for rule in rules if not rule.name for owner in rule.owners):
        if owner == _EACH_USER and not users:
            raise InputError("the trace names no users, so a quota cannot apply.")
        if owner != _EACH_USER and owner not in users:
            raise InputError(
                f"the trace has no job of the user {describe_value(owner)}."
                + format_suggestion(owner, users)
            )


def build_quotas(
    rules: Iterable[QuotaRule], users: Sequence[str], catalog: Catalog
) -> tuple[Quota, ...]:
    """Return the quotas of `rules` for the cluster of `catalog`, or raise InputError."""
    quotas: dict[str, Quota] = {}
    for number, (owners, limits, name) in enumerate(rules, start=1):
        known_limits = {key: limits[key] for key in limits if key in catalog.types}
        amounts, units = parse_limits(known_limits if name else limits, catalog)
        is_per_user = not name and _EACH_USER in owners
        for group in [(user,) for user in users] if is_per_user else [owners]:
            key = name or f"{number}: {','.join(group)}"
            quotas[key] = Quota(key, amounts, group, units)
    return tuple(quota for quota in quotas.values() if quota.limits)
