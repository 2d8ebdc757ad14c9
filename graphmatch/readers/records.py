"""Parsers for document fields: mappings that other programs wrote, hostlists and idsets."""

from collections.abc import Callable, Mapping
from typing import Any, cast

from graphmatch.formats import hostlists
from graphmatch.formats.documents import Field
from graphmatch.model.errors import InputError
from graphmatch.readers.limits import check_resource_count

_TYPE_DESCRIPTIONS = {str: "text", int: "a whole number", dict: "a mapping"}


class LenientMapping:
    """A mapping whose keys are case-insensitive, and whose unknown keys are ignored.

    It creates a `Field` only on demand, because a graph may have millions of values.
    """

    __slots__ = ("entries", "field")

    def __init__(self, field: Field) -> None:
        self.field = field
        entries = field.value
        try:
            is_lowercase = type(entries) is dict and "".join(entries).islower()
        except TypeError:
            is_lowercase = False
        if not is_lowercase:
            entries = {key.lower(): entry.value for key, entry in field.read_mapping().items()}
        self.entries: Mapping[str, Any] = entries

    def __contains__(self, key: str) -> bool:
        return self.entries.get(key) is not None

    def __getitem__(self, key: str) -> Field:
        """Return the field for `key`. Raise `InputError` if it is missing or null."""
        value = self.entries.get(key)
        if value is None:
            raise self.field.make_error(f'the key "{key}" is missing here.')
        if key not in self.field.value:
            key = next(spelling for spelling in self.field.value if spelling.lower() == key)
        return Field(value, self.field.document, self.field, key)

    def get[Item](self, key: str, expected_type: type[Item]) -> Item | None:
        """Return the value for `key`, or None. Raise `InputError` unless it is `expected_type`."""
        value = self.entries.get(key)
        if value is None or type(value) is expected_type:
            return value
        if expected_type is int and type(value) is float and value.is_integer():
            return cast(Item, int(value))
        raise self[key].make_type_error(_TYPE_DESCRIPTIONS[expected_type])


def read_hostlist(field: Field) -> list[str]:
    """Return the hostnames of `field`, a hostlist or a list of hostlists."""
    names: list[str] = []
    for item in field.read_list(or_one=True):
        names += _expand_field(item, item.read_string(), hostlists.expand_hostlist)
        check_resource_count(len(names), item)
    return names


def read_idset(field: Field) -> list[int]:
    return _expand_field(
        field, "" if field.value == "" else field.read_string(), hostlists.expand_ids
    )


def _expand_field[Item](field: Field, text: str, expand: Callable[[str], list[Item]]) -> list[Item]:
    """Return `expand(text)`, reporting any `InputError` at the position of `field`."""
    try:
        return expand(text)
    except InputError as error:
        raise field.make_error(error.message) from None
