"""Parser of R version 1 (RFC 20): hosts, their cores and GPUs, and a time interval."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from graphmatch.formats.documents import Field, wrap_value
from graphmatch.formats.times import MAX_SECONDS
from graphmatch.readers.limits import check_resource_count
from graphmatch.readers.records import LenientMapping, read_hostlist, read_idset

SOURCE_NAME = "R"


class ExecutionTarget(NamedTuple):
    """One of Flux's execution targets."""

    rank: int
    host: str
    parts: Mapping[str, list[int]]  # logical ids by resource type
    origin: Field


def read_r_hostnames(document: Mapping[str, Any]) -> list[str]:
    """Return the distinct hostnames of the R `document`, in rank order."""
    targets = read_targets(read_execution(wrap_value(document, SOURCE_NAME)))
    return list(dict.fromkeys(target.host for target in targets))


def read_execution(root: Field) -> LenientMapping:
    """Return the `execution` section of `root`. Raise `InputError` unless the version is 1."""
    document = LenientMapping(root)
    if document["version"].value not in (1, "1"):
        raise document["version"].make_error("only version 1 of R is read.")
    return LenientMapping(document["execution"])


def read_targets(execution: LenientMapping) -> list[ExecutionTarget]:
    """Return the targets of `execution` in rank order, each with its host from `nodelist`."""
    by_rank: dict[int, tuple[Mapping[str, list[int]], Field]] = {}
    resource_count = 0
    for field in execution["r_lite"].read_list():
        entry = LenientMapping(field)
        ranks = read_idset(entry["rank"])
        parts = {}
        for resource_type, ids in entry["children"].read_mapping().items():
            parts[resource_type.lower()] = read_idset(ids)
            resource_count += max(len(ranks), 1) * len(parts[resource_type.lower()])
            check_resource_count(resource_count, field)
        resource_count += len(ranks)
        check_resource_count(resource_count, field)
        for rank in ranks:
            if rank in by_rank:
                raise entry["rank"].make_error(f"rank {rank} is listed twice.")
            by_rank[rank] = parts, field
    # Flux writes the hostlist "" when every rank is excluded.
    hosts = [] if execution["nodelist"].value == [""] else read_hostlist(execution["nodelist"])
    if len(hosts) != len(by_rank):
        message = f"there are {len(hosts)} hosts for the {len(by_rank)} ranks of R_lite."
        raise execution["nodelist"].make_error(message)
    ranked_hosts = zip(sorted(by_rank), hosts, strict=True)
    return [ExecutionTarget(rank, host, *by_rank[rank]) for rank, host in ranked_hosts]


def read_times(execution: LenientMapping) -> tuple[float | None, float | None]:
    """Return the start and end times, with None for one that is absent or 0."""
    start, end = (_read_time(execution, key) for key in ("starttime", "expiration"))
    if end is not None and end <= (start or 0):
        raise execution["expiration"].make_error("the expiration must be after the start.")
    return start, end


def _read_time(execution: LenientMapping, key: str) -> float | None:
    if key not in execution:
        return None
    if abs(seconds := execution[key].read_number()) > MAX_SECONDS:
        raise execution[key].make_type_error(f"a time within {MAX_SECONDS:,} seconds")
    return seconds or None
