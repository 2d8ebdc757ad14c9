"""Reads the keys `route` and `routes`, and adds routes of any syntax to a request's body."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from graphmatch.formats.documents import Field, describe_value
from graphmatch.jobspecs import filters, limits
from graphmatch.jobspecs.bodies import AlternativeBody, make_body
from graphmatch.jobspecs.labels import resolve_links
from graphmatch.jobspecs.normalization import normalize_drafts
from graphmatch.jobspecs.resource_keys import NUMERIC_KEYS, read_word
from graphmatch.jobspecs.route_values import read_bandwidth, read_latency
from graphmatch.jobspecs.task_groups import TaskGroupDraft, lower_group
from graphmatch.model.errors import InputError
from graphmatch.model.filters import Filter
from graphmatch.model.request import iter_resource_requests
from graphmatch.model.routes import Leg, Route, Stage

KEYS = ("route", "routes")
BOUND_KEYS = ("max-latency", "max-hops", "name")
_ROUTE_KEYS = ("from", "to", "bandwidth", "stages", "where", *BOUND_KEYS)
_STAGE_KEYS = ("rspec", "tasks", "bandwidth", "where", "name")


class StageDraft(NamedTuple):
    group: TaskGroupDraft
    where: Filter | None


class RouteDraft(NamedTuple):
    route: Route  # without its stages
    stages: Sequence[StageDraft]


def read_routes(
    keys: Mapping[str, Field], read_group: Callable[[Field, Mapping[str, Field]], TaskGroupDraft]
) -> list[RouteDraft]:
    """Return the routes under `KEYS` in `keys`. `read_group` reads a stage's tasks and rspec."""
    return [
        _read_route(item, read_group)
        for key in KEYS
        for item in (keys[key].read_list(or_one=True) if key in keys else ())
    ]


def apply_bounds(route: Route, keys: Mapping[str, Field]) -> Route:
    """Return `route` with the entries of `keys` that are in `BOUND_KEYS`."""
    if "max-latency" in keys:
        route = replace(route, max_latency=read_latency(keys["max-latency"]))
    if "max-hops" in keys:
        route = replace(route, max_hops=keys["max-hops"].read_integer())
    return replace(route, name=read_word(keys["name"])) if "name" in keys else route


def add_routes(body: AlternativeBody | None, drafts: Sequence[RouteDraft]) -> AlternativeBody:
    """Return `body` with the routes of `drafts`, whose stages become its last resource requests."""
    limits.check_limit(len(drafts), limits.MAX_ROUTES, "routes", drafts[-1].route.position)
    resources, tasks = (list(body.resources), list(body.tasks)) if body else ([], [])
    used_labels = {request.label for request in iter_resource_requests(resources)}
    routes = []
    for route_index, (route, stage_drafts) in enumerate(drafts):
        limits.check_limit(len(stage_drafts), limits.MAX_STAGES, "stages", route.position)
        prefix = f"{route.name or f'route{route_index}'}-" if drafts[1:] else ""
        stages = []
        for stage_index, (group, where) in enumerate(stage_drafts):
            label = group.name or f"{prefix}stage{stage_index}"
            registry = resolve_links(group.rspec)
            roots, group_tasks = lower_group(group._replace(name=label), registry)
            (request,) = normalize_drafts(roots)
            for each in iter_resource_requests([request]):
                if each.label is not None and each.label in used_labels:
                    message = f"the label {describe_value(each.label)} is used twice."
                    raise InputError(message, each.position)
                used_labels.add(each.label)
            stages.append(Stage(len(resources), label, where))
            resources.append(request)
            tasks += group_tasks
        routes.append(replace(route, stages=tuple(stages)))
    combined = make_body(tuple(resources), tasks) if resources else AlternativeBody((), (), ())
    return combined._replace(routes=tuple(routes))


def _read_route(
    field: Field, read_group: Callable[[Field, Mapping[str, Field]], TaskGroupDraft]
) -> RouteDraft:
    keys = field.read_mapping(_ROUTE_KEYS)
    for key in ("from", "to", "bandwidth"):
        if key not in keys:
            raise field.make_error(
                f'a route needs "from", "to" and "bandwidth": "{key}" is missing.'
            )
    link_filter = filters.read_filter(keys["where"]) if "where" in keys else None
    legs, stages = [Leg(read_bandwidth(keys["bandwidth"]), link_filter)], []
    for item in keys["stages"].read_list(or_one=True) if "stages" in keys else ():
        stage_keys = item.read_mapping(_STAGE_KEYS, NUMERIC_KEYS)
        where = filters.read_filter(stage_keys["where"]) if "where" in stage_keys else None
        stages.append(StageDraft(read_group(item, stage_keys), where))
        bandwidth = read_bandwidth(stage_keys["bandwidth"]) if "bandwidth" in stage_keys else None
        legs.append(Leg(bandwidth, link_filter))
    source, target = read_word(keys["from"]), read_word(keys["to"])
    route = Route(source, target, tuple(legs), position=field.get_position())
    return RouteDraft(apply_bounds(route, keys), stages)
