"""The worker's settings, which are the module's `key=value` arguments."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from urllib.parse import quote, unquote

from graphmatch.formats.documents import format_unknown_word
from graphmatch.model.decisions import Backfill, get_reservation_limit
from graphmatch.model.errors import InputError
from graphmatch.search.policies import get_policy


@dataclass(frozen=True)
class Settings:
    backfill: str = "easy"  # a name, or a number of reservations
    policy: str | None = None
    cluster: str | None = None  # the path of the site's graph
    url: str | None = None  # of a service, which is used in place of the database

    def __post_init__(self) -> None:
        get_reservation_limit(self.get_backfill())
        get_policy(self.policy)

    def get_backfill(self) -> Backfill:
        """Return the argument `backfill` of `schedule`."""
        return int(self.backfill) if self.backfill.isdecimal() else self.backfill

    def to_arguments(self) -> list[str]:
        return [format_argument(key, value) for key, value in asdict(self).items() if value]

    @staticmethod
    def from_arguments(arguments: Iterable[str]) -> Settings:
        keys, values = [field.name for field in fields(Settings)], {}
        for key, _, value in (argument.partition("=") for argument in arguments):
            if key not in keys:
                raise InputError(format_unknown_word("argument", key, keys))
            values[key] = unquote(value)
        return Settings(**values)


def format_argument(key: str, value: object) -> str:
    """Return a module argument. It is percent-encoded, because Flux splits arguments at spaces."""
    return f"{key}={quote(str(value), safe='/:,')}"
