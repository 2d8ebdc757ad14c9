"""What the saved output of scontrol, squeue and sacct reports, independent of any cluster."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial
from typing import NamedTuple

from graphmatch.formats.documents import parse_document, strip_bom
from graphmatch.formats.slurm_values import parse_seat_counts
from graphmatch.model.errors import InputError, Position
from graphmatch.model.pending import PendingJob
from graphmatch.model.resources import Status
from graphmatch.readers.limits import check_resource_count
from graphmatch.readers.slurm import tree
from graphmatch.readers.slurm.accounting import SacctReader, is_sacct_text
from graphmatch.readers.slurm.job_entries import (
    ACTIVE_STATES,
    SlurmJob,
    convert_accounting_record,
    parse_id_list,
    read_job,
)
from graphmatch.readers.slurm.nodes import NodeHardware, SlurmNode, parse_node_status, read_hardware
from graphmatch.readers.slurm.scontrol import read_text_records
from graphmatch.readers.slurm.scontrol_json import read_json_records
from graphmatch.readers.slurm.scontrol_records import (
    NAME_KEYS,
    RecordKind,
    ScontrolRecord,
    parse_hostlist,
)
from graphmatch.readers.slurm.settings import SlurmRecord
from graphmatch.readers.slurm.timestamps import load_timezone, parse_slurm_time

type _Records = Iterable[tuple[RecordKind, ScontrolRecord | None]]

_HARDWARE_KEYS = (
    *("corespersocket", "cpus", "features", "gres", "realmemory", "sockets", "boards", "weight"),
    *("corespeccount", "cpuspeclist", "memspeclimit", "threadspercore", "tmpdisk"),
)
# A node that is powered off or boots does not respond, and Slurm allocates jobs on it.
_POWER_SAVING_PATTERN = re.compile(r"POWER(?:ING|ED)?_(?:UP|DOWN)|[#~%]")
_NOT_RESPONDING_PATTERN = re.compile(r"NOT_RESPONDING|NO_RESPOND|\*")
_RESERVED_PATTERN = re.compile(r"RESERVED|MAINT(?:ENANCE)?|\$")


class SkippedJob(NamedTuple):
    id: str
    reason: str


class SlurmReservation(NamedTuple):
    name: str
    start: float
    end: float | None
    nodes: Sequence[str]
    cores: Mapping[str, Sequence[int]]  # by node, for those that are not reserved whole
    licenses: Mapping[str, int]
    attributes: Mapping[str, list[str]]  # its `users`, `accounts` and `flags`


@dataclass(slots=True)
class SlurmSnapshot:
    """`nodes`, `jobs` and `reservations` are None if no input was a list of them."""

    nodes: list[SlurmNode] | None = None
    # The nodes that are drained only because a reservation is active on them.
    reserved_nodes: set[str] = field(default_factory=set)
    # The partitions, licences, switches, blocks and rings, by resource type.
    groups: dict[str, list[SlurmRecord]] = field(default_factory=dict)
    jobs: list[SlurmJob] | None = None  # those that are active or suspended
    finished_jobs: list[SlurmJob] = field(default_factory=list)
    pending_jobs: list[PendingJob] = field(default_factory=list)
    listed_job_ids: set[str] = field(default_factory=set)  # of scontrol's records, in any state
    unreadable_jobs: list[SkippedJob] = field(default_factory=list)
    reservations: list[SlurmReservation] | None = None
    warnings: list[str] = field(default_factory=list)

    def clear_reserved_statuses(self, nodes_in_windows: Iterable[str]) -> None:
        """Set up the `reserved_nodes` for whose reservation a window stands.

        These are all if there is a list of reservations, and else those in `nodes_in_windows`.
        """
        names = self.reserved_nodes
        names = names.intersection(nodes_in_windows) if self.reservations is None else names
        if names and self.nodes:
            self.nodes = [n._replace(status="up") if n.name in names else n for n in self.nodes]


def read_snapshot(
    texts: Iterable[tuple[str, str]], timezone: str | tzinfo | None = None
) -> SlurmSnapshot:
    """Parse `texts`, which are (saved output, source name) pairs.

    Times are interpreted in `timezone`, or in the local time zone if it is None.
    """
    zone, snapshot = load_timezone(timezone), SlurmSnapshot()
    records: list[_Records] = []
    accounted_jobs: list[SlurmJob] = []
    for text, source in texts:
        if is_sacct_text(text):
            accounted_jobs += _iter_accounted_jobs(text, source, zone, snapshot.warnings)
        elif re.match(r"\s*\{", strip_bom(text[:1000])):
            records.append(read_json_records(parse_document(text, source).value, source))
        elif text_records := list(read_text_records(text, source)):
            records.append(text_records)
        else:  # a failed scontrol leaves an empty file, which is no empty list of jobs
            raise InputError("it is empty. Did scontrol fail?", Position(source))
    add_records(snapshot, (record for source in records for record in source), zone)
    snapshot.finished_jobs += accounted_jobs
    return snapshot


def add_records(snapshot: SlurmSnapshot, records: _Records, zone: tzinfo | None = None) -> None:
    """Read `records` into `snapshot`. A kind of record that they omit stays unknown."""
    records_by_kind: dict[RecordKind, list[ScontrolRecord]] = {}
    for kind, record in records:
        records_by_kind.setdefault(kind, []).extend([record] if record else [])
    for kind, kind_records in records_by_kind.items():
        if kind == "job":
            _add_jobs(snapshot, kind_records, zone)
            continue
        for _, error in _iter_duplicates(kind_records):
            raise error
        if kind == "node":
            _add_nodes(snapshot, kind_records)
        elif kind == "reservation":
            snapshot.reservations = [_read_reservation(record, zone) for record in kind_records]
        else:
            snapshot.groups[kind] = [record.to_settings() for record in kind_records]


def _iter_duplicates(records: Iterable[ScontrolRecord]) -> Iterator[tuple[str, InputError]]:
    """Yield the name and an error for each of `records` that repeats the name of another."""
    first_records: dict[str, ScontrolRecord] = {}
    for record in records:
        if (first := first_records.setdefault(record.name, record)) is not record:
            key = NAME_KEYS[record.kind]
            position = first.make_error(key.lower(), "").position
            message = f"{key}={record.name} is also at {position}."
            yield record.name, record.make_error(key.lower(), message)


def _iter_accounted_jobs(
    text: str, source: str, zone: tzinfo | None, warnings: list[str]
) -> Iterator[SlurmJob]:
    reader = SacctReader(io.StringIO(text, newline=None), source, zone, required=["NodeList"])
    yield from map(convert_accounting_record, reader)
    skipped = reader.skipped
    if counts := ", ".join(f"{skipped[kind]:,} {kind}" for kind in skipped if kind != "step"):
        warnings.append(f"{source}: these records are left out: {counts}.")
    if error := reader.first_error:
        warnings.append(f"{error.position}: {error.message}")


def _add_nodes(snapshot: SlurmSnapshot, records: Iterable[ScontrolRecord]) -> None:
    snapshot.nodes, resource_count = [], 0
    hardware_cache: dict[tuple[str | None, ...], tuple[NodeHardware, list[str]]] = {}
    for record in records:
        record.require_text("Sockets")
        key = tuple(map(record.values.get, (*_HARDWARE_KEYS, "partitions")))
        if key not in hardware_cache:
            settings = record.to_settings((*_HARDWARE_KEYS, "partitions"))
            names = [
                tree.check_name(n, settings["partitions"]) for n in settings.get_list("partitions")
            ]
            hardware_cache[key] = read_hardware(settings, snapshot.warnings), names
        hardware, partitions = hardware_cache[key]
        resource_count += 1 + len(tree.get_node_parts(hardware))
        check_resource_count(resource_count, Position(record.source, record.line))
        name = record.name
        if not name.isalnum():
            tree.check_name(name, record.to_settings(()).first_setting)
        status, is_reserved = _parse_state(record.require_text("State").upper())
        snapshot.nodes.append(SlurmNode(name, hardware, status, partitions))
        if is_reserved:
            snapshot.reserved_nodes.add(name)


def _parse_state(state: str) -> tuple[Status, bool]:
    """Return the status of a node in `state`, and whether only a reservation drains it."""
    if _POWER_SAVING_PATTERN.search(state):
        state = _NOT_RESPONDING_PATTERN.sub("", state)
    status = parse_node_status(state)
    return status, status != "up" and parse_node_status(_RESERVED_PATTERN.sub("", state)) == "up"


def _add_jobs(snapshot: SlurmSnapshot, records: list[ScontrolRecord], zone: tzinfo | None) -> None:
    """Read the job `records`. Raise `InputError` if most are unreadable, or the last is cut off.

    Any user can make a record unreadable through a job's comment, so a few are only listed.
    """
    errors = dict(_iter_duplicates(records))
    snapshot.jobs, record_without_details = [], None
    for record in records:
        snapshot.listed_job_ids.add(record.name)
        try:
            job = None if record.name in errors else read_job(record, zone)
        except InputError as error:
            if record.is_possibly_truncated:
                raise
            errors[record.name] = error
            continue
        if isinstance(job, PendingJob):
            snapshot.pending_jobs.append(job)
        elif job and (job.state in ACTIVE_STATES or job.state == "SUSPENDED"):
            snapshot.jobs.append(job)
            if not job.allocations and job.state != "COMPLETING":
                record_without_details = record_without_details or record
        elif job:
            snapshot.finished_jobs.append(job)
    if 2 * len(errors) > len(snapshot.listed_job_ids):
        raise next(iter(errors.values()))
    if record_without_details and not any(job.allocations for job in snapshot.jobs):
        raise record_without_details.make_error(
            "jobid", "the jobs lack their CPU_IDs. Save them with scontrol -d show jobs."
        )
    snapshot.unreadable_jobs = [
        SkippedJob(name, f"{error.position}: {error.message.rstrip('.')}")
        for name, error in errors.items()
    ]


def _read_reservation(record: ScontrolRecord, zone: tzinfo | None) -> SlurmReservation:
    record.require_text("EndTime")
    start = record.parse_value("starttime", partial(parse_slurm_time, zone=zone))
    if start is None:
        raise record.make_error("reservationname", f"{record.name} lacks a value for StartTime.")
    end = record.parse_value("endtime", partial(parse_slurm_time, zone=zone, not_before=start))
    return SlurmReservation(
        record.name,
        start,
        end and max(start + 1, end),
        record.parse_value("nodes", parse_hostlist),
        {
            name: cores
            for detail in record.details
            if (cores := record.parse_value("coreids", parse_id_list, detail))
            for name in record.parse_value("nodename", parse_hostlist, detail)
        },
        record.parse_value("licenses", parse_seat_counts),
        {
            key: text.split(",")
            for key in ("users", "accounts", "flags")
            if (text := record.get_text(key))
        },
    )
