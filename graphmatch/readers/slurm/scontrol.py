"""Parser of saved scontrol output, in its multi-line or one-line form."""

import re
from collections.abc import Iterator, Mapping

from graphmatch.formats.documents import normalize_newlines
from graphmatch.model.errors import InputError, Position
from graphmatch.readers.slurm.scontrol_records import NAME_KEYS, RecordKind, ScontrolRecord

UNKNOWN_OUTPUT_MESSAGE = (
    "expected the output of scontrol show nodes, jobs, reservations, partitions, licenses or "
    "topology, or of sacct --parsable2."
)

_FLAGS = re.IGNORECASE | re.MULTILINE
_KINDS_BY_KEY = {key.lower(): kind for kind, key in NAME_KEYS.items()}
# The keys whose values are arbitrary text, which may span lines and resemble keys.
_FREE_TEXT_PATTERNS: Mapping[str, re.Pattern[str]] = {
    kind: re.compile(rf"\s(?:{keys.replace(' ', '|')})=", _FLAGS)
    for kind, keys in (
        ("node", "Reason Comment Extra KV"),
        ("job", "Command SubmitLine WorkDir AdminComment SystemComment Comment Extra Std[EIO]\\w+"),
        ("reservation", "Comment KV"),
    )
}
# The only keys of a pending job that scontrol prints after its free text.
_TRAILING_PAIR_PATTERN = re.compile(
    r"\s(Switches|SpreadJob|CpusPerTres|MemPerTres|TresPer\w+|NtasksPerTRES):?=(\S*)", _FLAGS
)
_PAIR_PATTERN = re.compile(r"\s([\w/:]++)=(\S*)")
_KEY_ALIASES = {"cputot": "cpus", "activefeatures": "features", "gres_idx": "gres"}
# The key that begins a detail line, and then the other keys of that line.
_DETAIL_KEYS = {"job": ("nodes", "cpu_ids", "mem", "gres"), "reservation": ("nodename", "coreids")}

_HEADER_PATTERN = re.compile(
    r"\n[ \t]*+(?:(NodeName(?!=\S*\s+CoreIDs=)|JobId|(?:Reservation|Partition|License|Switch|Block"
    r"|Ring)Name|AggregatedBlock)=|No (node|job|reservation|partition|license)s"
    r" (?:in the system|configured in Slurm\.)[ \t]*$)",
    _FLAGS,
)
# After free text, only a complete header line begins a record.
_FULL_HEADER_PATTERN = re.compile(
    r"\s*(?:JobId=\d+(?:[ \t]+\w+=|[ \t]*$)|JobId=\d\S* JobName=|NodeName=.*\sCoresPerSocket="
    r"|ReservationName=.*\sStartTime=|PartitionName=\S+\s+AllowGroups=|LicenseName=\S+\s+Total="
    r"|SwitchName=\S+ Level=|BlockName=\S+ BlockIndex=|RingName=\S+ |No )",
    _FLAGS,
)
_COMMENT_PATTERN = re.compile(r"\n[ \t]*+(?:#|\$ ).*")
_BLANK_LINE_PATTERN = re.compile(r"\n[ \t]*\n")
_JOB_STATE_PATTERN = re.compile(r"\sJobState=", _FLAGS)
_JOB_NAME_PATTERN = re.compile(
    r"\sJobName=((?s:.{0,1024}?)(?=(?:\s{1,9}(?:SLUID|HetJobIdSet)=\S*)*"
    r"\s{1,9}UserId=\S+\sGroupId=\S+"
    r"(?:[ \t]*$| MCS_label=| JobState=))|.*)",
    _FLAGS,
)
# A reservation's name may have spaces.
_RESERVATION_NAME_PATTERN = re.compile(
    r"\sReservation(?:Name)?=(.*?)(?=[ \t]+\w+=|[ \t]*$)", _FLAGS
)


