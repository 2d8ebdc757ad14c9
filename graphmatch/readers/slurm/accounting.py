"""A streaming reader of the finished jobs in the output of `sacct --parsable2`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import tzinfo
from functools import lru_cache
from typing import NamedTuple

from graphmatch.formats.documents import describe_value, strip_bom
from graphmatch.formats.slurm_values import parse_amount, parse_mebibytes, parse_time_limit
from graphmatch.model.errors import InputError, Position
from graphmatch.readers.slurm.timestamps import load_timezone, parse_slurm_time

SACCT_COMMAND = (
    "sacct --allusers --allocations --duplicates --parsable2 --starttime now-7days --format "
    "JobID,JobIDRaw,User,Account,Partition,QOS,State,Submit,Start,End,Timelimit,NodeList,"
    "AllocTRES,JobName"
)

# The columns that give each required value. Any one of them is enough.
_SOURCE_COLUMNS = frozendict(
    JobID=("jobid", "jobidraw"),
    Start=("start",),
    End=("end", "elapsedraw", "elapsed"),
    AllocTRES=("alloctres", "alloccpus", "ncpus", "reqtres", "reqcpus"),
)
# Users write these, so they may contain the delimiter and line breaks.
_FREE_TEXT_COLUMNS = ("jobname", "submitline", "comment", "workdir", "constraints", "extra")
_UNFINISHED_STATES = {"RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING"}
_JOB_ID_PATTERN = re.compile(r"[0-9]+(?:[_+][0-9]+|_\[[^\]]*\]?)?(\.\S+)?")
_MAX_RECORD_LINES = 1000


class AccountingRecord(NamedTuple):
    """One finished run of a job. Times are seconds since 1970; amounts are totals over nodes."""

    id: str  # as squeue prints it, such as `5_1`; the runs of a requeued job share it
    raw_id: str | None  # the number that scontrol prints as JobId, if the columns give it
    submit: int | None
    start: int
    end: int
    time_limit: int | None  # in seconds; None if unlimited or the partition's limit
    state: str  # the first word, such as `CANCELLED`
    user: str | None
    account: str | None
    partition: str | None
    qos: str | None
    name: str | None
    node_count: int | None
    cpu_count: int
    gpu_count: int
    memory_mib: int | None
    node_list: str | None  # an unexpanded hostlist
    licenses: Mapping[str, int]
    line: int


class TrackableResources(NamedTuple):
    """The counts in a list such as `cpu=4,mem=8G,node=1,gres/gpu=2`."""

    cpu_count: int = 0
    node_count: int = 0
    gpu_count: int = 0
    memory_mib: int = 0
    licenses: Mapping[str, int] = frozendict()


def is_sacct_text(text: str) -> bool:
    """Return whether one of the first lines of `text` is a header of sacct."""
    return any(_is_header(line) for line in strip_bom(text[:5000]).splitlines()[:5])


class SacctReader:
    """An iterable of the `AccountingRecord`s in `lines`, in their order.

    `skipped` counts the other records by kind: `step`, `not started`, `still running`, `duplicate`,
    `no CPUs` and `malformed`. `first_error` describes the first malformed one. Iteration raises
    `InputError` if the header lacks a needed column or one of `required`, or if every record is
    malformed. Times are read in `timezone`, or else in the local zone.
    """

    def __init__(
        self,
        lines: Iterable[str],
        source: str = "sacct",
        timezone: str | tzinfo | None = None,
        required: Iterable[str] = (),
    ) -> None:
        self._lines, self._source, self._zone = lines, source, load_timezone(timezone)
        self._required = _SOURCE_COLUMNS | {name: (name.lower(),) for name in required}
        self.skipped: Counter[str] = Counter()
        self.first_error: InputError | None = None

    def __iter__(self) -> Iterator[AccountingRecord]:
        seen_runs: set[tuple[str | None, str, int]] = set()
        for line_number, fields in self._iter_rows():
            try:
                record = self._parse_record(fields, line_number)
            except InputError as error:
                self._count_malformed(error.message, line_number)
                continue
            if isinstance(record, str):
                self.skipped[record] += 1
            elif (run := (fields.get("cluster"), record.id, record.start)) in seen_runs:
                self.skipped["duplicate"] += 1
            else:
                seen_runs.add(run)
                yield record
        if self.first_error and not seen_runs:
            raise self.first_error

    def _count_malformed(self, message: str, line_number: int) -> None:
        self.skipped["malformed"] += 1
        self.first_error = self.first_error or InputError(
            message, Position(self._source, line_number)
        )

    def _iter_rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield the first line number and the fields, by column, of each record."""
        columns: list[str] = []
        pending_lines: list[str] = []  # of a record whose free text has line breaks
        first_number = 0
        for line_number, raw_line in enumerate(self._lines, start=1):
            line = strip_bom(raw_line).strip("\r\n")
            is_header = not line[:1].isdigit() and _is_header(line)
            if is_header and columns and self._list_missing_columns(line):
                is_header = False  # a line of a job's name
            is_complete = is_header or line.count("|") + 1 >= len(columns)
            if pending_lines and (is_complete or len(pending_lines) > _MAX_RECORD_LINES):
                self._count_malformed("the record has too few fields.", first_number)
                pending_lines = []
            if is_header:  # several exports may be concatenated
                columns = self._read_header(line, line_number)
            elif not columns:
                if line_number > 5 and line.strip():
                    break
            elif pending_lines or (line.strip() and (is_complete or "|" in line)):
                first_number = first_number if pending_lines else line_number
                pending_lines.append(line)
                values = "\n".join(pending_lines).split("|")
                if len(values) >= len(columns):
                    pending_lines = []
                    if fields := _assign_columns(columns, values):
                        yield first_number, fields
                    else:
                        self._count_malformed("the record has too many fields.", first_number)
            elif line.strip() and columns[-1] not in _FREE_TEXT_COLUMNS:
                self._count_malformed("the record has too few fields.", line_number)
        if pending_lines:
            self._count_malformed("the record has too few fields.", first_number)
        if not columns:
            message = f"it lacks sacct's header line. Save the output of: {SACCT_COMMAND}"
            raise InputError(message, Position(self._source))

    def _read_header(self, line: str, line_number: int) -> list[str]:
        if missing := self._list_missing_columns(line):
            cause = (
                f"the header lacks {', '.join(missing)}"
                if "|" in line
                else 'the columns are not separated by "|"'
            )
            message = f"{cause}. Save the output of: {SACCT_COMMAND}"
            raise InputError(message, Position(self._source, line_number, text=line))
        return _split_header(line)

    def _list_missing_columns(self, header: str) -> list[str]:
        columns = _split_header(header)
        return [name for name, names in self._required.items() if set(names).isdisjoint(columns)]

    def _parse_record(self, fields: dict[str, str], line_number: int) -> AccountingRecord | str:
        """Return the record of `fields`, or the kind under which it is skipped."""
        job_id = fields.get("jobid") or fields.get("jobidraw", "")
        id_match = _JOB_ID_PATTERN.fullmatch(job_id)
        if not id_match:
            raise InputError(f"{describe_value(job_id)} is not a job id.")
        if id_match[1]:
            return "step"
        state = fields.get("state", "").partition(" ")[0].rstrip("+").upper()
        submit = parse_slurm_time(fields.get("submit", ""), self._zone)
        start = parse_slurm_time(fields["start"], self._zone, submit)
        node_list = fields.get("nodelist")
        if start is None or state == "PENDING" or node_list == "None assigned":
            return "not started"
        if "end" in fields:
            end = parse_slurm_time(fields["end"], self._zone, start)
        else:
            end = start + (_get_count(fields, "elapsedraw") or _parse_elapsed(fields))
        if end is None or state in _UNFINISHED_STATES:
            return "still running"
        if end < start:
            raise InputError(f"job {job_id} ends before it starts.")
        tres = parse_trackable_resources(fields.get("alloctres") or fields.get("reqtres", ""))
        cpu_count = _get_count(fields, "alloccpus", "ncpus") or tres.cpu_count
        cpu_count = cpu_count or _get_count(fields, "reqcpus")
        if not cpu_count:
            return "no CPUs"
        node_count = tres.node_count or _get_count(fields, "allocnodes", "nnodes", "reqnodes")
        memory_mib = tres.memory_mib or _parse_requested_memory(
            fields.get("reqmem", ""), node_count or 1, cpu_count
        )
        return AccountingRecord(
            job_id,
            fields.get("jobidraw") or (job_id if job_id.isdigit() else None),
            submit,
            start,
            end,
            _parse_limit(fields.get("timelimit") or fields.get("timelimitraw", "")),
            state,
            fields.get("user") or fields.get("uid") or None,
            fields.get("account") or None,
            fields.get("partition") or None,
            fields.get("qos") or None,
            fields.get("jobname") or None,
            node_count or None,
            cpu_count,
            tres.gpu_count or _count_legacy_gpus(fields.get("allocgres", "")),
            memory_mib or None,
            node_list or None,
            tres.licenses,
            line_number,
        )


