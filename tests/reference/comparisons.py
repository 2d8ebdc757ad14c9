"""Comparisons between the properties of two requests' matches, as in `a.numa = b.numa`."""

from tests.reference.formulas import make_implication, make_not, make_or


def require_comparisons(encoding):
    get_properties = encoding.graph.get_properties
    for pick in encoding.picks:
        for comparison in pick.resource_request.comparisons:
            value = get_properties(pick.path).get(comparison.key)
            conflicting_terms = ["true"] if value is None else []
            for other in encoding.picks:
                if other.resource_request.label == comparison.label and _share_scope(
                    encoding, pick, other
                ):
                    other_value = get_properties(other.path).get(comparison.other_key)
                    if other_value is None or (value == other_value) != comparison.is_equal:
                        conflicting_terms.append(other.selected)
            encoding.formula.require(
                make_implication(pick.selected, make_not(make_or(conflicting_terms)))
            )


def _share_scope(encoding, pick, other):
    """Return whether two picks are below one match of their requests' lowest common ancestor."""
    if pick.origin is other.origin:
        # The scope is the parent of the lowest request that can have several matches.
        lineage, other_lineage = (*pick.context.lineage, pick), (*other.context.lineage, other)
        depths = [
            depth
            for depth, item in enumerate(lineage)
            if item.origin.count.max != 1 or item.origin is encoding.spare_template
        ]
        depth = max(depths, default=0)
        return pick is not other and lineage[:depth] == other_lineage[:depth]
    return all(
        left is right
        for left, right in zip(
            (*pick.context.lineage, pick), (*other.context.lineage, other), strict=False
        )
        if left.origin is right.origin
    )
