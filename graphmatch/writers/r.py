"""Flux's R, version 1 (RFC 20)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphmatch.formats.hostlists import compress_hostlist, compress_ids
from graphmatch.model.jobs import Job
from graphmatch.model.resources import Inventory, Resource, to_flux_property
from graphmatch.writers.grants import get_host_name, list_logical_ids, list_node_shares

# A leading "+" marks a property of the instance, which a job's R must leave out.
_PROPERTY = re.compile(r"""(?!\+)[^!&'"^`|()]+""")


class RankEntry(NamedTuple):
    """What an R lists of one node. `cores` and `gpus` are idsets."""

    node: Resource
    cores: str
    gpus: str


def build_r_document(job: Job, inventory: Inventory) -> dict[str, Any]:
    return assemble_r_document(job, list_rank_entries(job, inventory))


def list_rank_entries(job: Job, inventory: Inventory) -> list[RankEntry]:
    """Return an entry for each node of `inventory` on which `job` is granted a resource."""
    return [
        RankEntry(
            share.node,
            compress_ids(list_logical_ids(share.cores)),
            compress_ids(list_logical_ids(share.gpus)),
        )
        for share in list_node_shares(job, inventory)
    ]


def assemble_r_document(job: Job, entries: Sequence[RankEntry]) -> dict[str, Any]:
    """Return the R of `job` with `entries`, which must be in rank order."""
    hosts = [get_host_name(entry.node) for entry in entries]
    execution: dict[str, Any] = {
        "R_lite": _build_r_lite(entries),
        "nodelist": [compress_hostlist(hosts)] if hosts else [],
        "starttime": job.start,
        "expiration": job.end or 0,
    }
    if job.slots:
        execution["nslots"] = len(job.slots)
    if properties := _build_properties(entries):
        execution["properties"] = properties
    return {"version": 1, "execution": execution}


def _build_r_lite(entries: Sequence[RankEntry]) -> list[dict[str, Any]]:
    """Return the `R_lite` entries, merging ranks that have the same core and GPU ids."""
    ranks_by_ids: dict[tuple[str, str], list[int]] = defaultdict(list)
    for node, cores, gpus in entries:
        ranks_by_ids[cores, gpus].append(node.rank or 0)
    return [
        {"rank": compress_ids(ranks), "children": {"core": cores} | ({"gpu": gpus} if gpus else {})}
        for (cores, gpus), ranks in ranks_by_ids.items()
    ]


def _build_properties(entries: Sequence[RankEntry]) -> dict[str, str]:
    """Map each property that is True to its ranks. R cannot represent other values."""
    ranks = defaultdict(list)
    for entry in entries:
        for name, value in entry.node.properties.items():
            if value is True and _PROPERTY.fullmatch(name):
                ranks[to_flux_property(name)].append(entry.node.rank or 0)
    return {name: compress_ids(ranks[name]) for name in sorted(ranks)}
