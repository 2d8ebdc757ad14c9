"""Amounts by resource type: those that a plan needs at least, and those that holds consume.

An amount is a number of resources, or for a pool type a quantity in the type's first unit.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from graphmatch.model.anchors import ActiveHold, Anchor
from graphmatch.model.blueprints import Blueprint, iter_bits
from graphmatch.model.caches import BoundedCache
from graphmatch.model.catalog import Catalog
from graphmatch.model.plans import Plan, sum_minimum_amounts
from graphmatch.model.units import get_unit_ratio

type Amounts = Mapping[str, float]


def compute_minimum_consumption(plan: Plan) -> dict[str, float]:
    """Return a lower bound on what a match of `plan` keeps from other jobs, for its whole time."""
    shared_types = {n.type for n in plan.nodes if not (n.is_job_exclusive or n.is_pool)}
    amounts = sum_minimum_amounts(plan.root)
    return {name: amount for name, amount in amounts.items() if name not in shared_types}


class AmountCounter:
    """Sums the resources of one cluster by type."""

    def __init__(
        self, catalog: Catalog, list_descendants: Callable[[Anchor], Sequence[Anchor]]
    ) -> None:
        self._catalog, self._list_descendants = catalog, list_descendants
        self._part_amounts = BoundedCache[tuple[Blueprint, int], Amounts](4096)

    def sum_holds(self, holds: Iterable[tuple[Anchor, Sequence[ActiveHold]]]) -> dict[str, float]:
        """Return the debits and the owned resources, with their contents, of one job's `holds`."""
        owned: dict[Anchor, int] = {}
        debits = []
        for anchor, anchor_holds in holds:
            blueprint = anchor.blueprint
            for hold in anchor_holds:
                if hold.exclusive:
                    owned[anchor] = owned.get(anchor, 0) | blueprint.subtree_masks[hold.part]
                    if blueprint.contains_anchors:
                        inside = self._list_descendants(anchor)
                        owned |= {each: each.blueprint.all_parts for each in inside}
                elif blueprint.pools >> hold.part & 1:
                    debits.append((anchor, hold))
        amounts = self.sum_parts([(anchor.blueprint, mask) for anchor, mask in owned.items()])
        for anchor, hold in debits:
            if not owned.get(anchor, 0) >> hold.part & 1:
                part = anchor.blueprint.parts[hold.part]
                amount = self._convert_amount(hold.amount, part.type, part.unit)
                amounts[part.type] = amounts.get(part.type, 0) + amount
        return amounts

    def sum_parts(self, masks: Sequence[tuple[Blueprint, int]]) -> dict[str, float]:
        """Return the total size of the parts in `masks`."""
        amounts: dict[str, float] = {}
        for key, count in Counter(masks).items():
            for name, amount in self.get_part_amounts(*key).items():
                amounts[name] = amounts.get(name, 0) + count * amount
        return amounts

    def get_part_amounts(self, blueprint: Blueprint, mask: int) -> Amounts:
        """Return the total size of the parts of `blueprint` in `mask`."""
        key = (blueprint, mask)
        return self._part_amounts.get(key) or self._part_amounts.put(key, self._sum_mask(*key))

    def _sum_mask(self, blueprint: Blueprint, mask: int) -> Amounts:
        amounts: dict[str, float] = {}
        for index in iter_bits(mask):
            _, name, size, unit, *_ = blueprint.parts[index]
            amount = 1 if size is None else self._convert_amount(size, name, unit)
            amounts[name] = amounts.get(name, 0) + amount
        return amounts

    def _convert_amount(self, amount: float, pool_type: str, unit: str | None) -> float:
        first_unit = self._catalog.types[pool_type].units[0]
        return (
            amount if unit == first_unit else amount * float(get_unit_ratio(unit, first_unit) or 1)
        )
