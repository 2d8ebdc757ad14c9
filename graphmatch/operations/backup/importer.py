"""Restores a backup in many transactions. One that replaces a cluster is staged in Neo4j first."""

import operator
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

from graphmatch.formats.files import make_file_error
from graphmatch.formats.json_codec import encode_json
from graphmatch.model.errors import Conflict, Unavailable
from graphmatch.model.jobs import Hold, Job, Slot
from graphmatch.model.resources import get_base_name, get_parent_path
from graphmatch.operations.backup.contents import BackupContents, is_live
from graphmatch.operations.backup.lines import BackupReport
from graphmatch.operations.caches import ConnectionCache
from graphmatch.operations.load import PreparedCluster, abandon_on_error
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.store.database import Database, Transaction
from graphmatch.store.job_records import serialize_job
from graphmatch.store.ledger import Ledger, read_load_state
from graphmatch.store.loader import Loader, prepare_database
from graphmatch.store.loader_lock import run_with_loader_lock
from graphmatch.store.paging import iter_batches
from graphmatch.store.repositories.backup import (
    BackupRepository,
    RestoredJob,
    RetiredResource,
)
from graphmatch.store.repositories.quotas import QuotaRepository
from graphmatch.store.staging import (
    StagedBackup,
    delete_unused_chunks,
    read_staged_backup,
    stage_backup,
)


def import_backup(
    transactions: TransactionManager, source: Path | str | IO[bytes], replace: bool
) -> BackupReport:
    """Restore the backup `source`. Raise `Conflict` if a cluster exists and not `replace`."""
    database = transactions.database
    name = str(source) if isinstance(source, Path | str) else "backup"
    # The backup is read twice, and a private copy cannot change between the reads.
    with tempfile.TemporaryFile() as copy:
        _copy_source(source, copy, name)
        contents = BackupContents(copy, name)
        restorer = _Restorer(Loader(database), contents)
        backup_size = copy.seek(0, os.SEEK_END)
        if read_load_state(database) is None:
            prepare_database(database)
        run_with_loader_lock(
            database, partial(_import_copy, database, restorer, copy, replace), backup_size
        )
    return contents.report


def restore_staged_backup(database: Database, backup: StagedBackup, abandoned_token: str) -> None:
    """Restart the restore that the loader `abandoned_token` began. It needs the loader lock."""
    with tempfile.TemporaryFile() as copy:
        read_staged_backup(database, backup, copy)
        restorer = _Restorer(Loader(database), BackupContents(copy, "staged backup"))
        if restorer.loader.claim_ledger(abandoned_token=abandoned_token, backup=backup):
            restorer.restore_backup()
            delete_unused_chunks(database)


def _import_copy(database: Database, restorer: _Restorer, copy: IO[bytes], replace: bool) -> None:
    state, loader = read_load_state(database), restorer.loader
    has_cluster = state is not None and state.has_cluster
    if not has_cluster and loader.claim_ledger(abandoned_token=state.token if state else None):
        with abandon_on_error(loader):  # the old state is an empty database: no staging is needed
            restorer.restore_backup()
        return
    if not replace:
        raise Conflict("a cluster is there already. Import with `replace` to give it up.")
    delete_unused_chunks(database)
    try:
        # The claim is the commit point: after it, any process can complete the restore.
        if not loader.claim_ledger(replace=True, backup=stage_backup(database, copy)):
            raise Unavailable("Another process deleted the staged backup. Import again.")
        restorer.restore_backup()
    finally:
        with suppress(Unavailable):  # then the next load, import, reset or prune deletes them
            delete_unused_chunks(database)


def _copy_source(source: Path | str | IO[bytes], copy: IO[bytes], name: str) -> None:
    try:
        with ExitStack() as stack:
            if isinstance(source, Path | str):
                source = stack.enter_context(Path(source).open("rb"))
            shutil.copyfileobj(source, copy)
    except OSError as error:
        raise make_file_error("read", error, name) from None