@lru_cache(maxsize=4096)
def parse_trackable_resources(text: str) -> TrackableResources:
    """Parse a TRES list. GPUs are listed in total, by model, or both."""
    amounts = dict(entry.partition("=")[::2] for entry in text.split(","))

    def read_amount(name: str, parse: Callable[[str], int] = parse_amount) -> int:
        return parse(amounts[name]) if name in amounts else 0

    return TrackableResources(
        read_amount("cpu", _parse_scaled_count),
        read_amount("node", _parse_scaled_count),
        read_amount("gres/gpu")
        or sum(read_amount(name) for name in amounts if name.startswith("gres/gpu:")),
        read_amount("mem", parse_mebibytes),
        frozendict(
            (name.removeprefix("license/"), read_amount(name))
            for name in amounts
            if name.startswith("license/")
        ),
    )


def _is_header(line: str) -> bool:
    """Return whether `line` is a list of column names with JobID, whatever separates them."""
    if len(line) > 3000 or "jobid" not in line.lower() or re.search("[=:{#$]", line):
        return False
    names = re.findall(r"\w+", line.lower())
    return "jobid" in names or "jobidraw" in names


def _split_header(line: str) -> list[str]:
    return [name.strip().lower() for name in line.split("|")]


def _assign_columns(columns: list[str], values: list[str]) -> dict[str, str] | None:
    """Map `columns` to `values`, joining any surplus into free text. Return None if none is."""
    if surplus := len(values) - len(columns):
        index = next((columns.index(name) for name in _FREE_TEXT_COLUMNS if name in columns), None)
        if index is None:
            return None
        values[index : index + surplus + 1] = ["|".join(values[index : index + surplus + 1])]
    return dict(zip(columns, map(str.strip, values), strict=True))


