"""The `network` of a cluster file: full-duplex links between any two resources."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from graphmatch.formats.documents import Field, attach_position
from graphmatch.jobspecs.route_values import read_bandwidth, read_latency
from graphmatch.model.resources import Edge, Resource
from graphmatch.model.routes import (
    BANDWIDTH_UNIT,
    DUPLEX_LINK,
    LATENCY,
    LINK_NETWORK,
    NETWORK_LINK,
)
from graphmatch.model.units import round_amount
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.limits import check_edge_count
from graphmatch.readers.links import EndpointResolver
from graphmatch.readers.properties import read_properties, read_status

_ROOT_NAME = "network"
_KEYS = ("between", "bandwidth", "latency", "name", "status", "properties")


def read_network(field: Field, draft: ClusterDraft) -> None:
    """Add each link of `field` to `draft`, below a root of its own.

    One direction is `(source)-[:USES]->(:NetworkLink)-[:HAS_A]->(target)`, so that neither edge
    type has a cycle.
    """
    items = field.read_list(or_one=True)
    if not items:
        return
    check_edge_count(len(draft.edges) + 4 * len(items), field)
    resolver = EndpointResolver(list(draft.resources))
    draft.add_resource(Resource(f"/{_ROOT_NAME}", _ROOT_NAME, LINK_NETWORK), field)
    name_counts: dict[str, count[int]] = {}
    for item in items:
        keys = item.read_mapping(_KEYS)
        for key in ("between", "bandwidth"):
            if key not in keys:
                example = "{between: [a, b], bandwidth: 100 Gbit/s, latency: 2ms}"
                raise item.make_error(f'a network link needs "{key}", as in {example}.')
        first, second = _read_ends(keys["between"], resolver)
        if "name" in keys:
            name = keys["name"].read_string()
        else:
            name = f"{first.name}-{second.name}"
            number = next(name_counts.setdefault(name, count(1)))
            name += f"-{number}" if number > 1 else ""
        path = f"/{_ROOT_NAME}/{name}"
        status = read_status(keys)
        draft.add_resource(Resource(path, name, DUPLEX_LINK, status=status, named=True), item)
        size, properties = _read_size(keys["bandwidth"]), _read_link_properties(keys)
        for source, target in ((first, second), (second, first)):
            is_ambiguous = first.name == second.name and target is first
            pool_name = f"to-{target.name}" + "-2" * is_ambiguous
            pool = Resource(f"{path}/{pool_name}", pool_name, NETWORK_LINK, size, BANDWIDTH_UNIT)
            draft.add_resource(pool._replace(properties=properties), item)
            draft.edges[Edge("USES", source.path, pool.path)] = item
            draft.edges[Edge("HAS_A", pool.path, target.path)] = item


def _read_ends(field: Field, resolver: EndpointResolver) -> list[Resource]:
    ends = []
    for item in field.read_list():
        name = item.read_string()
        with attach_position(item):
            ends.append(resolver.resolve_unique(name))
    if len(ends) != 2 or ends[0] is ends[1]:
        raise field.make_error('"between" names two different resources.')
    return ends


def _read_size(field: Field) -> float:
    bandwidth = read_bandwidth(field)
    if bandwidth.count.is_range:
        raise field.make_type_error("one bandwidth, such as 100 Gbit/s")
    return round_amount(bandwidth.count.min * bandwidth.scale)


def _read_link_properties(keys: Mapping[str, Field]) -> dict[str, Any]:
    properties = dict(read_properties(keys["properties"])) if "properties" in keys else {}
    if LATENCY in properties:
        raise keys["properties"].make_error(f'put "{LATENCY}" beside "properties", with a unit.')
    return properties | {LATENCY: read_latency(keys["latency"]) if "latency" in keys else 0}
