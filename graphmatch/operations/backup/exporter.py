"""Exports a backup through temporary files, so that neither it nor its consumer blocks writers."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import msgspec

from graphmatch.formats.files import make_file_error, open_atomically
from graphmatch.formats.json_codec import encode_json
from graphmatch.model.jobs import JOB_FIELDS
from graphmatch.model.resources import Inventory
from graphmatch.operations.backup.lines import BackupRecord, BackupReport, write_records
from graphmatch.operations.backup.records import BackupHold, BackupSlot, encode_record
from graphmatch.operations.incremental_reads import read_incrementally
from graphmatch.operations.transactions import TransactionManager
from graphmatch.store.database import Transaction
from graphmatch.store.job_records import deserialize_job
from graphmatch.store.ledger import Ledger
from graphmatch.store.paging import BATCH_SIZE
from graphmatch.store.repositories.backup import BackupRepository, HoldHistoryRecord
from graphmatch.store.repositories.events import EventRepository
from graphmatch.store.repositories.pending_jobs import PendingJobRepository
from graphmatch.store.repositories.subscribers import SubscriberRepository
from graphmatch.store.resources import build_inventory


def export_backup(transactions: TransactionManager, target: Path | str | IO[bytes]) -> BackupReport:
    """Write a backup to the stream `target`, or atomically to the path `target`."""
    if not isinstance(target, Path | str):
        return _export_to_stream(transactions, target)
    try:
        with open_atomically(target) as file:
            return _export_to_stream(transactions, file)
    except OSError as error:
        raise make_file_error("write", error, str(target)) from None


def _export_to_stream(transactions: TransactionManager, stream: IO[bytes]) -> BackupReport:
    transactions.run_read_transaction(lambda _: None)  # releases the jobs that have lapsed
    with tempfile.TemporaryFile() as spool:
        reader = StateReader(spool)
        ledger = read_incrementally(transactions, reader)
        return write_records(stream, reader.iter_records(ledger))


class StateReader:
    """Spools the encoded jobs and then the events to a file, since they may exceed memory."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool

    def scan(self, transaction: Transaction, ledger: Ledger) -> None:
        self._job_ids: list[str] = []
        self._last_spooled_event = ledger.last_event_id
        try:
            self._spool.seek(0)
            self._spool.truncate()
            for properties, holds in BackupRepository(transaction).iter_job_histories():
                if properties["_number"] <= ledger.last_event_id:
                    self._job_ids.append(properties["id"])
                    self._spool.write(encode_json(_encode_job(properties, holds)) + b"\n")
            for event in _iter_events(transaction, 0, ledger.last_event_id):
                self._spool.write(encode_json(event) + b"\n")
            self._spool.flush()
        except OSError as error:  # otherwise a full disk is retried as a lost connection
            raise make_file_error("write", error, "backup") from None

    def update(self, transaction: Transaction, ledger: Ledger, changed_ids: list[str]) -> bool:
        histories = BackupRepository(transaction).iter_histories_by_id(changed_ids)
        self._changed_jobs = {job["id"]: _encode_job(job, holds) for job, holds in histories}
        self._new_events = list(
            _iter_events(transaction, self._last_spooled_event, ledger.last_event_id)
        )
        self._anchoring = BackupRepository(transaction).read_cluster()
        self._last_pruned_id = EventRepository(transaction).get_last_pruned_id()
        self._cursors = SubscriberRepository(transaction).get_cursors()
        self._pending_jobs = PendingJobRepository(transaction).list_all()
        return True

    def iter_records(self, ledger: Ledger) -> Iterator[BackupRecord]:
        """Yield every record of the state as of `ledger`, in the order of the backup format."""
        clock = ledger.simulated_time
        yield _build_record(
            "ledger",
            {
                "jobs": ledger.job_counter,
                "events": ledger.last_event_id,
                "pruned": self._last_pruned_id,
                "clock": clock,
                # Only a simulation after real jobs needs it; `read_ledger` infers it otherwise.
                "real_clock_event": None if clock is None else ledger.real_clock_event or None,
            },
        )
        yield from iter_inventory_records(build_inventory(self._anchoring, ledger.catalog.schema))
        self._spool.seek(0)
        spooled = (msgspec.Raw(line[:-1]) for line in self._spool)
        for job_id, job in zip(self._job_ids, spooled, strict=False):
            yield "job", self._changed_jobs.pop(job_id, job)
        yield from (("job", job) for job in self._changed_jobs.values())
        yield from (("event", event) for event in spooled)
        yield from (("event", event) for event in self._new_events)
        for name, cursor in sorted(self._cursors.items()):
            yield _build_record("subscriber", {"id": name, "acknowledged": cursor})
        yield from (_build_record("quota", quota.to_dict()) for quota in ledger.quotas)
        yield from (_build_record("pending", job._asdict()) for job in self._pending_jobs)


def iter_inventory_records(inventory: Inventory) -> Iterator[BackupRecord]:
    yield from (_build_record("property", asdict(rule)) for rule in inventory.schema)
    yield from (_build_record("resource", resource._asdict()) for resource in inventory.resources)
    yield from (_build_record("edge", edge._asdict()) for edge in inventory.edges)


def _build_record(kind: str, values: Mapping[str, Any]) -> BackupRecord:
    return kind, encode_record(kind, values)


def _encode_job(properties: Mapping[str, Any], holds: list[HoldHistoryRecord]) -> dict[str, Any]:
    job = deserialize_job(properties, ())
    if len({hold.path for hold in holds}) < len(holds):
        holds.sort(key=lambda hold: repr([*hold]))  # orders the holds that tie below
    holds.sort(key=lambda hold: (len(hold.path), hold.path, hold.start))
    values = {field.name: getattr(job, field.name) for field in JOB_FIELDS} | {
        "number": properties["_number"],
        "holds": list(map(_encode_hold, holds)),
        "slots": [BackupSlot(*slot) for slot in job.slots],
    }
    return encode_record("job", values)


def _encode_hold(hold: HoldHistoryRecord) -> BackupHold:
    path, resource_type, amount, exclusive, start, end, phase, dropped, retired = hold
    return BackupHold(
        path=path,
        type=resource_type,
        amount=1 if amount == 1 else amount,  # 1.0 is omitted too
        exclusive=exclusive,
        start=start,
        end=end,
        phase=phase,
        dropped=dropped,
        retired=retired,
    )


def _iter_events(transaction: Transaction, after: int, last: int) -> Iterator[dict[str, Any]]:
    """Yield the encoded events in `(after, last]`."""
    while after < last and (events := EventRepository(transaction).list_after(after, BATCH_SIZE)):
        yield from (encode_record("event", event._asdict()) for event in events if event.id <= last)
        after = events[-1].id
