"""Reads and validates a whole backup before any of it is stored."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import IO, Any

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError, Position
from graphmatch.model.quotas import Quota
from graphmatch.model.resources import Edge, PropertyRule, Resource, get_base_name
from graphmatch.operations.backup.lines import BackupReport, read_records
from graphmatch.operations.backup.records import BackupHold, decode_record
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.limits import check_edge_count, check_resource_count
from graphmatch.readers.validation import validate_draft


class BackupContents:
    """A validated backup. Jobs and events may exceed memory, so `iter_records` rereads them."""

    def __init__(self, file: IO[bytes], source: str) -> None:
        self._file, self._source = file, source
        self.ledger: Mapping[str, Any] = {}
        self.retired: dict[tuple[str, str], None] = {}  # paths and types
        self.quotas: dict[str, Quota] = {}
        self._draft = ClusterDraft(source)
        self._job_ids: set[str] = set()
        self._held_paths: dict[str, Position] = {}
        record_counts = Counter[str]()
        for kind, values, position in self.iter_records():
            record_counts[kind] += 1
            self._add_record(kind, values, position)
        if record_counts["ledger"] != 1:
            raise InputError('a backup must have one "ledger" record.', Position(source))
        self.inventory = validate_draft(self._draft)
        self.report = BackupReport.from_counts(record_counts)
        for resource in self.inventory.resources:
            self._held_paths.pop(resource.path, None)
        for path, position in self._held_paths.items():
            raise InputError(
                f"the job holds {describe_value(path)}, which is no resource.", position
            )

    def iter_records(self, *kinds: str) -> Iterator[tuple[str, dict[str, Any], Position]]:
        """Yield the kind, decoded fields and position of each record of `kinds`, or of all."""
        self._file.seek(0)
        for kind, record, position in read_records(self._file, self._source):
            if not kinds or kind in kinds:
                yield kind, decode_record(kind, record, position), position

    def _add_record(self, kind: str, values: dict[str, Any], position: Position) -> None:
        draft = self._draft
        if kind == "ledger":
            self.ledger = values
        elif kind == "property":
            draft.schema += (PropertyRule(**values),)
        elif kind == "resource":
            draft.add_resource(Resource(name=get_base_name(values["path"]), **values), position)
            check_resource_count(len(draft.resources), position)
        elif kind == "edge":
            draft.edges[Edge(**values)] = position
            check_edge_count(len(draft.edges), position)
        elif kind == "job":
            self._add_job(values, position)
        elif kind == "quota":
            if values["name"] in self.quotas:
                name = describe_value(values["name"])
                raise InputError(f"two quotas have the name {name}.", position)
            self.quotas[values["name"]] = Quota(**values)

    def _add_job(self, job: Mapping[str, Any], position: Position) -> None:
        if job["id"] in self._job_ids:
            raise InputError(f"two jobs have the id {describe_value(job['id'])}.", position)
        self._job_ids.add(job["id"])
        for hold in job["holds"]:
            if not hold.retired:
                self._held_paths.setdefault(hold.path, position)
            elif is_live(job, hold):
                raise InputError(
                    f"a live hold is on the retired {describe_value(hold.path)}.", position
                )
            else:
                self.retired[hold.path, hold.type] = None


def is_live(job: Mapping[str, Any], hold: BackupHold) -> bool:
    return job["state"] != "released" and not hold.dropped
