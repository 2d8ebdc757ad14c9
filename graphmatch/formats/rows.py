"""The result of a query or a search."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphmatch.formats import hostlists
from graphmatch.formats.cells import (
    abbreviate_value,
    format_cell,
    format_spreadsheet_cell,
    is_resource,
)
from graphmatch.formats.data_frames import DataFrameSource
from graphmatch.model import rendering
from graphmatch.model.errors import InputError, format_suggestion
from graphmatch.model.resources import NODE_TYPES
from graphmatch.model.sorting import get_natural_sort_key

_HOST_COLUMNS = ("node", "nodes", "host", "hosts")


class Rows(list[dict[str, Any]], DataFrameSource):
    """A list of dicts of JSON-ready values. A node or an edge is the dict of its properties.

    `graph` has the nodes and edges that the rows hold: `nodes` of `id`, `labels` and `properties`,
    and `edges` of `source`, `target`, `type` and `properties`.
    """

    def __init__(
        self,
        rows: Iterable[dict[str, Any]] = (),
        columns: Sequence[str] | None = None,
        cypher: str = "",
        parameters: Mapping[str, Any] | None = None,
        graph: Mapping[str, list[dict[str, Any]]] | None = None,
    ) -> None:
        super().__init__(rows)
        self.columns = list((self[0] if self else ()) if columns is None else columns)
        self.cypher = cypher
        self.parameters = dict(parameters or {})
        self.graph = dict(graph or {"nodes": [], "edges": []})

    def to_dict(self) -> dict[str, Any]:
        names = ("columns", "cypher", "parameters", "graph")
        return {"rows": list(self)} | {name: getattr(self, name) for name in names}

    @staticmethod
    def from_dict(document: Mapping[str, Any]) -> Rows:
        rest: list[Any] = [document.get(name) for name in ("parameters", "graph")]
        return Rows(document["rows"], document.get("columns"), document.get("cypher") or "", *rest)

    def to_csv(self) -> str:
        """Return RFC 4180 CSV, with an apostrophe before text that a spreadsheet would evaluate."""
        text = io.StringIO()
        # Quotes keep a cell whole where the list separator is a semicolon or a tab.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(format_spreadsheet_cell, self.columns))
        for row in self:
            values = (row.get(column) for column in self.columns)
            writer.writerow(
                v if type(v) in (int, float) else format_spreadsheet_cell(v) for v in values
            )
        return text.getvalue()

    def hostlist(self, column: str | None = None) -> str:
        """Return the distinct names in `column` (default: the first with nodes) as a hostlist."""
        if column is not None and column not in self.columns:
            raise InputError(
                f'there is no column "{column}".{format_suggestion(column, self.columns)}'
            )
        if not self:
            return ""
        values = self._list_column_values(self._find_host_column() if column is None else column)
        names = {value["name"] if is_resource(value) else format_cell(value) for value in values}
        return hostlists.compress_hostlist(sorted(names, key=get_natural_sort_key))

    def _repr_html_(self) -> str:
        return rendering.get_renderer().render_html(self)

    def _group_by_column(self) -> dict[str, list[Any]]:
        return {
            column: [abbreviate_value(row.get(column)) for row in self] for column in self.columns
        }

    def _list_column_values(self, column: str) -> list[Any]:
        cells = (row.get(column) for row in self)
        items = (item for cell in cells for item in (cell if isinstance(cell, list) else [cell]))
        return [item for item in items if item is not None]

    def _find_host_column(self) -> str:
        for column in self.columns:
            values = self._list_column_values(column)
            if values and all(is_resource(v) and v["type"] in NODE_TYPES for v in values):
                return column
            is_host_column = column.lower() in _HOST_COLUMNS or len(self.columns) == 1
            if is_host_column and all(isinstance(value, str) for value in values):
                return column
        raise InputError(
            f"no column holds nodes: there are {', '.join(self.columns)}. "
            "Ask for the nodes too, as in (n:Node)-[contains]->(:Gpu)."
        )
