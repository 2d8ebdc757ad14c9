"""Validation of the arguments of `allocate_many`, shared by the connection and the client."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from graphmatch.model.errors import InputError


def pair_with_job_ids[T](
    requests: Iterable[T], job_ids: Sequence[str | None] | None
) -> Iterable[tuple[T, str | None]]:
    """Pair each request with its job id, or with None if `job_ids` is None."""
    if isinstance(requests, str | Mapping | Path):
        raise InputError("allocate_many takes a list of requests.")
    if isinstance(job_ids, str):
        raise InputError("job_ids is a list with one id for each request.")
    requests = list(requests)
    ids = [None] * len(requests) if job_ids is None else job_ids
    if len(ids) != len(requests):
        raise InputError(f"there are {len(requests)} requests, but {len(ids)} job ids.")
    return zip(requests, ids, strict=True)