class _Restorer:
    def __init__(self, loader: Loader, contents: BackupContents) -> None:
        self.loader, self._contents = loader, contents
        self._prepared_cluster = PreparedCluster(contents.inventory)
        self._retired_ids: dict[tuple[str, str], str] = {}
        self._nested_job_ids: list[str] = []
        self._hold_counts: dict[str, int] = {}  # the number of live holds in each anchor
        self._due_times: list[float] = []

    def restore_backup(self) -> None:
        """Write the backup into the empty graph that the loader has claimed."""
        loader = self.loader
        loader.write_cluster(self._prepared_cluster.anchoring)
        self._write_history()
        for ids in iter_batches(self._nested_job_ids):
            self._write_batch(BackupRepository.link_to_parents, ids)
        for anchors in iter_batches(
            self._hold_counts, lambda anchor: 10 + self._hold_counts[anchor]
        ):
            loader.run_step(partial(self._recount_anchors, anchors))
        due = min(self._due_times, default=None)
        if quotas := self._contents.quotas.values():
            loader.run_step(lambda transaction: QuotaRepository(transaction).put(quotas))
        fields = {"due": due, "quota_stamp": uuid.uuid4().hex if quotas else None}
        loader.finish_load(self._prepared_cluster.catalog, [], **fields, **self._contents.ledger)

    def _write_history(self) -> None:
        for retired_batch in iter_batches(self._contents.retired):
            rows = [
                RetiredResource(path, get_base_name(path), kind) for path, kind in retired_batch
            ]
            self._retired_ids |= zip(
                retired_batch,
                self._write_batch(BackupRepository.create_retired_resources, rows),
                strict=True,
            )
        # Neo4j writes each batch while Python decodes the next one.
        with ThreadPoolExecutor(1) as executor:
            for _ in executor.map(operator.call, self._iter_history_writes(), buffersize=2):
                pass

    def _iter_history_writes(self) -> Iterator[Callable[[], None]]:
        records = self._contents.iter_records("job", "event", "subscriber", "pending")
        for kind, group in groupby(records, itemgetter(0)):
            for batch in iter_batches(
                map(itemgetter(1), group), lambda job: len(job.get("holds", ()))
            ):
                if kind == "job":
                    yield partial(
                        self._write_batch,
                        BackupRepository.create_jobs,
                        [self._build_job_row(job) for job in batch],
                    )
                elif kind == "event":
                    yield partial(
                        self._write_batch,
                        BackupRepository.create_events,
                        list(map(_build_event_properties, batch)),
                    )
                elif kind == "pending":
                    yield partial(self._write_batch, BackupRepository.create_pending_jobs, batch)
                else:
                    yield partial(self._write_batch, BackupRepository.create_subscribers, batch)

    def _build_job_row(self, values: dict[str, Any]) -> RestoredJob:
        """Convert the job record `values` to a row of restore_jobs.cypher."""
        live, past, retired, phases = [], [], [], []
        for hold in values["holds"]:
            path = hold.path
            edge = (hold.amount, hold.exclusive, hold.start, hold.end, hold.phase or None)
            if is_live(values, hold):
                live.append((path, *edge, self._count_live_hold(path)))
                if hold.phase:
                    phases.append(Hold(path, hold.type, during=(hold.start, hold.end)))
            elif hold.retired:
                retired.append((self._retired_ids[path, hold.type], *edge, hold.dropped or None))
            else:
                past.append((path, *edge, hold.dropped or None))
        number = values.pop("number")
        slots = [Slot(slot.label, slot.tasks, slot.resources) for slot in values["slots"]]
        values.update(holds=phases, slots=slots)
        job = Job(**values)
        properties = serialize_job(job) | {"_number": number}
        self._nested_job_ids += [job.id] if job.parent else []
        self._due_times += [properties["_due"]] if "_due" in properties else []
        return RestoredJob(properties, live, past, retired)

    def _count_live_hold(self, path: str) -> str:
        """Count a live hold on `path`, and return the path of its anchor."""
        while path not in self._prepared_cluster.anchoring.entries:
            path = get_parent_path(path)
        self._hold_counts[path] = self._hold_counts.get(path, 0) + 1
        return path

    def _recount_anchors(self, anchors: Sequence[str], transaction: Transaction) -> None:
        uow = UnitOfWork(
            transaction,
            Ledger("", self._prepared_cluster.catalog, 0, 0, None, None),
            0,
            ConnectionCache(),
        )
        uow.recount_anchors(anchors)
        uow.flush(force=True)

    def _write_batch[B, T](self, write: Callable[[BackupRepository, B], T], batch: B) -> T:
        """Call the repository method `write` with `batch`, in a transaction of its own."""
        return self.loader.run_step(lambda transaction: write(BackupRepository(transaction), batch))


def _build_event_properties(values: Mapping[str, Any]) -> dict[str, Any]:
    details = values["details"]
    return {**values, "details": encode_json(details).decode() if details else None}
