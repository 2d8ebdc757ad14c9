"""The `Key=value` settings of Slurm's files and of scontrol's output, with typed accessors."""

import re
from collections.abc import Callable
from typing import NamedTuple

from graphmatch.formats import hostlists, slurm_values
from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError, Position

_UNSET_VALUES = {"", "(null)", "n/a"}
_TRUE_VALUES = {"yes", "true", "up", "1"}


class SlurmSetting(NamedTuple):
    key: str
    value: str
    source: str
    line: int
    column: int
    text: str

    @property
    def position(self) -> Position:
        return Position(self.source, self.line, self.column, self.text)

    def make_error(self, message: str) -> InputError:
        return InputError(message, self.position)

    def format_warning(self, message: str) -> str:
        return f"{self.source}:{self.line}: {message}"

    def parse_value[T](self, parser: Callable[[str], T], part: str | None = None) -> T:
        """Apply `parser` to the value, or to `part` if given, adding the position to errors."""
        try:
            return parser(self.value if part is None else part)
        except InputError as error:
            raise self.make_error(error.message) from None

    def parse_integer(self, maximum: int = 10**15) -> int:
        if not re.fullmatch("[0-9]{1,18}", self.value) or int(self.value) > maximum:
            raise self.make_error(
                f"{self.key} must be a whole number up to {maximum:,}, "
                f"not {describe_value(self.value)}."
            )
        return int(self.value)


class SlurmRecord(dict[str, SlurmSetting]):
    """The settings of one line or one scontrol record, by their keys in lower case."""

    @property
    def first_setting(self) -> SlurmSetting:
        return next(iter(self.values()))

    @property
    def first_key(self) -> str:
        return next(iter(self))

    def get_setting(self, key: str) -> SlurmSetting | None:
        """Return the setting for `key`, or None if it is absent, empty, "(null)" or "N/A"."""
        setting = self.get(key)
        return setting if setting and setting.value.lower() not in _UNSET_VALUES else None

    def require_setting(self, key: str) -> SlurmSetting:
        """Return the setting for `key` in any letter case, or raise `InputError` if unset."""
        setting = self.get_setting(key.lower())
        if setting is None:
            raise self.first_setting.make_error(
                f"{self.first_setting.key}={self.first_setting.value} lacks a value for {key}."
            )
        return setting

    def get_text(self, key: str) -> str:
        setting = self.get_setting(key)
        return setting.value if setting else ""

    def get_flag(self, key: str) -> bool:
        return self.get_text(key).lower() in _TRUE_VALUES

    def get_list(self, key: str) -> list[str]:
        return [word.strip() for word in self.get_text(key).split(",") if word.strip()]

    def get_integer(self, key: str, maximum: int = 10**15) -> int:
        """Return the value of `key` as an integer of at most `maximum`, or 0 if it is unset."""
        setting = self.get_setting(key)
        return setting.parse_integer(maximum) if setting else 0

    def get_hostlist(self, key: str) -> list[str]:
        setting = self.get_setting(key)
        return setting.parse_value(slurm_values.expand_hostlist) if setting else []

    def get_idset(self, key: str) -> list[int]:
        setting = self.get_setting(key)
        return setting.parse_value(hostlists.expand_ids) if setting else []
