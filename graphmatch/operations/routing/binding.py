"""Rewrites an alternative with routes as one without: stages at their sites, and link debits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from graphmatch.model.counts import Count
from graphmatch.model.errors import Conflict
from graphmatch.model.filters import Comparison, Filter, combine_filters
from graphmatch.model.request import SLOT, Alternative, ResourceRequest, iter_resource_requests
from graphmatch.model.resources import NODE_TYPES, normalize_type_name
from graphmatch.model.routes import BANDWIDTH_UNIT, NETWORK_LINK, Stage
from graphmatch.model.units import round_amount
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.stage_sites import is_site_filter


class RouteBinding(NamedTuple):
    stage_paths: Mapping[Stage, str]  # the path of each stage's site; other stages are left out
    debits: Mapping[str, float] = frozendict()  # by the path of the link, in `BANDWIDTH_UNIT`


def read_binding(alternative: Alternative, documents: Sequence[Mapping[str, Any]]) -> RouteBinding:
    """Return the binding that `documents`, one for each route of `alternative`, describe."""
    stage_paths = {
        stage: stage_document["at"]
        for route, document in zip(alternative.routes, documents, strict=True)
        for stage, stage_document in zip(route.stages, document["stages"], strict=True)
    }
    return RouteBinding(stage_paths, sum_debits(documents))


def sum_debits(documents: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """Return the bandwidth that the routes `documents` take from each link, by its path."""
    debits: dict[str, float] = {}
    for hop in (hop for document in documents for hop in document["hops"]):
        debits[hop["link"]] = round_amount(debits.get(hop["link"], 0) + hop["bandwidth"])
    return debits


def bind_routes(uow: UnitOfWork, alternative: Alternative, binding: RouteBinding) -> Alternative:
    """Return `alternative` with its other requests first, then its stages, then the debits."""
    stages = [stage for route in alternative.routes for stage in route.stages]
    resources = list(alternative.resources[: len(alternative.resources) - len(stages)])
    resources += [
        _bind_stage(uow, alternative.resources[stage.request_index], stage.where, path)
        for stage in stages
        if (path := binding.stage_paths.get(stage))
    ]
    resources += [
        ResourceRequest(NETWORK_LINK, Count.exactly(amount), unit=BANDWIDTH_UNIT, name=path)
        for path, amount in binding.debits.items()
    ]
    return replace(alternative, resources=tuple(resources), routes=())


def _bind_stage(
    uow: UnitOfWork, request: ResourceRequest, where: Filter | None, path: str
) -> ResourceRequest:
    """Return `request` confined to the site at `path`, or to what that site reaches."""
    site = uow.working_set.locate([path]).get(path)
    if site is None:
        raise Conflict(f"the stage's resource {path} no longer exists. Allocate the job again.")
    properties = uow.working_set.get_properties(site)
    get_type_info = uow.ledger.catalog.get_type_info
    members = _list_members(request)
    if where and not is_site_filter(
        where, properties, any(get_type_info(_get_type(m)).only_in_nodes for m in members)
    ):
        request = _filter_nodes(request, where)
    site_names = {path.lower(), properties["name"].lower()}
    for member in _list_members(request):
        if _get_type(member) == properties["type"] or (member.name or "").lower() in site_names:
            return _pin_member(request, member, path)
    if properties.get("size") is not None:  # a pool has nothing below it, so this matches nothing
        return ResourceRequest(properties["type"], where=Comparison("path", "=", ""))
    return ResourceRequest(properties["type"], children=(request,), name=path, distinct=False)


def _get_type(request: ResourceRequest) -> str:
    return request.type or normalize_type_name(request.name or "")


def _list_members(request: ResourceRequest) -> list[ResourceRequest]:
    """Return the topmost requests at or below `request` that are not slots."""
    if request.type != SLOT:
        return [request]
    return [member for child in request.children for member in _list_members(child)]


def _pin_member(request: ResourceRequest, member: ResourceRequest, path: str) -> ResourceRequest:
    if request is not member:
        children = tuple(_pin_member(child, member, path) for child in request.children)
        return replace(request, children=children)
    if member.name is None or (member.type is None and _get_type(member) in NODE_TYPES):
        return replace(member, type=_get_type(member), name=path)
    return replace(member, where=combine_filters(member.where, Comparison("path", "=", path)))


def _filter_nodes(request: ResourceRequest, where: Filter) -> ResourceRequest:
    """Return `request` with `where` on its nodes, or inside a shared node that passes it."""
    if _get_type(request) in NODE_TYPES:
        return replace(request, where=combine_filters(request.where, where))
    if any(_get_type(each) in NODE_TYPES for each in iter_resource_requests([request])):
        children = (
            _filter_nodes(child, where)
            if any(_get_type(each) in NODE_TYPES for each in iter_resource_requests([child]))
            else child
            for child in request.children
        )
        return replace(request, children=tuple(children))
    node = ResourceRequest("node", children=(request,), where=where, distinct=False)
    if request.type != SLOT:
        return node
    return replace(request, children=(replace(node, children=request.children),))
