"""Recomputes the anchors' free counts from the holds' paths."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from graphmatch.model.anchors import CORE_ORDER, IDLE_ORDER
from graphmatch.model.blueprints import Blueprint
from graphmatch.model.resources import get_parent_path, list_ancestor_paths
from graphmatch.model.violations import Violation
from graphmatch.store.anchoring import Anchoring
from graphmatch.store.audit.live_jobs import LiveHold, LiveJob


def check_free_counts(
    anchoring: Anchoring, anchors: Sequence[Mapping[str, Any]], jobs: Iterable[LiveJob]
) -> Iterator[Violation]:
    """Yield a violation for each wrong `_anchor`, free count, `_order` or `_next_end`."""
    holds_by_anchor: dict[str, list[LiveHold]] = defaultdict(list)
    for hold in (hold for job in jobs for hold in job.holds):
        anchor = hold.path
        while anchor and anchor not in anchoring.entries:
            anchor = get_parent_path(anchor)
        if hold.anchor != anchor:
            message = f"job {hold.job} holds {hold.path}, but a match would not see that."
            yield Violation("hold", message, (hold.path,), (hold.job,))
        if hold.is_continuous and not hold.parent:
            holds_by_anchor[anchor].append(hold)

    idle = {
        key: _compute_free_counts(blueprint, "", ())
        for key, blueprint in anchoring.blueprints.items()
    }
    for node in anchors:
        path, blueprint = node["path"], anchoring.blueprints[node["_blueprint"]]
        if not blueprint.is_node:
            continue
        ancestor_holds = (
            hold
            for ancestor in list_ancestor_paths(path)
            for hold in holds_by_anchor.get(ancestor, ())
        )
        holds = [
            *holds_by_anchor.get(path, ()),
            *(hold for hold in ancestor_holds if hold.exclusive),
        ]
        expected = (
            _compute_free_counts(blueprint, path, holds)
            if holds
            else dict(idle[node["_blueprint"]])
        )
        cores = min(int(expected.get("free_core", 0)), IDLE_ORDER // CORE_ORDER - 1)
        expected["_order"] = (0 if holds else IDLE_ORDER) + cores * CORE_ORDER + node["_position"]
        if (end := min((hold.end for hold in holds), default=math.inf)) < math.inf:
            expected["_next_end"] = end
        stored = {k: v for k, v in node.items() if k.startswith(("free_", "_order", "_next_end"))}
        for name in sorted(stored.keys() | expected.keys()) if stored != expected else ():
            stored_value, expected_value = stored.get(name), expected.get(name)
            if not _is_close(stored_value, expected_value):
                message = (
                    f"{path} has {name} = {stored_value}, but its holds make it {expected_value}."
                )
                yield Violation("free-count", message, (path,))


def _compute_free_counts(
    blueprint: Blueprint, path: str, holds: Sequence[LiveHold]
) -> dict[str, float]:
    """Return the expected `free_*` properties of the anchor at `path`, given `holds`."""
    owned = {hold.path[len(path) :] for hold in holds if hold.exclusive}
    free: dict[str, float] = {
        f"free_{resource_type}": 0 for resource_type in blueprint.parts_by_type
    }
    debits: dict[str, float] = defaultdict(int)
    for hold in holds:
        debits[hold.path[len(path) :]] += hold.amount
    for part, parent in zip(blueprint.parts, blueprint.parents, strict=True):
        if part.suffix in owned or (part.suffix and blueprint.suffixes[parent] in owned):
            owned.add(part.suffix)
        else:
            remaining = 1 if part.size is None else part.size - debits.get(part.suffix, 0)
            free[f"free_{part.type}"] += remaining
    return free | {f"free_{blueprint.type}": 0 if holds else 1}


def _is_close(stored: object, expected: float | None) -> bool:
    if not isinstance(stored, int | float) or expected is None:
        return False
    if isinstance(stored, int) and isinstance(expected, int):
        return stored == expected
    return math.isclose(stored, expected, rel_tol=1e-14, abs_tol=1e-6)