def _parse_scaled_count(text: str) -> int:
    """Parse a count, which sacct abbreviates as `2K` or `1.50K` without `--noconvert`."""
    if match := re.fullmatch(r"([0-9]{1,9}\.[0-9]{1,9})([KM])", text):
        return round(float(match[1]) * parse_amount("1" + match[2]))
    return parse_amount(text)


def _get_count(fields: Mapping[str, str], *columns: str) -> int:
    """Return the count in the first of `columns` that has a value, or 0."""
    return next((_parse_scaled_count(fields[name]) for name in columns if fields.get(name)), 0)


def _parse_elapsed(fields: Mapping[str, str]) -> int:
    text = fields.get("elapsed") or "00:00"
    match = re.fullmatch(r"(?:([0-9]{1,5})-)?(?:([0-9]{1,6}):)?([0-9]{1,2}):([0-9]{2})", text)
    if not match:
        raise InputError(f"{describe_value(text)} is not an elapsed time such as 1-02:03:04.")
    days, hours, minutes, seconds = map(int, match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


@lru_cache(maxsize=1024)
def _parse_limit(text: str) -> int | None:
    is_unset = text.lower() in ("", "partition_limit", "invalid", "unknown")
    return None if is_unset else parse_time_limit(text) or None


def _parse_requested_memory(text: str, node_count: int, cpu_count: int) -> int:
    """Return the total MiB of `ReqMem`, which before Slurm 21.08 is per node (`n`) or CPU (`c`)."""
    multiplier = {"n": node_count, "c": cpu_count}.get(text[-1:], 1)
    return parse_mebibytes(text.rstrip("nc?") or "0") * multiplier


def _count_legacy_gpus(text: str) -> int:
    """Return the GPUs of `AllocGRES`, which sacct printed before Slurm 20.11."""
    return sum(map(int, re.findall(r"(?:^|,)gpu(?::[^:,]+)?:([0-9]{1,9})(?=,|$)", text)))