def read_text_records(text: str, source: str) -> Iterator[tuple[RecordKind, ScontrolRecord | None]]:
    """Yield the kind and the content of each record of `text`.

    The content is None for a line such as "No jobs in the system".
    """
    text = _COMMENT_PATTERN.sub("\n", "\n" + normalize_newlines(text))
    headers = list(_iter_headers(text))
    offset = headers[0].start() if headers else len(text)
    if unknown := re.search(r"^.*\S.*", text[:offset], re.MULTILINE):
        line_number = text.count("\n", 0, unknown.start())
        raise InputError(UNKNOWN_OUTPUT_MESSAGE, Position(source, line_number, text=unknown[0]))
    line_number = 1 + text.count("\n", 0, offset)
    for header, end in zip(headers, [*(h.start() for h in headers[1:]), len(text)], strict=False):
        record_text = text[header.start() : end]
        if header[2]:
            yield _KINDS_BY_KEY.get(f"{header[2].lower()}name", "job"), None
        elif kind := _KINDS_BY_KEY.get(header[1].lower()):
            record = ScontrolRecord(kind, {}, source, line=line_number, text=record_text[1:])
            record.is_possibly_truncated = not _read_values(record, record_text) and end == len(
                text
            )
            yield kind, record
        line_number += record_text.count("\n")


def _iter_headers(text: str) -> Iterator[re.Match[str]]:
    """Yield the lines of `text` that begin a record, and not those that only resemble one."""
    kind, scanned, has_state, in_free_text = "", 0, False, False
    # Up to here, a job's free text is followed by more of a list of jobs.
    end_of_jobs = max(text.rfind("JobId="), text.rfind(" StdIn="))
    for header in _HEADER_PATTERN.finditer(text):
        start, key = header.start(), (header[1] or "").lower()
        has_state = has_state or bool(_JOB_STATE_PATTERN.search(text, scanned, start))
        is_full = bool(_FULL_HEADER_PATTERN.match(text, start))
        if kind == "job" and key != "jobid" and start < end_of_jobs:
            is_full = False
        if kind == "job" and not has_state:
            is_header = False  # the line is part of the job's name
        elif is_full:
            is_header = True
        else:
            pattern = _FREE_TEXT_PATTERNS.get(kind)
            in_free_text = in_free_text or bool(pattern and pattern.search(text, scanned, start))
            # A job's free text may be a script, with blank lines.
            if kind != "job" and _BLANK_LINE_PATTERN.search(text, scanned, start + 1):
                in_free_text = False
            # Since Slurm 23.02, a node in an active reservation has the key ReservationName.
            is_header = not in_free_text and (kind, key) != ("node", "reservationname")
        if is_header:
            kind, has_state, in_free_text = _KINDS_BY_KEY.get(key, ""), False, False
            yield header
        scanned = start


def _read_values(record: ScontrolRecord, text: str) -> bool:
    """Add the values in `text` to `record`, and return whether it has free text."""
    kind, values, details = record.kind, record.values, record.details
    if kind == "job" and (name_match := _JOB_NAME_PATTERN.search(text, 0, 2000)):
        values["jobname"] = name_match[1]
        text = text[: name_match.start()] + text[name_match.end() :]
    free_text = _FREE_TEXT_PATTERNS[kind].search(text) if kind in _FREE_TEXT_PATTERNS else None
    end = free_text.start() if free_text else len(text)
    detail_keys = _DETAIL_KEYS.get(kind, ("",))
    for written_key, value in _PAIR_PATTERN.findall(text, 0, end):
        key = written_key.lower()
        key = _KEY_ALIASES.get(key, key)
        if key not in detail_keys:
            if key not in values:
                values[key] = value
        elif key == detail_keys[0]:
            details.append({key: value})
        elif details:
            details[-1].setdefault(key, value)
    name_key = "reservationname" if kind == "reservation" else "reservation"
    if name_key in values and (name_match := _RESERVATION_NAME_PATTERN.search(text)):
        values[name_key] = name_match[1].strip()
    if kind == "job" and not details:
        values |= {key.lower(): value for key, value in _TRAILING_PAIR_PATTERN.findall(text, end)}
    return free_text is not None
