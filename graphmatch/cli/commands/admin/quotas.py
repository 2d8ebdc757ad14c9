"""The `quota` commands."""

from collections.abc import Sequence
from typing import Annotated

import typer

from graphmatch.cli.options import Json, connect_cluster
from graphmatch.cli.output import print_result
from graphmatch.model.errors import InputError, format_suggestion
from graphmatch.model.quotas import Quota
from graphmatch.writers.tables import format_table
lazy from graphmatch.operations.quotas.management import split_limits

QuotaName = Annotated[str, typer.Argument(metavar="NAME", help="The quota's name.")]

quota_app = typer.Typer(help="Set, list or remove limits on what owners hold at one time.")


@quota_app.command("set")
def set_quota(
    name: QuotaName,
    limits: Annotated[
        list[str], typer.Argument(metavar="TYPE=AMOUNT", help="Such as gpu=16 or memory=2TB.")
    ],
    owners: Annotated[
        list[str],
        typer.Option("--owner", metavar="NAME", help="An owner, or several with commas between."),
    ],
    json: Json = False,
) -> None:
    """Create or replace a quota. Its owners share each limit."""
    amounts = split_limits(limits)
    owner_names = [owner.strip() for text in owners for owner in text.split(",") if owner.strip()]
    with connect_cluster() as cluster:
        quota = cluster.set_quota(name, amounts, owners=owner_names)
    print_result(json, quota.to_dict(), *_format_quotas([quota]))


@quota_app.command("list")
def list_quotas(json: Json = False) -> None:
    """List the quotas with their present use."""
    with connect_cluster() as cluster:
        quotas = cluster.quotas()
    print_result(json, [quota.to_dict() for quota in quotas], *_format_quotas(quotas))


@quota_app.command("remove")
def remove_quota(name: QuotaName, json: Json = False) -> None:
    """Remove a quota."""
    with connect_cluster() as cluster:
        if not cluster.delete_quota(name):
            suggestion = format_suggestion(name, [quota.name for quota in cluster.quotas()])
            raise InputError(f'there is no quota "{name}".{suggestion}')
    print_result(json, {"removed": name}, f"Removed the quota {name}.")


def _format_quotas(quotas: Sequence[Quota]) -> list[str]:
    rows = [
        (
            quota.name,
            name,
            quota.format_amount(name, quota.used[name]),
            quota.format_amount(name, limit),
            ",".join(quota.owners),
        )
        for quota in quotas
        for name, limit in quota.limits.items()
    ]
    return format_table(("name", "type", "used", "limit", "owners"), rows)
