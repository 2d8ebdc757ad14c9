"""Parses Slurm options, whose meaning depends on the cluster's partitions, nodes and windows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from graphmatch.jobspecs import read_request, slurm
from graphmatch.model.request import Request
from graphmatch.model.resources import get_base_name
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.store.resources import read_anchoring
lazy from graphmatch.operations.admission import find_reservation
lazy from graphmatch.operations.name_resolution import look_up_hostlists


def parse_slurm_request(uow: UnitOfWork, text: str, source_name: str, now: float) -> Request:
    """Parse the options or the batch script `text`. `source_name` names it in errors."""
    jobspec, warnings = slurm.translate_request(text, source_name, read_slurm_site(uow), now)
    request = read_request(jobspec, uow.connection_cache.requests)
    return replace(request, warnings=request.warnings + warnings)


def read_slurm_site(uow: UnitOfWork) -> slurm.Site:
    catalog = uow.ledger.catalog
    anchor_types = catalog.get_type_info("partition").anchor_types
    anchors = uow.anchors.list_properties(catalog.types[name].positions for name in anchor_types)
    anchoring = read_anchoring(uow.transaction, anchors, edges=False)
    resources = (r for entry in anchoring.entries.values() for r in anchoring.iter_resources(entry))
    partitions = [resource for resource in resources if resource.type == "partition"]
    return replace(
        slurm.Site.from_catalog(catalog, partitions),
        list_unknown_nodes=partial(_list_unknown_nodes, uow),
        list_reserved_nodes=partial(_list_reserved_nodes, uow),
    )


def _list_unknown_nodes(uow: UnitOfWork, names: Sequence[str]) -> list[str]:
    matches_by_name = look_up_hostlists(uow, names, "node")
    return [name for name in names if all(m.name != name for m in matches_by_name[name])]


def _list_reserved_nodes(uow: UnitOfWork, reservation_name: str) -> list[str]:
    """Return the names of the nodes that a reservation confines its jobs to, if it does."""
    window = find_reservation(uow, reservation_name)
    if "FLEX" in window.attributes["slurm"].get("flags", ()):
        return []
    anchors = dict.fromkeys(anchor for (anchor, _), _ in uow.locate_holds(window.holds))
    return [get_base_name(anchor.path) for anchor in anchors if anchor.blueprint.is_node]
