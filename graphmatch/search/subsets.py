"""Enumerates the sets of leaves that a match may take, one for each symmetry class."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from graphmatch.model.blueprints import iter_bits


def iter_other_subsets(
    symmetry_keys: Mapping[int, Hashable], sizes: Iterable[int], preferred: int
) -> Iterator[int]:
    """Yield a mask for each combination of symmetry classes in `sizes`, except that of `preferred`.

    `symmetry_keys` maps each part that may be taken to its class.
    """
    classes: dict[Hashable, int] = {}
    for part, symmetry_key in symmetry_keys.items():
        classes[symmetry_key] = classes.get(symmetry_key, 0) | 1 << part
    groups = list(classes.values())
    preferred_counts = [(preferred & group).bit_count() for group in groups]
    for size in sizes:
        for subset in _iter_combinations(groups, size):
            if [(subset & group).bit_count() for group in groups] != preferred_counts:
                yield subset


def _iter_combinations(groups: Sequence[int], size: int) -> Iterator[int]:
    """Yield each way to take `size` bits from the masks in `groups`, lowest bits first."""
    if not size:
        yield 0
    elif sum(group.bit_count() for group in groups) >= size:
        for group_index, group in enumerate(groups):
            lowest_bits = [1 << part for part in iter_bits(group)][:size]
            for bit_count in range(len(lowest_bits), 0, -1):
                for other_bits in _iter_combinations(groups[group_index + 1 :], size - bit_count):
                    yield sum(lowest_bits[:bit_count]) | other_bits
