"""Format resource requests and filters as text that parses back to equal values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from graphmatch.formats.json_codec import encode_json
from graphmatch.jobspecs.drafts import normalize_resource_type
from graphmatch.jobspecs.path_patterns import SELF
from graphmatch.model.counts import ONE, ONE_OR_MORE, Count
from graphmatch.model.filters import And, Comparison, Filter, Not, get_value_kind, iter_comparisons
from graphmatch.model.request import SLOT, Link, ResourceRequest, Sharing, iter_resource_requests

_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_UNSAFE = re.compile(r'["\\\x00-\x1f]')
_KEYWORDS = frozenset({"and", "or", "not", "in", "where", "true", "false", SELF})


def print_filter(condition: Filter) -> str:
    """Return `condition` as text for `parse_filter`."""
    if isinstance(condition, Comparison):
        if condition.operator == "has":
            return _format_name(condition.key)
        return (
            f"{_format_name(condition.key)} {condition.operator} {_format_value(condition.value)}"
        )
    if isinstance(condition, Not):
        term = condition.term
        if isinstance(term, Comparison) and term.operator == "=":
            return f"{_format_name(term.key)} != {_format_value(term.value)}"
        return f"not {_format_operand(term)}"
    if isinstance(condition, And):
        return " and ".join(map(_format_operand, condition.terms)) or "true"
    return " or ".join(map(_format_operand, condition.terms)) or "false"


def print_pattern(resource_requests: Sequence[ResourceRequest]) -> str:
    """Return `resource_requests` as text for `parse_pattern`."""
    printer = _PatternPrinter(resource_requests)
    return ", ".join(
        path
        for resource_request in resource_requests
        for path in printer.format_paths(resource_request, None)
    )


class _PatternPrinter:
    def __init__(self, resource_requests: Sequence[ResourceRequest]) -> None:
        labels = [
            resource_request.label
            for resource_request in iter_resource_requests(resource_requests)
            if resource_request.label is not None
        ]
        # A variable that begins with "_" is not parsed as a label, so any node can have one.
        self.variables = {
            label: label if _is_word(label) else f"_label{number}"
            for number, label in enumerate(labels, start=1)
        }
        targets = (
            link.target
            for resource_request in iter_resource_requests(resource_requests)
            for link in resource_request.links
        )
        self.referenced_labels = {target for target in targets if isinstance(target, str)}
        self.generated_variable_count = 0

    def format_paths(
        self, resource_request: ResourceRequest, parent_link: Link | None
    ) -> list[str]:
        """Return the paths of the tree at `resource_request`, which `parent_link` leads to.

        The first path starts with the node's definition, and later ones refer to it by variable.
        """
        links = [
            *(Link("has-a", child) for child in resource_request.children),
            *resource_request.links,
        ]
        variable = self.variables.get(resource_request.label or "", "")
        if len(links) > 1 and not variable:
            self.generated_variable_count += 1
            variable = f"_{self.generated_variable_count}"
        head = self._format_node(resource_request, variable, parent_link)
        paths = []
        for link in links:
            if isinstance(link.target, str):
                first, rest = f"({self.variables[link.target]})", list[str]()
            else:
                first, *rest = self.format_paths(link.target, link)
            paths += [head + _format_arrow(link) + first, *rest]
            head = f"({variable})"
        return paths or [head]

    def _format_node(
        self, resource_request: ResourceRequest, variable: str, parent_link: Link | None
    ) -> str:
        entries = dict(self._iter_entries(resource_request, parent_link))
        inline = ""
        if resource_request.where is not None:
            # Inside a node, the prefix of a dotted key would be parsed as the node's variable.
            if any(
                "." in comparison.key for comparison in iter_comparisons(resource_request.where)
            ):
                entries["where"] = print_filter(resource_request.where)
            else:
                inline = f"where {print_filter(resource_request.where)}"
        if resource_request.comparisons:
            entries["where"], inline = _print_comparisons(resource_request), ""
        if (resource_type := resource_request.type) is not None:
            type_name = resource_type.capitalize() if resource_type.isascii() else resource_type
            head = f"{variable}:{_format_name(type_name)}"
        elif parent_link and not variable and self._is_plain_name(resource_request.name or ""):
            head = entries.pop("name")
        else:
            head = variable
        braces = _format_value(entries) if entries else ""
        return f"({' '.join(filter(None, (head, braces, inline)))})"

    def _is_plain_name(self, name: str) -> bool:
        """Return whether `name`, printed as a bare word, would parse as a resource name."""
        is_reserved = name in self.variables or normalize_resource_type(name) in (SLOT, "license")
        return _is_word(name) and not is_reserved

    def _iter_entries(
        self, resource_request: ResourceRequest, parent_link: Link | None
    ) -> Iterator[tuple[str, Any]]:
        """Yield the keys and values of `resource_request` that differ from the defaults."""
        if resource_request.label is not None and not _is_word(resource_request.label):
            yield "label", resource_request.label
        if resource_request.name is not None:
            yield "name", resource_request.name
        if resource_request.takes_all:
            yield "count", "all"
        elif resource_request.count != (ONE_OR_MORE if resource_request.total else ONE):
            yield "count", _serialize_count(resource_request.count)
        if resource_request.total:
            yield "total", _serialize_count(resource_request.total)
        if resource_request.contiguous:
            yield "contiguous", True
        if minimums := resource_request.at_least:
            yield "at-least", [{"count": n, "where": print_filter(where)} for n, where in minimums]
        if resource_request.threads_per_core:
            yield "threads-per-core", resource_request.threads_per_core
        if resource_request.unit is not None:
            yield "unit", resource_request.unit
        if resource_request.type != SLOT:
            yield from _iter_sharing_entries(
                resource_request,
                None
                if resource_request.label in self.referenced_labels
                else _get_default_sharing(resource_request, parent_link),
            )
        if not resource_request.split:
            yield "split", False
        if resource_request.per is not None:
            yield "per", resource_request.per
        if resource_request.phase is not None:
            yield (
                "phase",
                {key: value for key, value in asdict(resource_request.phase).items() if value},
            )
        if resource_request.prefer is not None:
            yield "prefer", print_filter(resource_request.prefer)


def _print_comparisons(resource_request: ResourceRequest) -> str:
    """Return the comparisons of `resource_request`, and its filter if any, as one filter."""
    terms = [
        f"{_format_name(c.key)} {'=' if c.is_equal else '!='} {c.label}.{c.other_key}"
        for c in resource_request.comparisons
    ]
    where = resource_request.where
    return " and ".join([*terms, _format_operand(where)] if where else terms)


def _get_default_sharing(
    resource_request: ResourceRequest, parent_link: Link | None
) -> tuple[Sharing, bool | None]:
    """Return the `sharing` and `distinct` that the parser gives `resource_request` by default."""
    if parent_link and (parent_link.incoming or parent_link.kind == "uses"):
        return "shared", False
    is_leaf = not resource_request.children and all(
        link.incoming or link.kind == "uses" for link in resource_request.links
    )
    is_contained = parent_link is not None and parent_link.kind == "contains"
    return "exclusive" if is_leaf or is_contained else "shared", None


def _iter_sharing_entries(
    resource_request: ResourceRequest, default_sharing: tuple[Sharing, bool | None] | None
) -> Iterator[tuple[str, Any]]:
    """Yield the entries that override `default_sharing`, which is None if it is unknown."""
    if (resource_request.sharing, resource_request.distinct) == default_sharing:
        return
    if (resource_request.sharing, resource_request.distinct) == ("shared", None):
        yield "exclusive", False
        return
    yield "sharing", resource_request.sharing
    if resource_request.distinct not in (
        None,
        None if resource_request.sharing == "exclusive" else False,
    ):
        yield "distinct", resource_request.distinct


def _serialize_count(count: Count) -> Any:
    if not count.is_range:
        return count.min
    if count.values:
        return list(count.values)
    if "e" not in str(count):
        return str(count)
    return {key: value for key, value in asdict(count).items() if value}


def _format_arrow(link: Link) -> str:
    low, high = link.hops or (0, 0)
    hops = "" if link.hops is None else "*" if link.hops == (1, None) else f"*{low}..{high or ''}"
    return f"<-[{link.kind}{hops}]-" if link.incoming else f"-[{link.kind}{hops}]->"


def _format_operand(term: Filter) -> str:
    is_single = isinstance(term, Comparison | Not) or not term.terms
    return print_filter(term) if is_single else f"({print_filter(term)})"


def _is_word(text: str) -> bool:
    return _WORD.fullmatch(text) is not None and text.lower() not in _KEYWORDS


def _format_name(text: str) -> str:
    return text if _is_word(text) else _format_value(text)


def _format_value(value: Any) -> str:
    if isinstance(value, frozenset):
        value = sorted(value, key=lambda item: (get_value_kind(item), item))
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_format_value(item)}' for key, item in value.items())}}}"
    if isinstance(value, str):
        return '"' + _UNSAFE.sub(lambda match: _escape_character(match[0]), value) + '"'
    return encode_json(value).decode()


def _escape_character(character: str) -> str:
    return "\\" + character if character.isprintable() else f"\\u{ord(character):04x}"
