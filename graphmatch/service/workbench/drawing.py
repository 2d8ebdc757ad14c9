"""The subgraph around a job's holds, as a bounded number of boxes and links."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from graphmatch.api import Cluster
from graphmatch.formats.hostlists import compress_hostlist
from graphmatch.model.jobs import Hold, Job
from graphmatch.model.resources import NODE_TYPES, get_parent_path, list_ancestor_paths
from graphmatch.model.routes import NETWORK_LINK
from graphmatch.model.sorting import get_shortlex_sort_key
from graphmatch.service.workbench.holds import fold_holds

MAX_RESOURCES_PER_TYPE = 8
_MAX_HOLDS = 2000

type Box = dict[str, Any]


def describe_match(cluster: Cluster, job: Job | None) -> dict[str, Any]:
    """Return what the page shows of `job` besides its document."""
    links = cluster.query("link-use") if job and job.routes else None
    return {
        "drawing": build_drawing(cluster, job),
        "holds": fold_holds(cluster, job),
        "links": links and list(links),
    }


def build_drawing(cluster: Cluster, job: Job | None) -> dict[str, Any] | None:
    """Return the nodes and edges to draw for `job`, or None if `job` is None.

    They are the held resources, their ancestors, and the HAS_A and USES neighbors of both.
    """
    if job is None:
        return None
    sorted_holds = sorted(
        (hold for hold in job.holds if hold.type != NETWORK_LINK),
        key=lambda hold: (hold.path.count("/") > 1, _get_path_sort_key(hold.path)),
    )
    holds = sorted_holds[:_MAX_HOLDS]
    neighborhoods = cluster.surroundings(_list_paths_with_ancestors(holds))
    holds = _limit_holds([hold for hold in holds if hold.path in neighborhoods], neighborhoods)
    paths = _list_paths_with_ancestors(holds)
    links = [("CONTAINS", get_parent_path(path), path) for path in paths if get_parent_path(path)]
    for path in paths:
        links += [
            ("HAS_A", group, path)
            for group in neighborhoods[path]["groups"][:MAX_RESOURCES_PER_TYPE]
        ]
        links += [
            ("USES", path, supply)
            for supply in neighborhoods[path]["uses"][:MAX_RESOURCES_PER_TYPE]
        ]
    holds_by_path = {hold.path: hold for hold in holds}
    box_paths = dict.fromkeys([*paths, *(end for _, *pair in links for end in pair)])
    boxes = [
        _build_box(path, holds_by_path.get(path), neighborhoods.get(path)) for path in box_paths
    ]
    linked = {
        end for edge_type, *pair in links for end in (pair[:1] if edge_type == "CONTAINS" else pair)
    }
    boxes = _merge_sibling_boxes(boxes, linked)
    box_ids = {box["id"] for box in boxes}
    edges = [
        {"type": edge_type, "source": source, "target": target}
        for edge_type, source, target in links
        if target in box_ids
    ]
    return {"nodes": boxes, "edges": edges, "omitted": len(sorted_holds) - len(holds)}


def _get_path_sort_key(path: str) -> list[tuple[int, str]]:
    """Return a key by which `node9` and its descendants precede `node10`."""
    return [get_shortlex_sort_key(name) for name in path.split("/")]


def _list_paths_with_ancestors(holds: Sequence[Hold]) -> list[str]:
    paths = {path for hold in holds for path in (hold.path, *list_ancestor_paths(hold.path))}
    return sorted(paths, key=_get_path_sort_key)


def _limit_holds(holds: Sequence[Hold], neighborhoods: dict[str, dict[str, Any]]) -> list[Hold]:
    """Return the `holds` on the first `MAX_RESOURCES_PER_TYPE` resources of each type.

    A hold inside a node counts as a hold on that node.
    """
    kept = []
    paths_by_type: dict[str, set[str]] = {}
    for hold in holds:
        lineage = (hold.path, *list_ancestor_paths(hold.path))
        node = next(
            (p for p in lineage if neighborhoods[p]["properties"]["type"] in NODE_TYPES), None
        )
        seen = paths_by_type.setdefault("node" if node else hold.type, set())
        if len(seen) < MAX_RESOURCES_PER_TYPE:
            seen.add(node or hold.path)
        if (node or hold.path) in seen:
            kept.append(hold)
    return kept


def _build_box(path: str, hold: Hold | None, neighborhood: dict[str, Any] | None) -> Box:
    properties = neighborhood["properties"] if neighborhood else {}
    role, note = "near", ""
    if hold and hold.exclusive:
        role = "owned"
    elif hold and "size" in properties:
        role, unit = "debited", properties.get("unit", "")
        note = f"{round(hold.amount, 3):.15g} of {properties['size']:.15g} {unit}"
    elif hold:
        role = "shared"
    return {"id": path, "title": path.rpartition("/")[2], "note": note.strip(), "role": role}


def _merge_sibling_boxes(boxes: Sequence[Box], linked: set[str]) -> list[Box]:
    """Merge owned siblings whose ids are not in `linked` into one box, such as `core[0-7]`."""

    def get_merge_key(box: Box) -> str:
        is_mergeable = box["role"] == "owned" and box["id"] not in linked
        return str(box["id"].rstrip("0123456789") if is_mergeable else box["id"] + "/")

    runs = (list(run) for _, run in groupby(sorted(boxes, key=get_merge_key), get_merge_key))
    merged = [run[0] | {"title": compress_hostlist(box["title"] for box in run)} for run in runs]
    return sorted(merged, key=lambda box: _get_path_sort_key(box["id"]))
