"""The JSON Lines framing of a backup: a version header, one line per record, and a checksum."""

import hashlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from typing import IO, Any

import msgspec

from graphmatch.formats.json_codec import encode_json
from graphmatch.model.errors import InputError, Position

FORMAT = 1
MAX_LINE = 1 << 30  # bytes. A job is one line, and needs about 200 for each hold.
_HEADER_KEY = "graphmatch_backup"
_LINE_DECODER = msgspec.json.Decoder(dict[str, msgspec.Raw])

type BackupRecord = tuple[str, Mapping[str, Any] | msgspec.Raw]  # its kind, and its fields


@dataclass(frozen=True)
class BackupReport:
    """The format version of a backup, and its record counts."""

    format: int
    resources: int
    edges: int
    jobs: int
    events: int

    @staticmethod
    def from_counts(record_counts: Counter[str]) -> BackupReport:
        return BackupReport(
            FORMAT, *(record_counts[kind] for kind in ("resource", "edge", "job", "event"))
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def write_records(file: IO[bytes], records: Iterable[BackupRecord]) -> BackupReport:
    """Write the header, `records` and the checksum to `file`."""
    digest, record_counts = hashlib.sha256(), Counter[str]()
    for kind, fields in chain([(_HEADER_KEY, {"format": FORMAT})], records):
        line = encode_json({kind: fields}) + b"\n"
        digest.update(line)
        file.write(line)
        record_counts[kind] += 1
    file.write(encode_json({"end": {"sha256": digest.hexdigest()}}) + b"\n")
    return BackupReport.from_counts(record_counts)


def read_records(file: IO[bytes], source: str) -> Iterator[tuple[str, msgspec.Raw, Position]]:
    """Yield the kind, JSON text and position of each record in `file`.

    The checksum is verified after the last record, so none is trustworthy before then.
    """
    digest = hashlib.sha256()
    lines = _iter_lines(file, source)
    line, position = next(lines, (b"", Position(source)))
    _require_known_format(line, position)
    digest.update(line + b"\n")
    for line, position in lines:
        record = _parse_record(line)
        if record is None:
            raise InputError("the backup is damaged or cut short here.", position)
        if record[0] == "end":
            if _decode_field(record[1], "sha256") != digest.hexdigest():
                raise InputError(
                    "the backup was damaged or edited: its checksum is wrong.", position
                )
            if extra_line := next(lines, None):
                raise InputError("the backup has ended, and something else follows.", extra_line[1])
            return
        digest.update(line + b"\n")
        yield *record, position
    raise InputError("the backup is cut short: its last line is missing.", position)


def _iter_lines(file: IO[bytes], source: str) -> Iterator[tuple[bytes, Position]]:
    for line_number, line in enumerate(iter(partial(file.readline, MAX_LINE), b""), start=1):
        if len(line) >= MAX_LINE:
            message = f"the line is too long: the limit is {MAX_LINE:,} bytes."
            raise InputError(message, Position(source, line_number))
        if line := line.removeprefix(BOM_UTF8).strip():
            yield line, Position(source, line_number)


def _parse_record(line: bytes) -> tuple[str, msgspec.Raw] | None:
    try:
        (record,) = _LINE_DECODER.decode(line.decode()).items()  # `Raw` skips UTF-8 validation
    except ValueError, RecursionError:
        return None
    return record


def _decode_field(record: msgspec.Raw, name: str) -> object:
    try:
        return msgspec.json.decode(record, type=dict[str, object]).get(name)
    except msgspec.DecodeError:
        return None


def _require_known_format(line: bytes, position: Position) -> None:
    kind, fields = _parse_record(line) or ("", msgspec.Raw())
    version = _decode_field(fields, "format")
    if kind != _HEADER_KEY or type(version) is not int or version < 1:
        raise InputError(
            "this is not a backup as `graphmatch export` writes it: UTF-8 JSON Lines, "
            "not compressed.",
            position,
        )
    if version > FORMAT:
        raise InputError(
            f"the backup is in format {version}, and this graphmatch reads up to format {FORMAT}. "
            "Upgrade graphmatch.",
            position,
        )
