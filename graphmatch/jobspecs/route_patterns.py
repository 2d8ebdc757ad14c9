"""Routes in the link syntax: `(a)-[route {bandwidth: 10Gbit/s}]->(:Gpu)-[route]->(b)`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphmatch.formats.documents import Field, wrap_value
from graphmatch.jobspecs import filters
from graphmatch.jobspecs.drafts import ResourceDraft
from graphmatch.jobspecs.pattern_drafts import build_root_drafts
from graphmatch.jobspecs.route_values import read_bandwidth
from graphmatch.jobspecs.routes import BOUND_KEYS, RouteDraft, StageDraft, apply_bounds
from graphmatch.jobspecs.task_groups import TaskGroupDraft
from graphmatch.model.counts import ONE
from graphmatch.model.errors import InputError, Position
from graphmatch.model.patterns import Pattern, PatternLeg, PatternNode
from graphmatch.model.routes import Leg, Route

_LEG_KEYS = ("bandwidth", "stage-where", *BOUND_KEYS)


def split_routes(pattern: Pattern) -> tuple[list[ResourceDraft], list[RouteDraft]]:
    """Return the root drafts of `pattern` that are no stage or end of a route, and its routes."""
    roots = build_root_drafts(pattern)
    end_indexes = {index for legs in pattern.routes for index in (legs[0].left, legs[-1].right)}
    for index in end_indexes:
        node, draft = pattern.nodes[index], roots.pop(index, None)
        if node.word is None or node.properties or node.where or draft is None or draft.links:
            message = "each end of a route is a name or a path, with no other link: (detector)."
            raise InputError(message, node.position)
    routes = [_build_route(legs, pattern.nodes, roots) for legs in pattern.routes]
    return list(roots.values()), routes


def _build_route(
    pattern_legs: Sequence[PatternLeg],
    nodes: Sequence[PatternNode],
    roots: dict[int, ResourceDraft],
) -> RouteDraft:
    """Return the route over `pattern_legs`, and remove its stages from `roots`."""
    first, last = pattern_legs[0], pattern_legs[-1]
    source, target = nodes[first.left].word or "", nodes[last.right].word or ""
    route, legs, stages = Route(source, target, (), position=first.position), [], []
    for leg in pattern_legs:
        try:
            keys = _read_leg_keys(leg, leg is first, leg is last)
            route = apply_bounds(route, keys)
            bandwidth = read_bandwidth(keys["bandwidth"]) if "bandwidth" in keys else None
            where = filters.read_filter(keys["stage-where"]) if "stage-where" in keys else None
        except InputError as error:
            raise InputError(error.message, leg.position) from None
        legs.append(Leg(bandwidth, leg.where))
        if leg is not last:
            position = nodes[leg.right].position or Position()
            if leg.right not in roots:
                message = "a stage belongs to one route, and is not the child of another want."
                raise InputError(message, position)
            group = TaskGroupDraft(position, None, ONE, [roots.pop(leg.right)], [])
            stages.append(StageDraft(group, where))
    return RouteDraft(replace(route, legs=tuple(legs)), stages)


def _read_leg_keys(leg: PatternLeg, is_first: bool, is_last: bool) -> Mapping[str, Field]:
    keys = wrap_value(leg.properties, "").read_mapping(_LEG_KEYS)
    if is_first and "bandwidth" not in keys:
        raise InputError("a route begins with its bandwidth: -[route {bandwidth: 10Gbit/s}]->.")
    if not is_first and (misplaced := keys.keys() & BOUND_KEYS):
        raise InputError(f'"{min(misplaced)}" is for the whole route. Put it on its first link.')
    if is_last and "stage-where" in keys:
        raise InputError('"stage-where" tests the stage that this link leads to, and it has none.')
    return keys
