"""Slurm's jobs as scontrol and sacct report them, independent of any cluster."""

import re
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from functools import lru_cache, partial
from typing import NamedTuple

from graphmatch.formats.documents import describe_value
from graphmatch.formats.hostlists import expand_ids
from graphmatch.formats.slurm_values import Gres, parse_seat_counts, parse_time_limit
from graphmatch.model.errors import InputError
from graphmatch.model.pending import PendingJob
from graphmatch.readers.slurm.accounting import AccountingRecord, parse_trackable_resources
from graphmatch.readers.slurm.gres import parse_gres_list
from graphmatch.readers.slurm.pending_requests import format_pending_request
from graphmatch.readers.slurm.scontrol_records import (
    ScontrolRecord,
    parse_hostlist,
    parse_optional_amount,
)
from graphmatch.readers.slurm.timestamps import parse_slurm_time

# The states in which a job holds its CPUs.
ACTIVE_STATES = frozenset(
    {"RUNNING", "COMPLETING", "CONFIGURING", "RESIZING", "SIGNALING", "STOPPED", "POWER_UP_NODE"}
)
_PENDING_STATES = frozenset(
    {"PENDING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
    | {"EXPEDITING"}
)
_MAX_TEXT_LENGTH = 256


class SlurmNodeAllocation(NamedTuple):
    """The CPUs, memory in MiB and GRES that a job has on each of `nodes`.

    JSON has `socket_cores`, which are (socket, core within it) pairs, in place of `cpus`.
    """

    nodes: tuple[str, ...]
    cpus: tuple[int, ...]
    socket_cores: tuple[tuple[int, int], ...]
    memory: int
    gres: tuple[Gres, ...]


class SlurmJob(NamedTuple):
    """One run of a job that has started."""

    id: str
    state: str
    start: float
    end: float | None  # the actual end of a job that is over, and else the planned one
    alias: str | None = None  # the id as squeue prints it, if that differs
    owner: str | None = None
    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    name: str | None = None
    time_limit: int | None = None
    submit_time: float | None = None
    suspend_time: float | None = None  # when it was last suspended or resumed
    node_list: str = ""  # of a completing job, only the nodes that it has not left
    cpu_count: int = 0
    gpu_count: int = 0
    allocations: Sequence[SlurmNodeAllocation] = ()  # sacct has none
    licenses: Mapping[str, int] = frozendict()
    reservation: str | None = None
    owner_exclusive: bool | None = None


def read_job(record: ScontrolRecord, zone: tzinfo | None) -> SlurmJob | PendingJob | None:
    """Return the job of `record`, or None if it ended without having started."""
    state = record.require_text("JobState").upper()
    get_text, parse_time = record.get_text, partial(parse_slurm_time, zone=zone)
    submit_time = record.parse_value("submittime", parse_time)
    start = record.parse_value("starttime", partial(parse_time, not_before=submit_time))
    facts = {
        "alias": _get_alias(record),
        "owner": get_text("userid").partition("(")[0] or None,
        **{
            key: get_text(key)[:_MAX_TEXT_LENGTH] or None for key in ("account", "partition", "qos")
        },
        "name": record.values.get("jobname", "")[:_MAX_TEXT_LENGTH] or None,
    }
    if state in _PENDING_STATES:
        return PendingJob(
            record.name,
            get_text("reason").replace("_", " ")[:_MAX_TEXT_LENGTH] or "None",
            format_pending_request(record),
            dependency=get_text("dependency")[:_MAX_TEXT_LENGTH] or None,
            submitted=submit_time,
            expected_start=start,
            **facts,
        )
    is_live = state in ACTIVE_STATES or state == "SUSPENDED"
    record.require_text("EndTime")
    end = record.parse_value("endtime", partial(parse_time, not_before=start))
    if start is None and is_live:
        raise record.make_error("starttime", f"job {record.name} is {state} without a StartTime.")
    if start is None or not (is_live or (end and (record.details or get_text("nodelist")))):
        return None
    limit_text = get_text("timelimit")
    if is_live and state != "COMPLETING" and limit_text.upper() == "UNLIMITED":
        end = None  # Slurm prints an end one year away
    tres = record.parse_value(
        "alloctres" if "alloctres" in record.values else "tres", parse_trackable_resources
    )
    return SlurmJob(
        record.name,
        state,
        start,
        end and max(start + is_live, end),
        time_limit=record.parse_value("timelimit", _parse_limit),
        reservation=get_text("reservation")[:_MAX_TEXT_LENGTH] or None,
        owner_exclusive="USER" in (get_text("oversubscribe"), get_text("exclusive")) or None,
        submit_time=submit_time,
        suspend_time=record.parse_value("suspendtime", parse_time),
        node_list=get_text("nodelist") if "nodelist" in record.values else _join_nodes(record),
        cpu_count=tres.cpu_count or record.parse_value("numcpus", _parse_minimum),
        gpu_count=tres.gpu_count or record.parse_value("job_gres", _count_gpus),
        allocations=[_read_allocation(record, detail) for detail in record.details],
        licenses=record.parse_value(
            "licensesalloc" if get_text("licensesalloc") else "licenses", _parse_licenses
        ),
        **facts,
    )


def convert_accounting_record(record: AccountingRecord) -> SlurmJob:
    job_id = record.raw_id or record.id
    return SlurmJob(
        job_id,
        record.state or "COMPLETED",
        record.start,
        record.end,
        None if record.id.isdigit() else record.id,
        record.user,
        record.account,
        record.partition,
        record.qos,
        record.name and record.name[:_MAX_TEXT_LENGTH],
        record.time_limit,
        record.submit,
        node_list=record.node_list or "",
        cpu_count=record.cpu_count,
        gpu_count=record.gpu_count,
        licenses=record.licenses,
    )


def _get_alias(record: ScontrolRecord) -> str | None:
    """Return the id of an array task or a component of a heterogeneous job, as squeue prints it."""
    array_id, task_ids = record.get_text("arrayjobid"), record.get_text("arraytaskid")
    if array_id not in ("", "0") and task_ids:
        return f"{array_id}_{task_ids}" if task_ids.isdigit() else f"{array_id}_[{task_ids}]"
    if (leader_id := record.get_text("hetjobid")) not in ("", "0"):
        return f"{leader_id}+{record.get_text('hetjoboffset') or 0}"
    return None


def _join_nodes(record: ScontrolRecord) -> str:
    return ",".join(detail["nodes"] for detail in record.details)


def _read_allocation(record: ScontrolRecord, detail: Mapping[str, str]) -> SlurmNodeAllocation:
    if "cpu_ids" not in detail and "socket_cores" not in detail:
        raise record.make_error("nodes", f"Nodes={detail['nodes']:.100} lacks CPU_IDs.", detail)
    return SlurmNodeAllocation(
        record.parse_value("nodes", parse_hostlist, detail),
        record.parse_value("cpu_ids", parse_id_list, detail),
        record.parse_value("socket_cores", _parse_socket_cores, detail),
        record.parse_value("mem", parse_optional_amount, detail),
        record.parse_value("gres", _parse_gres, detail),
    )


# Few distinct values occur among a site's jobs, so each is parsed once.


@lru_cache(maxsize=4096)
def parse_id_list(text: str) -> tuple[int, ...]:
    return tuple(expand_ids(text, 2**16)) if text else ()


@lru_cache(maxsize=4096)
def _parse_socket_cores(text: str) -> tuple[tuple[int, int], ...]:
    pairs = re.findall(r"(?:^|,)([0-9]{1,5}):([0-9]{1,5})(?=,|$)", text)
    if text and len(pairs) != text.count(",") + 1:
        raise InputError(f"{describe_value(text)} is not a list of sockets and cores.")
    return tuple((int(socket), int(core)) for socket, core in pairs)


@lru_cache(maxsize=4096)
def _parse_gres(text: str) -> tuple[Gres, ...]:
    return tuple(parse_gres_list(text))


def _count_gpus(text: str) -> int:
    return sum(gres.amount for gres in _parse_gres(text) if gres.kind == "gpu")


@lru_cache(maxsize=4096)
def _parse_licenses(text: str) -> Mapping[str, int]:
    """Parse seat counts. Of alternatives, as in `a:1|b:1`, scontrol does not say which is held."""
    return frozendict(parse_seat_counts(text.partition("|")[0]))


@lru_cache(maxsize=4096)
def _parse_limit(text: str) -> int | None:
    return parse_time_limit(text) or None if text[:1].isdigit() else None


def _parse_minimum(text: str) -> int:
    return parse_optional_amount(text.partition("-")[0])
