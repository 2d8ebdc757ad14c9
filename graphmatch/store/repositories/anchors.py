"""Reads anchors with their live holds, edges and names, and writes their statuses."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from graphmatch.model.anchors import ActiveHold, Anchor
from graphmatch.model.blueprints import Blueprint, EdgeFlags, iter_bits
from graphmatch.model.caches import BoundedCache
from graphmatch.model.node_tiers import read_weight
from graphmatch.model.plans import CandidateQuery, NamedResource
from graphmatch.store.database import Transaction
from graphmatch.store.statements import read_statement

# Three times as fast as the generated constructor, which matters at one call for each hold.
_make_active_hold = partial(tuple.__new__, ActiveHold)

type PatternBuilder = Callable[[CandidateQuery, int, int], tuple[str, Mapping[str, Any]]]
type BlueprintCache = BoundedCache[str, Blueprint]


class JobChanges(NamedTuple):
    event_count: int
    holds_by_job: dict[str, dict[Anchor, list[ActiveHold]]]  # empty for a released job


def read_blueprints(
    transaction: Transaction, ids: Iterable[str], cache: BlueprintCache | None = None
) -> dict[str, Blueprint]:
    """Return the blueprints with these `ids`. An id is a digest, so `cache` is never stale."""
    blueprints = {key: cache and cache.get(key) for key in ids}
    if missing := [key for key, blueprint in blueprints.items() if blueprint is None]:
        for key, text in transaction.fetch_rows("blueprints", ids=missing):
            blueprint = Blueprint(text)
            blueprints[key] = cache.put(key, blueprint) if cache else blueprint
    return {key: blueprint for key, blueprint in blueprints.items() if blueprint}


class AnchorRepository:
    """The search's source of anchors. Each result lists the anchors, then their containers."""

    def __init__(
        self, transaction: Transaction, build_pattern: PatternBuilder, blueprints: BlueprintCache
    ) -> None:
        self._transaction = transaction
        self._build_pattern = build_pattern
        self._blueprints = blueprints

    def fetch_page(
        self, fetch_page: CandidateQuery, after: int, limit: int
    ) -> tuple[list[Anchor], int]:
        """Return up to `limit` candidates whose sort key exceeds `after`, and their count."""
        pattern, parameters = self._build_pattern(fetch_page, after, limit)
        count, rows = self._transaction.run(f"{pattern}\n{read_statement('anchors')}", parameters)[
            0
        ]
        return self._deserialize_anchors(rows), count

    def fetch_positions(self, query: CandidateQuery) -> Sequence[int]:
        pattern, parameters = self._build_pattern(query, -1, query.filter.positions[1] + 1)
        text = f"{pattern}\n{read_statement('anchor_positions')}"
        return list(self._transaction.run(text, parameters)[0][0])

    def fetch_job_changes(self, after: int, anchors: Mapping[str, Anchor]) -> JobChanges:
        """Return the jobs that the events after `after` name, with their holds on `anchors`."""
        event_count, ids, rows = self._transaction.fetch_rows("changed_jobs", after=after)[0]
        holds_by_job: dict[str, dict[Anchor, list[ActiveHold]]] = {job_id: {} for job_id in ids}
        for path, hold_rows in rows:
            anchor = anchors[path]
            for hold in _deserialize_holds(anchor, hold_rows):
                holds_by_job[hold.job].setdefault(anchor, []).append(hold)
        return JobChanges(event_count, holds_by_job)

    def fetch_down_masks(self, anchors: Mapping[str, Anchor]) -> dict[Anchor, int]:
        """Return the `down` mask of each of `anchors` that has a part which is not up."""
        rows = self._transaction.fetch_value("down_anchors")
        return {anchors[path]: _build_part_mask(anchors[path], suffixes) for path, suffixes in rows}

    def fetch_anchors(self, paths: Sequence[str]) -> list[Anchor]:
        return self._read_anchors("anchors_at", paths)

    def fetch_descendants(self, paths: Sequence[str]) -> list[Anchor]:
        return self._read_anchors("anchors_inside", paths)

    def fetch_edges(
        self, paths: Sequence[str], edge_flags: EdgeFlags
    ) -> Mapping[str, Sequence[str]]:
        """Return, for each of `paths`, the paths at the other end of its edges of one kind."""
        return dict(self._transaction.fetch_value("edges", paths=paths, wiring=edge_flags.name))

    def fetch_properties(self, paths: Sequence[str]) -> Mapping[str, Mapping[str, Any]]:
        """Return the stored properties of the anchors at `paths`, by path."""
        rows = self._transaction.fetch_value("anchor_properties", paths=paths)
        return {fetch_properties["path"]: fetch_properties for fetch_properties in rows}

    def list_properties(
        self, position_ranges: Iterable[Sequence[int]] | None = None
    ) -> list[dict[str, Any]]:
        """Return the stored properties of the anchors in `position_ranges`, or of all anchors."""
        if position_ranges is None:
            return list(self._transaction.fetch_value("stored_anchors"))
        return list(self._transaction.fetch_value("anchors_between", ranges=list(position_ranges)))

    def find_by_name(self, names: Iterable[str]) -> dict[str, list[NamedResource]]:
        """Return the resources that have each of `names` in any letter case, by lower-case name."""
        matches: dict[str, list[NamedResource]] = {name.lower(): [] for name in names}
        rows = self._transaction.fetch_value("named", names=list(matches))
        blueprints = self._read_blueprints(rows)
        matching_parts = {
            key: [part for part in blueprint.parts[1:] if part.name.lower() in matches]
            for key, blueprint in blueprints.items()
        }
        for path, key, name, is_user_named in rows:
            blueprint = blueprints[key]
            root = blueprint.parts[0]._replace(name=name, named=bool(is_user_named))
            for part in [root, *matching_parts[key]]:
                resource = NamedResource(
                    path + part.suffix, part.name, part.type, blueprint.is_node, part.named
                )
                matches.get(part.name.lower(), []).append(resource)
        return matches

    def has_overlay(self) -> bool:
        return bool(self._transaction.fetch_value("has_overlay"))

    def set_status(self, paths: list[str], status: str, anchors: Iterable[Anchor]) -> None:
        """Set the resources at `paths` to `status`, and store the `down` mask of `anchors`."""
        rows = [
            (anchor.path, [anchor.blueprint.suffixes[i] for i in iter_bits(anchor.down)] or None)
            for anchor in anchors
        ]
        self._transaction.fetch_rows("set_status", paths=paths, status=status, anchors=rows)

    def _read_anchors(self, statement: str, paths: Sequence[str]) -> list[Anchor]:
        _, rows = self._transaction.fetch_rows(statement, "anchors", paths=paths)[0]
        return self._deserialize_anchors(rows)

    def _read_blueprints(self, rows: list[list[Any]]) -> dict[str, Blueprint]:
        ids = {blueprint_id for _, blueprint_id, *_ in rows}
        return read_blueprints(self._transaction, ids, self._blueprints)

    def _deserialize_anchors(self, rows: list[list[Any]]) -> list[Anchor]:
        blueprints = self._read_blueprints(rows)
        anchors = []
        for path, blueprint_id, position, order, down_suffixes, weight, hold_rows in rows:
            anchor = Anchor(path, blueprints[blueprint_id], position, order or 0)
            if weight is not None:
                anchor.weight = read_weight(weight)
            if down_suffixes:
                anchor.down = _build_part_mask(anchor, down_suffixes)
            if hold_rows:
                anchor.holds = _deserialize_holds(anchor, hold_rows)
            anchors.append(anchor)
        return anchors


def _build_part_mask(anchor: Anchor, suffixes: Iterable[str]) -> int:
    return sum(1 << anchor.blueprint.index[suffix] for suffix in suffixes)


def _deserialize_holds(anchor: Anchor, rows: list[list[Any]]) -> list[ActiveHold]:
    part_indexes, prefix_length = anchor.blueprint.index, len(anchor.path)
    return [
        _make_active_hold(
            (
                job_id,
                part_indexes[path[prefix_length:]],
                amount,
                exclusive,
                start,
                math.inf if end is None else end,
                is_running and not phase,
                is_running and end == job_end,
                parent,
                owner,
                is_owner_exclusive,
            )
        )
        for (
            job_id,
            path,
            amount,
            exclusive,
            start,
            end,
            phase,
            is_running,
            job_end,
            parent,
            owner,
            is_owner_exclusive,
        ) in rows
    ]
