"""Saves a run as a backup: its cluster, and each job with its holds and its events."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

import msgspec

from graphmatch.formats.files import open_atomically
from graphmatch.formats.json_codec import encode_json
from graphmatch.model.jobs import JOB_FIELDS, SUBMIT_TIME, Event, Job
from graphmatch.model.units import round_amount
from graphmatch.operations.backup.exporter import iter_inventory_records
from graphmatch.operations.backup.lines import BackupRecord, write_records
from graphmatch.operations.backup.records import BackupHold, BackupSlot, encode_record
from graphmatch.operations.job_ids import register_job_id
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.store.repositories.backup import BackupRepository
from graphmatch.store.resources import build_inventory


class BackupRecorder:
    """Spools the jobs and the events of a run to temporary files, since they may exceed memory."""

    def __init__(self, uow: UnitOfWork) -> None:
        self._uow = uow
        self._ledger = replace(uow.ledger, job_counter=0, last_event_id=0)

    def __enter__(self) -> Self:
        self._spools = {"job": tempfile.TemporaryFile(), "event": tempfile.TemporaryFile()}
        return self

    def __exit__(self, *_: object) -> None:
        for spool in self._spools.values():
            spool.close()

    def record_start(self, job: Job, submit_time: float, end: float) -> None:
        """Record the allocated `job` as released at `end`."""
        register_job_id(self._ledger, job.id)
        end = round_amount(end)
        self._record_event("allocated", job.start, job.id, job.owner, start=job.start, end=job.end)
        holds = []
        for path, resource_type, amount, exclusive, during in job.holds:
            start, hold_end = during or (job.start, end)
            if start < end:
                hold = BackupHold(path=path, type=resource_type, amount=amount, start=start)
                hold.end, hold.exclusive, hold.phase = (
                    min(end, hold_end or end),
                    exclusive,
                    bool(during),
                )
                holds.append(hold)
        values = {field.name: getattr(job, field.name) for field in JOB_FIELDS} | {
            "number": self._ledger.last_event_id,
            "state": "released",
            "released": end,
            "attributes": {**job.attributes, SUBMIT_TIME: round_amount(submit_time)},
            "holds": holds,
            "slots": [BackupSlot(*slot) for slot in job.slots],
        }
        self._spools["job"].write(encode_json(encode_record("job", values)) + b"\n")

    def record_end(self, job_id: str, owner: str | None, time: float) -> None:
        self._record_event("released", round_amount(time), job_id, owner)

    def write_backup(self, path: Path) -> None:
        with open_atomically(path) as file:
            write_records(file, self._iter_records())

    def _record_event(
        self, kind: str, time: float, job_id: str, owner: str | None, **details: object
    ) -> None:
        self._ledger.last_event_id += 1
        self._ledger.simulated_time = time
        event = Event(self._ledger.last_event_id, time, kind, job_id, owner, details)
        self._spools["event"].write(encode_json(encode_record("event", event._asdict())) + b"\n")

    def _iter_records(self) -> Iterator[BackupRecord]:
        anchoring = BackupRepository(self._uow.transaction).read_cluster()
        ledger = self._ledger
        counters = {"jobs": ledger.job_counter, "events": ledger.last_event_id, "pruned": 0}
        yield "ledger", counters | {"clock": ledger.simulated_time}
        yield from iter_inventory_records(build_inventory(anchoring, ledger.catalog.schema))
        yield from (("quota", encode_record("quota", quota.to_dict())) for quota in ledger.quotas)
        for kind, spool in self._spools.items():
            spool.seek(0)
            yield from ((kind, msgspec.Raw(line[:-1])) for line in spool)
