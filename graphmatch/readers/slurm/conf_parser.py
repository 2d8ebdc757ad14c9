"""Parser of the syntax that slurm.conf, gres.conf and topology.conf share."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from graphmatch.formats.documents import describe_value, normalize_newlines, read_text
from graphmatch.model.errors import InputError, Position, format_suggestion
from graphmatch.readers.slurm.settings import SlurmRecord, SlurmSetting

MAX_INCLUDES = 1000
MAX_INCLUDE_DEPTH = 16

_BEFORE_COMMENT_PATTERN = re.compile(r'(?:"[^"]*"|\\.?|[^#])*+')
_INCLUDE_PATTERN = re.compile(r'\s*include\s+"?([^"\s=][^"]*)"?', re.IGNORECASE)
# Whitespace may follow `=`, but in `Gres= Weight=1` the value of Gres is empty.
_KEY_VALUE_PATTERN = re.compile(r'([\w.]++)\s*+\+?=(?:\s++(?!\w++=))?(?:"([^"]*)"|(?!")(\S*))\s*')
_KEY_ALIASES = {"feature": "features", "procs": "cpus"}


@dataclass
class SlurmConfParser:
    """Parses the configuration files of one site. If `directory` is None, it opens no file."""

    directory: Path | None
    cluster_name: str = ""
    include_count: int = 0

    def find_file(self, name: str) -> Path | None:
        """Return the path of the file `name` in `directory`, or None if it does not exist."""
        return self.directory / name if self.directory and _is_file(self.directory / name) else None

    def parse_file(self, path: Path, depth: int = 0) -> Iterator[SlurmRecord]:
        return self.parse_text(read_text(path), str(path), depth)

    def parse_text(self, text: str, source: str, depth: int = 0) -> Iterator[SlurmRecord]:
        """Yield a record for each logical line of `text`, expanding Include directives."""
        for first_line_number, lines in _iter_logical_lines(text):
            if include := _INCLUDE_PATTERN.fullmatch("".join(lines).rstrip()):
                position = Position(source, first_line_number, text=lines[0])
                yield from self.parse_file(
                    self._resolve_include(include[1], position, depth), depth + 1
                )
            elif record := _parse_record(lines, source, first_line_number):
                self.cluster_name = record.get_text("clustername") or self.cluster_name
                yield record

    def _resolve_include(self, name: str, position: Position, depth: int) -> Path:
        """Return the path of the included file `name`, or raise `InputError` at `position`."""
        self.include_count += 1
        if self.directory is None:
            raise InputError("Include needs slurm.conf to be loaded from a file.", position)
        if depth >= MAX_INCLUDE_DEPTH or self.include_count > MAX_INCLUDES:
            limits = f"{MAX_INCLUDES:,} files, {MAX_INCLUDE_DEPTH} deep"
            raise InputError(f"the files include each other, or are more than {limits}.", position)
        include_path = Path(name.replace("%c", self.cluster_name.lower()))
        # A copied configuration still has its original absolute paths, so also try each suffix
        # of the path relative to `directory`.
        suffix_starts = range(1, len(include_path.parts)) if include_path.is_absolute() else ()
        for candidate in (
            include_path,
            *(Path(*include_path.parts[start:]) for start in suffix_starts),
        ):
            if path := self.find_file(str(candidate)):
                return path
        raise InputError(
            f"cannot find the included file {describe_value(str(include_path))}.", position
        )


def iter_unknown_key_warnings(record: SlurmRecord, known_keys: Collection[str]) -> Iterator[str]:
    """Yield a warning for each key of `record` that is not in `known_keys`.

    Unknown keys are not errors, because each Slurm release adds keys.
    """
    lowercase_keys = {key.lower() for key in known_keys}
    for key, setting in record.items():
        if key not in lowercase_keys:
            yield setting.format_warning(
                f"{setting.key} is not read.{format_suggestion(key, known_keys)}"
            )


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _iter_logical_lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield (first line number, lines) for each backslash-continued line, without comments."""
    pending_lines: list[str] = []
    for line_number, line in enumerate([*normalize_newlines(text).split("\n"), ""], start=1):
        content = (
            _BEFORE_COMMENT_PATTERN.findall(line)[0].rstrip() if "#" in line else line.rstrip()
        )
        pending_lines.append(content.removesuffix("\\"))
        if not content.endswith("\\"):
            yield line_number + 1 - len(pending_lines), pending_lines
            pending_lines = []


def _parse_record(lines: list[str], source: str, first_line_number: int) -> SlurmRecord:
    joined = "".join(lines)
    line_offsets = [0, *accumulate(map(len, lines[:-1]))]
    record = SlurmRecord()
    offset = len(joined) - len(joined.lstrip())
    while offset < len(joined):
        index = bisect_right(line_offsets, offset) - 1
        location = (
            source,
            first_line_number + index,
            offset - line_offsets[index] + 1,
            lines[index],
        )
        pair = _KEY_VALUE_PATTERN.match(joined, offset)
        if not pair:
            word = describe_value(joined[offset:].split()[0])
            message = f"expected Key=value, not {word}. A value with spaces needs two quotes."
            raise InputError(message, Position(*location))
        key = pair[1].lower()
        if record and key == record.first_key:
            raise InputError(f"a second {pair[1]} needs a line of its own.", Position(*location))
        value = (pair[2] or pair[3] or "").replace("\\#", "#")
        if key != "procs" or "cpus" not in record:
            record[_KEY_ALIASES.get(key, key)] = SlurmSetting(pair[1], value, *location)
        offset = pair.end()
    return record
