"""Policies rank the feasible placements. They never affect whether a request is feasible."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphmatch.model.anchors import DEFAULT_WEIGHT
from graphmatch.search.plugins import load_plugin
from graphmatch.search.topology import Levels


class Offer(NamedTuple):
    """A node with capacity for `room` of the matches to be placed."""

    path: str
    room: int
    free_cores: int
    groups: Sequence[str]  # its switches, or else its container
    weight: float = DEFAULT_WEIGHT
    levels: Levels = ()  # `groups`, then the groups of those, and so on


@dataclass(frozen=True)
class Policy:
    """The order in which nodes are tried: the packing order if `packed`, or else by position.

    `share`, if given, receives all offers in that order and the requested count. It returns a count
    for each node path, and the search tries that assignment first.

    With `smallest_group_first`, the switches or containers that a request names are tried from the
    lowest up, and at each height from the one with the least capacity.
    """

    packed: bool = False
    share: Callable[[Sequence[Offer], int], Mapping[str, int]] | None = None
    smallest_group_first: bool = False


def _compute_spread_shares(offers: Sequence[Offer], remaining_count: int) -> Mapping[str, int]:
    """Divide `remaining_count` as evenly as possible, by weight and then by most free cores."""
    open_offers = sorted(offers, key=lambda offer: (offer.weight, -offer.free_cores))
    shares: dict[str, int] = {}
    while remaining_count > 0 and open_offers:
        even_share = max(1, remaining_count // len(open_offers))
        for offer in open_offers[:remaining_count]:
            increment = min(even_share, offer.room - shares.get(offer.path, 0))
            shares[offer.path] = shares.get(offer.path, 0) + increment
            remaining_count -= increment
        open_offers = [offer for offer in open_offers if shares.get(offer.path, 0) < offer.room]
    return shares


def _compute_near_shares(offers: Sequence[Offer], remaining_count: int) -> Mapping[str, int]:
    """Fill the lowest and then smallest group that has capacity for `remaining_count`.

    Inside that group, the largest subgroups are filled until one has capacity for the rest.
    """
    # Offers with the same groups form a class, so the work below does not grow with the nodes.
    classes: dict[Levels, list[int]] = {}
    for index, offer in enumerate(offers):
        classes.setdefault(offer.levels, []).append(index)
    class_capacities = {
        key: sum([offers[i].room for i in indexes]) for key, indexes in classes.items()
    }
    class_groups = {key: [*{group: None for level in key for group in level}] for key in classes}
    members: dict[str, list[Levels]] = {}
    capacities: Counter[str] = Counter()  # of the groups that may still be chosen
    for key, groups in class_groups.items():
        for group in groups:
            members.setdefault(group, []).append(key)
            capacities[group] += class_capacities[key]
    heights = compute_heights(classes)

    def remove_classes(keys: Iterable[Levels]) -> list[int]:
        """Remove the classes `keys` from all groups, and return the indexes of their offers."""
        indexes = []
        for key in [key for key in keys if key in classes]:
            indexes += classes.pop(key)
            for group in class_groups[key]:
                if group in capacities:
                    capacities[group] -= class_capacities[key]
                    if capacities[group] <= 0:
                        del capacities[group]
        return sorted(indexes)

    shares: dict[str, int] = {}
    while remaining_count > 0 and classes:
        sufficient_groups = [
            group for group, capacity in capacities.items() if capacity >= remaining_count
        ]
        if sufficient_groups:
            chosen = min(sufficient_groups, key=lambda group: (heights[group], capacities[group]))
            remove_classes(classes.keys() - members[chosen])
            for group in [group for group in capacities if heights[group] >= heights[chosen]]:
                del capacities[group]
            continue
        largest = max(capacities, key=capacities.__getitem__, default=None)
        for index in remove_classes(classes if largest is None else members[largest]):
            if remaining_count > 0:
                shares[offers[index].path] = min(offers[index].room, remaining_count)
                remaining_count -= offers[index].room
    return shares


def compute_heights(all_levels: Iterable[Levels]) -> dict[str, int]:
    """Return the highest index at which each group occurs in `all_levels`: 0 for a leaf switch."""
    heights: dict[str, int] = {}
    for levels in all_levels:
        for height, groups in enumerate(levels):
            for group in groups:
                heights[group] = max(height, heights.get(group, 0))
    return heights


DEFAULT_POLICY = "pack"
POLICIES = {
    "pack": Policy(packed=True),
    "first": Policy(),
    "spread": Policy(share=_compute_spread_shares),
    "near": Policy(packed=True, share=_compute_near_shares, smallest_group_first=True),
}


def get_policy(name: str | None) -> Policy:
    """Return the policy `name`, or the default if `name` is None. Raise `InputError` if unknown."""
    return load_plugin("policy", "graphmatch.policies", name or DEFAULT_POLICY, POLICIES)
