"""One record of scontrol's output, whether it was saved as text or as JSON."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from graphmatch.formats import slurm_values
from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError, Position
from graphmatch.readers.slurm.settings import SlurmRecord, SlurmSetting

type RecordKind = Literal[
    "node", "job", "reservation", "partition", "license", "switch", "block", "ring"
]
# The first key of each kind of record, whose value is the record's name.
NAME_KEYS: Mapping[RecordKind, str] = frozendict(
    {
        "node": "NodeName",
        "job": "JobId",
        "reservation": "ReservationName",
        "partition": "PartitionName",
        "license": "LicenseName",
        "switch": "SwitchName",
        "block": "BlockName",
        "ring": "RingName",
    }
)
_UNSET_VALUES = frozenset({"", "(null)", "N/A", "n/a"})


@dataclass(slots=True)
class ScontrolRecord:
    """`values` has the keys of scontrol's text in lower case.

    A job has one of `details` for each `Nodes=` line, and a reservation for each `CoreIDs=` line.
    Positions are computed only for errors, since a large site has millions of values.
    """

    kind: RecordKind
    values: dict[str, str]
    source: str
    details: list[dict[str, str]] = field(default_factory=list)
    line: int = 0  # of the first line of `text`; 0 for JSON, which has no `text`
    text: str = ""
    is_possibly_truncated: bool = False  # it ends its file, and lacks the keys that come last

    @property
    def name(self) -> str:
        return self.require_text(NAME_KEYS[self.kind])

    def get_text(self, key: str, values: Mapping[str, str] | None = None) -> str:
        """Return the value of `key` in `values`, which default to the record's, or "" if unset."""
        value = (self.values if values is None else values).get(key, "")
        return "" if value in _UNSET_VALUES else value

    def require_text(self, key: str) -> str:
        """Return the value of `key`, in any letter case, or raise `InputError` if it is unset."""
        if value := self.get_text(key.lower()):
            return value
        name_key = NAME_KEYS[self.kind]
        name = self.values.get(name_key.lower(), "")
        raise self.make_error(name_key.lower(), f"{name_key}={name:.100} lacks a value for {key}.")

    def parse_value[T](
        self, key: str, parse: Callable[[str], T], values: Mapping[str, str] | None = None
    ) -> T:
        """Apply `parse` to the result of `get_text`, and add the position to its errors."""
        try:
            return parse(self.get_text(key, values))
        except InputError as error:
            raise self.make_error(key, error.message, values) from None

    def make_error(
        self, key: str, message: str, values: Mapping[str, str] | None = None
    ) -> InputError:
        if not self.text:
            name = self.values.get(NAME_KEYS[self.kind].lower(), "")
            message = f"{self.kind} {describe_value(name)}: {message}"
            return InputError(message, Position(self.source))
        value = (self.values if values is None else values).get(key, "")
        return self._locate_setting(key, value).make_error(message)

    def to_settings(self, keys: Iterable[str] | None = None) -> SlurmRecord:
        """Return the name and `keys`, or all values, in the form of a line of slurm.conf."""
        selected_keys = (NAME_KEYS[self.kind].lower(), *(self.values if keys is None else keys))
        return SlurmRecord(
            (key, self._locate_setting(key, self.values[key]))
            for key in selected_keys
            if key in self.values
        )

    def _locate_setting(self, key: str, value: str) -> SlurmSetting:
        pattern = rf"(?<!\S)(\w*{re.escape(key[:3])}\S*?)={re.escape(value)}(?!\S)"
        match = re.search(pattern, self.text, re.IGNORECASE)
        offset = match.start() if match else 0
        line_start = self.text.rfind("\n", 0, offset) + 1
        return SlurmSetting(
            match[1] if match else key,
            value,
            self.source,
            self.line + self.text.count("\n", 0, offset),
            offset - line_start + 1 if self.text else 0,
            self.text[line_start:].partition("\n")[0],
        )


@lru_cache(maxsize=256)
def parse_hostlist(text: str) -> tuple[str, ...]:
    """Return the names in `text`, which may be empty."""
    if text.isalnum():  # fast path for the one node of most jobs
        return (text,)
    return tuple(slurm_values.expand_hostlist(text)) if text else ()


def parse_optional_amount(text: str) -> int:
    return slurm_values.parse_amount(text or "0")
