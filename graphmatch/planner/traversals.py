"""Compiles each kind of link to the Cypher path patterns that it can follow."""

from collections.abc import Iterable
from typing import NamedTuple

from graphmatch.model.catalog import Catalog, get_type_label
from graphmatch.model.pattern_queries import QueryJoin
from graphmatch.model.request import Hops
from graphmatch.model.resources import NODE_TYPES

# An allocation past its end keeps its resources until release, but is expected to end now.
ACTIVE_HOLD_PREDICATE = (
    "_h.start <= $at AND (_h.end IS NULL OR $at < _h.end\n"
    "    OR {job}.state = 'allocated' AND _h.end = {job}.end AND $at <= $now)"
)
# Holds of zero length count only if the job was released at its start. The others belong to
# reservations that never started.
_ENDED_HOLD_PREDICATE = "_h.end <= $at AND (_h.start < _h.end OR _h.start = {job}.released)"
_HOLD_PROJECTION = "_h {{amount: {}, exclusive: {}, .start, .end}}"


class Traversal(NamedTuple):
    """One path pattern of a link, and the predicates that it requires."""

    path: str  # the pattern between the link's two ends
    conditions: tuple[str, ...] = ()
    hold: str = ""  # for a link from a job: the expression for its hold on the resource


def format_labels(types: Iterable[str]) -> str:
    """Return a label expression for `types`, which must be the catalog's validated names."""
    return "|".join(sorted(map(get_type_label, types))) or "Resource"


