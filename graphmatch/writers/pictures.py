"""A picture of a job for a terminal: a row for each node, and a cell for each core and GPU."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from graphmatch.model.jobs import Hold, Job, Task
from graphmatch.model.resources import NODE_TYPES, Inventory, Resource, get_parent_path
from graphmatch.writers.grants import get_owned_paths, map_paths_to_nodes
from graphmatch.writers.text import (
    escape_unprintable,
    format_count,
    format_number,
    truncate_lines,
    truncate_text,
)

MAX_NODES = 32
_MAX_CELLS_PER_LINE = 64
_MAX_LINES_PER_ROW = 8
_COLOURS = ("#5fafff", "#5fd787", "#ffd75f", "#ff87af", "#5fd7d7", "#d7afff", "#ffaf5f")
_SYMBOLS = {"core": ("■", "·"), "gpu": ("◆", "◇")}  # (owned by the job, not owned)
_DOWN_SYMBOL = "×"
_OPTIONAL_LEGEND_ENTRIES = (
    ("■", _COLOURS[0], "core"),
    ("◆", _COLOURS[0], "GPU"),
    (_DOWN_SYMBOL, "red", "not up"),
)


class _NodeRow(NamedTuple):
    name: str
    cells: list[Text]
    note: str


def picture(
    job: Job, inventory: Inventory, tasks: Sequence[Task] = (), most_nodes: int = MAX_NODES
) -> Text:
    """Render the nodes of `inventory` with the resources of `job` marked, then its other holds.

    Pass the whole cluster's inventory to include the nodes that `job` does not use. The result's
    `.plain` attribute is the text without colours.
    """
    nodes_by_path = map_paths_to_nodes(inventory)
    resources = {resource.path: resource for resource in inventory.resources}
    owned = get_owned_paths(job, inventory)
    ranks = {path: t.rank for t in reversed(tasks) for path in (*t.cores, *t.gpus)}
    holds: dict[str, list[Hold]] = {}
    for hold in job.holds:
        if hold.path in resources:
            node = nodes_by_path.get(hold.path)
            holds.setdefault(node.path if node else "", []).append(hold)
    nodes = [resource for resource in inventory.resources if resource.type in NODE_TYPES]
    if len(nodes) > most_nodes:
        nodes = [node for node in nodes if node.path in holds or node.path in owned]
    nodes.sort(key=lambda node: node.rank or 0)
    parts: dict[str, list[Resource]] = {node.path: [] for node in nodes[:most_nodes]}
    down: set[str] = set()
    for resource in inventory.resources:
        if resource.status != "up" or get_parent_path(resource.path) in down:
            down.add(resource.path)
        if (
            resource.type in _SYMBOLS
            and (node := nodes_by_path.get(resource.path))
            and node.path in parts
        ):
            parts[node.path].append(resource)

    rows = []
    for node in nodes[:most_nodes]:
        cells = [(part, _render_cell(part, owned, down, ranks)) for part in parts[node.path]]
        note = (
            "whole" if node.path in owned else _format_amounts(holds.get(node.path, ()), resources)
        )
        status = node.status if node.status != "up" else "unavailable" * (node.path in down)
        note = escape_unprintable(", ".join(filter(None, (note, status))))
        rows.append(
            _NodeRow(escape_unprintable(truncate_text(node.name, 40)), _wrap_cells(cells), note)
        )
    lines = _align_rows(rows)
    if len(nodes) > most_nodes:
        lines.append(Text("… and more nodes", "dim"))
    non_node_lines = [
        f"{resources[hold.path].name}: {_format_amounts([hold], resources)}"
        for hold in holds.get("", ())
    ]
    lines += [
        Text(escape_unprintable(line), "bold")
        for line in truncate_lines(non_node_lines, most_nodes // 2)
    ]
    return Text("\n").join(lines)


def render_legend(symbols: str = "◆") -> Text:
    """Return the legend. It includes an optional entry only if its symbol occurs in `symbols`."""
    entries = [
        Text.assemble(("7", _get_rank_style(0)), " core of task 7, 17, …"),
        *(
            Text.assemble((symbol, style), f" {meaning}")
            for symbol, style, meaning in _OPTIONAL_LEGEND_ENTRIES
            if symbol in symbols
        ),
        Text.assemble(("· ◇", "dim"), " not this job's"),
    ]
    return Text("   ").join(entries)


def _align_rows(rows: list[_NodeRow]) -> list[Text]:
    name_width = max((cell_len(row.name) for row in rows), default=0)
    width = max((len(row.cells[0]) for row in rows), default=0)
    lines = []
    for row in rows:
        name = (set_cell_size(row.name, name_width), "bold" if row.note else "dim")
        note = " " * (width - len(row.cells[0]) + 2 * bool(width)) + row.note if row.note else ""
        lines.append(Text.assemble(name, "  ", row.cells[0], note))
        lines += [Text(" " * (name_width + 2)) + continuation for continuation in row.cells[1:]]
    return lines


def _render_cell(part: Resource, owned: set[str], down: set[str], ranks: dict[str, int]) -> Text:
    owned_symbol, other_symbol = _SYMBOLS[part.type]
    rank = ranks.get(part.path)
    if part.path not in owned:
        return Text(_DOWN_SYMBOL, "red") if part.path in down else Text(other_symbol, "dim")
    if rank is None or part.type == "gpu":
        return Text(owned_symbol, _COLOURS[(rank or 0) % len(_COLOURS)])
    return Text(str(rank % 10), _get_rank_style(rank))


def _get_rank_style(rank: int) -> str:
    return f"black on {_COLOURS[rank % len(_COLOURS)]}"


def _wrap_cells(cells: list[tuple[Resource, Text]]) -> list[Text]:
    """Join `cells` into lines, with a space between sockets and breaks there if possible."""
    lines = [Text()]
    for _, group in groupby(cells, lambda pair: get_parent_path(pair[0].path)):
        symbols = [symbol for _, symbol in sorted(group, key=lambda pair: pair[0].type)]
        for offset in range(0, len(symbols), _MAX_CELLS_PER_LINE):
            chunk = Text().join(symbols[offset : offset + _MAX_CELLS_PER_LINE])
            if lines[-1] and len(lines[-1]) + len(chunk) > _MAX_CELLS_PER_LINE + 8:
                lines.append(Text())
            lines[-1] += Text(" " * bool(lines[-1])) + chunk
    return lines if len(lines) <= _MAX_LINES_PER_ROW else [*lines[:_MAX_LINES_PER_ROW], Text("…")]


def _format_amounts(holds: Iterable[Hold], resources: dict[str, Resource]) -> str:
    """Format the totals of `holds` by type and unit, counting the largest hold of each path."""
    peaks: dict[str, Hold] = {}
    for hold in sorted(holds, key=lambda hold: hold.amount):
        peaks[hold.path] = hold
    sums: dict[tuple[str, str | None], float] = {}
    for hold in peaks.values():
        resource = resources[hold.path]
        if hold.exclusive or resource.size is not None:
            key = hold.type, None if resource.size is None else resource.unit or ""
            sums[key] = sums.get(key, 0) + hold.amount
    parts = [
        f"{format_number(total)} {unit} {resource_type}"
        if unit
        else format_count(total, resource_type)
        for (resource_type, unit), total in sums.items()
    ]
    return ", ".join(parts) or "shared" * bool(peaks)
