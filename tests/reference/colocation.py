"""The rules that keep the members of one slot copy together."""

from graphmatch.model.request import SLOT
from graphmatch.model.resources import is_within_path
from tests.reference.formulas import make_and, make_implication, make_not, make_or


def require_colocation(encoding, slot, picks_by_member, parent):
    """Require the members of one copy of `slot` to share a node or a smallest common scope."""
    graph = encoding.graph
    members = [pick for _, picks in picks_by_member for pick in picks]
    resource_types = frozenset(member.type for member in _list_members(slot))
    if parent and graph.find_node(parent.path):
        return

    def is_node_local_request(resource_request):
        if resource_request.type == SLOT:
            return all(map(is_node_local_request, resource_request.children))
        return graph.is_node_local_request(resource_request, parent, resource_types)

    node_local_requests = list(filter(is_node_local_request, slot.children))
    has_nodes = any(map(graph.is_node_or_container_type, resource_types))
    if has_nodes and all(
        graph.is_pool_type(item.type) and any(item is child for child in slot.children)
        for item in _list_members(slot)
        if is_node_local_request(item)
    ):
        node_local_requests = []
    node_local_picks = [
        pick
        for resource_request, picks in picks_by_member
        if resource_request in node_local_requests
        for pick in picks
    ]
    _require_common_scope(encoding, node_local_picks, graph.nodes)
    for pick in node_local_picks:
        pick.is_node_local = True
    if len(resource_types) > 1 and len(node_local_picks) < len(members):
        _require_common_scope(encoding, members, graph.find_smallest_scopes(resource_types))
    for resource_request, picks in picks_by_member:
        for pool in picks if resource_request.type != SLOT else ():
            if pool.amount and pool.path in graph.used_paths and not graph.find_node(pool.path):
                _require_supply(encoding, pool, members)
            if pool.amount and not pool.is_node_local and graph.find_node(pool.path):
                _require_own_node(encoding, pool, members)


def _require_own_node(encoding, pool, members):
    """Require one of `members` to be, contain or be in the node of `pool`, unless that is named."""
    graph, node = encoding.graph, encoding.graph.find_node(pool.path)
    same_type_paths = graph.paths_by_type[pool.resource_request.type]
    names = [graph.resources_by_path[path].name for path in same_type_paths]
    holders = [
        pick
        for pick in members
        if not pick.amount
        and (pick.is_node_local or graph.is_node_or_container_type(pick.resource_request.type))
    ]
    if names.count(pool.resource_request.name) == 1 or not holders:
        return
    holders = [
        pick
        for pick in holders
        if is_within_path(node, pick.path) or is_within_path(pick.path, node)
    ]
    encoding.formula.require(
        make_implication(pool.selected, make_or(pick.selected for pick in holders))
    )
    if all(map(graph.find_node, same_type_paths)):
        pool.link_parents += holders


def _require_supply(encoding, pool, members):
    """Keep `pool` from serving `members` on nodes that do not use it."""
    graph = encoding.graph
    for pick in members:
        node = (pick.is_node_local or not pick.amount) and graph.find_node(pick.path)
        if node and not graph.can_supply(pool.path, node, bool(pool.resource_request.name)):
            encoding.formula.require(make_not(make_and([pool.selected, pick.selected])))


def _require_common_scope(encoding, picks, scopes):
    if picks and scopes:
        outside = (
            [pick.selected for pick in picks if not _is_in_scope(encoding.graph, scope, pick)]
            for scope in scopes
        )
        encoding.formula.require(make_or(make_not(make_or(terms)) for terms in outside))


def _is_in_scope(graph, scope, pick):
    if pick.amount and not (pick.is_node_local or graph.find_node(scope)):
        direct = graph.edges["CONTAINS"][scope] & set(
            graph.paths_by_type[pick.resource_request.type]
        )
        if direct:
            return pick.path in direct
    return is_within_path(pick.path, scope)


def _list_members(resource_request):
    if resource_request.type != SLOT:
        return [resource_request]
    return [member for child in resource_request.children for member in _list_members(child)]