class TraversalBuilder:
    def __init__(self, catalog: Catalog, hold_edge_types: str, is_downward: bool) -> None:
        """`hold_edge_types` is Cypher, such as `HOLDS|HELD`.

        `is_downward` means that only the source of the join is bound.
        """
        self._catalog = catalog
        self._hold_edge_types = hold_edge_types
        self._is_downward = is_downward

    def build_traversals(self, join: QueryJoin, source: str, target: str) -> list[Traversal]:
        """Return the alternative paths of `join` between the variables `source` and `target`."""
        if join.kind == "within":
            return [Traversal(f"-[:WITHIN{_format_hops(join.hops or (1, 1))}]->")]
        if join.kind == "uses":
            return [_build_uses_traversal(join.hops or (1, 1))]
        if join.kind == "contains":
            return [Traversal(self._format_descent(join, "CONTAINS", join.hops or (1, None)))]
        if join.kind != "has-a":
            return self._build_hold_traversals(join, source, target)
        if join.hops:
            return [Traversal(self._format_descent(join, "CONTAINS|HAS_A", join.hops))]
        return self._build_child_traversals(join, source, target)

    def _build_child_traversals(self, join: QueryJoin, source: str, target: str) -> list[Traversal]:
        """Return the paths of a plain `has-a` link: containment, with at most one HAS_A edge."""
        catalog, target_types = self._catalog, set(join.target.types or self._catalog.types)
        parents = join.source.types or catalog.types.keys()
        descendant_types = set().union(
            *(catalog.get_type_info(parent).descendant_types for parent in parents)
        )
        member_types = {
            resource_type
            for group in {*parents, *descendant_types}
            for resource_type in catalog.get_type_info(group).has_a_types
        }
        # Steps that cannot occur in this cluster are omitted, to reduce Neo4j's planning time.
        descent = self._format_descent(join, "CONTAINS", (0, None))
        prefix = f"{descent}()" * any(
            catalog.get_type_info(resource_type).has_a_types for resource_type in descendant_types
        )
        suffix = f"(){descent}" * any(
            catalog.get_type_info(resource_type).descendant_types & target_types
            for resource_type in member_types
        )
        direct = Traversal(self._format_descent(join, "CONTAINS", (1, None)))
        traversals = [direct] if descendant_types & target_types else []
        traversals += (
            [Traversal(f"{prefix}-[:HAS_A]->{suffix}")]
            if suffix or member_types & target_types
            else []
        )
        resource_type = min(target_types, default="")
        if (
            join.source.types
            and len(target_types) == 1
            and catalog.get_type_info(resource_type).is_pool
        ):
            traversals = self._apply_pool_rules(traversals, join, resource_type, source, target)
        return traversals or [direct]

    def _apply_pool_rules(
        self,
        traversals: list[Traversal],
        join: QueryJoin,
        resource_type: str,
        source: str,
        target: str,
    ) -> list[Traversal]:
        """Return `traversals` with the two rules for pools applied.

        A parent with pools directly below it offers only those. A parent that reaches no pool
        offers the pools that it uses.
        """
        pool, parents = (
            f"(:{format_labels([resource_type])})",
            map(self._catalog.get_type_info, join.source.types),
        )
        unreachable_predicates = tuple(
            f"NOT EXISTS {{ ({source}){traversal.path}{pool} }}" for traversal in traversals
        )
        if any(
            resource_type in type_info.child_pool_types and not type_info.in_nodes
            for type_info in parents
        ):
            direct_edge = f"({source})-[:CONTAINS|HAS_A]->"
            rule = f"(EXISTS {{ {direct_edge}({target}) }} OR NOT EXISTS {{ {direct_edge}{pool} }})"
            traversals = [traversal._replace(conditions=(rule,)) for traversal in traversals]
        if any(resource_type in type_info.used_types for type_info in self._catalog.types.values()):
            traversals = [
                *traversals,
                _build_uses_traversal((1, 1))._replace(conditions=unreachable_predicates),
            ]
        return traversals

    def _build_hold_traversals(self, join: QueryJoin, job: str, target: str) -> list[Traversal]:
        """Return the paths from `job` to a held resource, its descendants and its ancestors."""
        edge = f"-[_h:{self._hold_edge_types if join.kind == 'holds' else 'HELD'}]->"
        time_predicate = (
            ACTIVE_HOLD_PREDICATE if join.kind == "holds" else _ENDED_HOLD_PREDICATE
        ).format(job=job)
        minimum_hops, maximum_hops = join.hops or (1, None)
        traversals = [
            Traversal(edge, (time_predicate,), _HOLD_PROJECTION.format("_h.amount", "_h.exclusive"))
        ] * (minimum_hops == 1)
        if maximum_hops != 1:
            descent = self._format_descent(
                join, "CONTAINS", (max(minimum_hops - 1, 1), maximum_hops and maximum_hops - 1)
            )
            owned_projection = _HOLD_PROJECTION.format(f"coalesce({target}.size, 1)", "true")
            traversals.append(
                Traversal(f"{edge}(){descent}", (time_predicate, "_h.exclusive"), owned_projection)
            )
        types = join.target.types
        if join.hops is None and (
            not types or any(self._catalog.get_type_info(t).descendant_types for t in types)
        ):
            traversals.append(
                Traversal(
                    f"{edge}()<-[:CONTAINS*]-",
                    (time_predicate,),
                    _HOLD_PROJECTION.format(1, "false"),
                )
            )
        return traversals

    def _format_descent(self, join: QueryJoin, edge_types: str, hops: Hops) -> str:
        """Return a downward path pattern over `edge_types`.

        Nearly all resources are inside compute nodes, so the pattern stops at those if the target
        cannot be below one.
        """
        catalog, target_types = self._catalog, join.target.types
        node_types = NODE_TYPES & catalog.types.keys()
        continues_below_nodes = any(
            catalog.get_type_info(n).descendant_types & target_types or catalog.get_grouped_types(n)
            for n in node_types
        )
        if (
            not (target_types and node_types and self._is_downward)
            or continues_below_nodes
            or hops == (1, 1)
        ):
            return f"-[:{edge_types}{_format_hops(hops)}]->"
        non_node_labels = "&".join(f"!{get_type_label(node)}" for node in sorted(node_types))
        return f" ((:{non_node_labels})-[:{edge_types}]->()){{{hops[0]},{hops[1] or ''}}} "


def _build_uses_traversal(hops: Hops) -> Traversal:
    return Traversal(f"<-[:CONTAINS*0..]-()-[:USES{_format_hops(hops)}]->")


def _format_hops(hops: Hops) -> str:
    return {(1, 1): "", (1, None): "*"}.get(hops, f"*{hops[0]}..{hops[1] or ''}")
