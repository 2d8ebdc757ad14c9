"""Parses the request of a call, and the stored request of a job."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphmatch.formats.documents import normalize_newlines, read_text
from graphmatch.jobspecs import limits, read_request
from graphmatch.jobspecs.recognition import SLURM_COMMANDS
from graphmatch.model.request import Request
from graphmatch.operations.foreign_attributes import drop_foreign_plugins
from graphmatch.operations.transactions import TransactionManager, resolve_current_time
from graphmatch.operations.unit_of_work import UnitOfWork
lazy from graphmatch.jobspecs import slurm
lazy from graphmatch.operations.slurm_requests import parse_slurm_request

RequestLike = Path | Mapping[str, Any] | str | Request


def parse_request(
    transactions: TransactionManager, source: RequestLike, now: float | None = None
) -> Request:
    """Parse `source` in any dialect. Slurm's options depend on the cluster, so they read it."""
    if (text := read_slurm_text(source)) is not None:
        source_name = str(source) if isinstance(source, Path) else "request"
        current_time = resolve_current_time(now)
        return transactions.run_read_transaction(
            lambda uow: parse_slurm_request(uow, text, source_name, current_time), now
        )
    return drop_foreign_plugins(read_request(source, transactions.cache.requests))


def read_slurm_text(source: RequestLike) -> str | None:
    """Return the text of `source` if that is Slurm's options, a command with them, or a script."""
    text = read_text(source, limits.MAX_JSON) if isinstance(source, Path) else source
    if not isinstance(text, str) or text.startswith("{"):
        return None
    # This test avoids the import of the Slurm package for other requests.
    is_possible = normalize_newlines(text).lstrip().startswith(("#", "-", *SLURM_COMMANDS))
    return text if is_possible and slurm.is_slurm_request(text) else None


def parse_stored_request(uow: UnitOfWork, text: str) -> Request:
    cache = uow.connection_cache.stored_requests
    return cache.get(text) or cache.put(text, drop_foreign_plugins(read_request(text)))
