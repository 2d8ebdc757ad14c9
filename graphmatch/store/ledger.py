"""The ledger: the one node that every writer locks first, and that numbers jobs and events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphmatch.model.catalog import Catalog
from graphmatch.model.errors import NoCluster, Unavailable
from graphmatch.store.database import LONG_TIMEOUT, Database, Transaction
from graphmatch.store.staging import StagedBackup

FORMAT = 1


class LoadPending(Unavailable):
    """A first load, an import or a reset is unfinished. `Office.transact` handles it."""


class LoadState(NamedTuple):
    token: str | None  # of the loader, while a first load, an import or a reset is unfinished
    backup_id: str | None
    chunk_count: int | None

    @property
    def backup(self) -> StagedBackup | None:
        """The staged backup that is being restored."""
        return StagedBackup(self.backup_id, self.chunk_count or 0) if self.backup_id else None

    @property
    def has_cluster(self) -> bool:
        """Whether a cluster is stored, or will be once its restore is complete."""
        return self.token is None or self.backup_id is not None


@dataclass
class Ledger:
    stamp: str  # new with every load
    catalog: Catalog
    jobs: int
    events: int
    due: float | None  # no lease or reservation runs out before this
    clock: float | None  # the last `now` that a caller gave, unless the real time came after it
    health: str | None = None  # new with every change of a status
    # Jobs whose first event is this one or an earlier one run on the real clock.
    real_clock_event: int = 0
    taken: frozenset[str] = frozenset()  # those of the job ids asked about that exist


def read_ledger(
    transaction: Transaction, last: Ledger | None, ids: Sequence[str] = (), lock: bool = True
) -> Ledger:
    """`last` spares sending the catalog again when no load has come between."""
    stamp = last.stamp if last else ""
    rows = transaction.fetch_rows("lock" if lock else "peek", stamp=stamp, ids=list(ids))
    if not rows:
        raise NoCluster("no cluster is loaded. Load one with `graphmatch load FILE`.")
    fields, text, taken = rows[0]
    require_known_format(fields["format"])
    if fields["loading"]:
        raise LoadPending("A load, import or reset has not finished.")
    catalog = last.catalog if last and text is None else Catalog.from_text(text)
    numbers = {name: fields[name] for name in ("jobs", "events", "due", "clock", "health")}
    real_clock_event = fields["real_clock_event"]
    if real_clock_event is None:  # the first release and most backups do not record it
        real_clock_event = fields["events"] if fields["clock"] is None else 0
    numbers["real_clock_event"] = real_clock_event
    return Ledger(fields["stamp"], catalog, taken=frozenset(taken), **numbers)


def read_load_state(database: Database) -> LoadState | None:
    """Return None if there is no ledger."""

    def read_rows(transaction: Transaction) -> list[list[Any]]:
        transaction.fetch_rows("lock", stamp=None, ids=[])  # waits for a commit that is in progress
        return transaction.fetch_rows("load_state")

    rows = database.run_transaction(read_rows, LONG_TIMEOUT)
    if not rows:
        return None
    require_known_format(rows[0][0])
    return LoadState(*rows[0][1:])


def require_known_format(version: int) -> None:
    if version > FORMAT:
        raise Unavailable(
            f"The graph is in format {version}, and this graphmatch reads up to format {FORMAT}. "
            "Upgrade graphmatch."
        )
