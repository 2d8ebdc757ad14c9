"""The first load and the reset. Both span many transactions, while `loading` is set."""

import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate

from graphmatch.model.catalog import Catalog
from graphmatch.model.errors import Conflict, Unavailable
from graphmatch.store.anchoring import AnchorEntry, Anchoring
from graphmatch.store.database import LONG_TIMEOUT, Database, Transaction
from graphmatch.store.job_records import to_rows
from graphmatch.store.ledger import FORMAT, read_load_state
from graphmatch.store.loader_lock import run_with_loader_lock
from graphmatch.store.repositories.ledger import EventRecord
from graphmatch.store.resources import (
    RESOURCE_BATCH_SIZE,
    build_containment_edges,
    create_anchors,
    iter_anchor_batches,
    put_blueprints,
)
from graphmatch.store.staging import StagedBackup, delete_unused_chunks
from graphmatch.store.statements import read_statement

type ProgressCallback = Callable[
    [int, int], None
]  # called with the written and total resource counts
_WRITER_THREAD_COUNT = 3


class Loader:
    """Replaces the whole graph. Its caller holds the loader lock."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._token = uuid.uuid4().hex

    def claim_ledger(
        self,
        *,
        replace: bool = False,
        abandoned_token: str | None = None,
        backup: StagedBackup | None = None,
    ) -> bool:
        """Mark the ledger as loading, and delete the graph.

        Return False, with nothing changed, if `backup` lacks a chunk, or if `replace` is false
        and there is a ledger whose token is not `abandoned_token`.
        """
        parameters = {
            "format": FORMAT,
            "token": self._token,
            "replace": replace,
            "abandoned_token": abandoned_token,
            **(backup._asdict() if backup else dict.fromkeys(StagedBackup._fields)),
        }
        if not self._database.run_transaction(
            lambda t: t.fetch_rows("begin_load", **parameters), LONG_TIMEOUT
        ):
            return False
        if replace or abandoned_token:  # otherwise the ledger is new, and the graph empty
            delete_unused_chunks(self._database)
            self._delete_graph()
        return True

    def run_step[T](self, work: Callable[[Transaction], T], lock_last: bool = False) -> T:
        """Call `work` in a transaction that commits only if this loader still owns the ledger.

        With `lock_last`, the ledger is locked after `work`, so such steps can run concurrently.
        """

        def run_if_owner(transaction: Transaction) -> T:
            results = [work(transaction)] if lock_last else []
            ledger_rows = transaction.fetch_rows("lock", stamp=None, ids=[])
            if not ledger_rows or ledger_rows[0][0]["loading"] != self._token:
                raise Unavailable("Another process took over this load, import or reset.")
            return results[0] if results else work(transaction)

        return self._database.run_transaction(run_if_owner, LONG_TIMEOUT, at_most_once=True)

    def write_cluster(self, anchoring: Anchoring, progress: ProgressCallback | None = None) -> None:
        """Write the blueprints, resources and edges of `anchoring`, reporting to `progress`."""
        entries = anchoring.entries.values()
        total_count = sum(len(anchoring.blueprints[entry.blueprint].parts) for entry in entries)
        self.run_step(partial(put_blueprints, new=anchoring.blueprints))

        def create_batch(chunk: tuple[list[AnchorEntry], int]) -> int:
            self.run_step(lambda t: create_anchors(t, anchoring, chunk[0]), lock_last=True)
            return chunk[1]

        executor = ThreadPoolExecutor(_WRITER_THREAD_COUNT)
        try:
            for written_count in accumulate(
                executor.map(create_batch, iter_anchor_batches(anchoring, entries))
            ):
                if progress:
                    progress(written_count, total_count)
        finally:
            executor.shutdown(cancel_futures=True)
        edges = build_containment_edges(anchoring.entries) + sorted(map(list, anchoring.edges))
        for offset in range(0, len(edges), 5 * RESOURCE_BATCH_SIZE):
            self._run_statement(
                "create_edges", edges=edges[offset : offset + 5 * RESOURCE_BATCH_SIZE]
            )

    def finish_load(
        self, catalog: Catalog, event_records: list[EventRecord], **ledger_properties: object
    ) -> None:
        """Store `catalog`, `event_records` and `ledger_properties`, and clear `loading`."""
        fields = {
            "loading": None,
            "stamp": self._token,
            "catalog": catalog.to_text(),
        } | ledger_properties
        fields |= dict.fromkeys(StagedBackup._fields)
        self._run_statement(
            "reserve", ledger=fields, jobs=[], counts=[], events=to_rows(event_records)
        )

    def abandon_load(self) -> None:
        """Delete the partially loaded graph and the ledger."""
        self._delete_graph()
        self.drop_ledger()

    def drop_ledger(self) -> None:
        self._run_statement("drop_ledger")

    def _run_statement(self, name: str, **parameters: object) -> list[list[int]]:
        return self.run_step(lambda transaction: transaction.fetch_rows(name, **parameters))

    def _delete_graph(self) -> None:
        for name in ("sweep_holds", "sweep_parts", "sweep_records"):
            while self._run_statement(name, limit=RESOURCE_BATCH_SIZE)[0][0] == RESOURCE_BATCH_SIZE:
                pass


def prepare_database(database: Database) -> None:
    """Create the constraints and indexes. The loader lock needs them, so this precedes it."""
    run_transaction = database.run_transaction
    if run_transaction(lambda transaction: transaction.fetch_value("has_foreign_nodes")):
        raise Conflict(
            "this database holds someone else's :Job or :Resource nodes, or others with a "
            "label that graphmatch uses. Give graphmatch a database of its own."
        )
    *schema_statements, await_statement = read_statement("schema").split(";")
    run_transaction(lambda transaction: [transaction.run(text, {}) for text in schema_statements])
    run_transaction(lambda transaction: transaction.run(await_statement, {}), LONG_TIMEOUT)


def reset_database(database: Database) -> None:
    """Delete the cluster, its jobs and events, and the ledger, if there is one."""

    def delete_graph() -> None:
        loader = Loader(database)
        if read_load_state(database) and loader.claim_ledger(replace=True):
            loader.drop_ledger()

    if read_load_state(database):
        run_with_loader_lock(database, delete_graph)
