"""Validates filters against the cluster's schema, so that a typo raises an error."""

from collections.abc import Mapping

from graphmatch.model.catalog import Catalog
from graphmatch.model.errors import InputError, Position, format_suggestion
from graphmatch.model.filters import Filter, get_value_kind, iter_comparisons, reject_references
from graphmatch.model.routes import LATENCY, Route

_BUILT_IN_VALUE_KINDS = dict.fromkeys(("name", "path", "type", "unit"), "string")
_BUILT_IN_VALUE_KINDS |= dict.fromkeys(("rank", "size"), "number")


def check_route_filters(route: Route, catalog: Catalog) -> None:
    for leg in route.legs:
        check_filter(leg.where, catalog, route.position, {LATENCY: "number"})
    for stage in route.stages:
        check_filter(stage.where, catalog, route.position)


def check_filter(
    condition: Filter | None,
    catalog: Catalog,
    position: Position | None,
    other_kinds: Mapping[str, str] = frozendict(),
) -> None:
    """Raise `InputError` if `condition` has an undeclared key or an operand of the wrong kind.

    Any key is accepted if `catalog` declares no properties. `other_kinds` need no declaration.
    """
    reject_references(condition)
    declared_kinds = {rule.name: rule.type.replace("integer", "number") for rule in catalog.schema}
    value_kinds = {**declared_kinds, **_BUILT_IN_VALUE_KINDS, **other_kinds}
    for comparison in iter_comparisons(condition):
        key, operand = comparison.key, comparison.value
        if key not in value_kinds:
            if declared_kinds:
                hint = format_suggestion(key, value_kinds)
                raise InputError(f'the cluster declares no property "{key}".{hint}', position)
        elif comparison.operator != "has":
            for value in operand if isinstance(operand, frozenset) else [operand]:
                if get_value_kind(value) != value_kinds[key]:
                    message = (
                        f"{key} is a {value_kinds[key]}, and cannot be compared with {value!r}."
                    )
                    raise InputError(message, position)
