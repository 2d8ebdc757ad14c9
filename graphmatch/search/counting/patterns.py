"""Enumerates the patterns that fit a node: how many of each item it can take together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MAX_ENUMERATED_ROWS = 400_000
_SAMPLED_ROWS = 60_000
_SAMPLES_PER_CAPACITY = range(32, 1_000)
_DIRECTION_COUNT = 48
_TOLERANCE = 1e-9

type Matrix = NDArray[np.float64]
type Indexes = NDArray[np.intp]
type Pattern = tuple[int, ...]


class ItemSizes(NamedTuple):
    """The usage of a pattern is `pattern @ linear + ceil(pattern @ fractions) @ rounded`."""

    linear: Matrix  # items by dimensions
    fractions: Matrix  # items by plan nodes that are counted in threads: the cores of one item
    rounded: Matrix  # those plan nodes by dimensions: the usage of one core
    is_exact: Sequence[bool]  # by item: a pattern must be listed for each of its counts


class PatternEnumerator:
    """Finds the maximal patterns for many capacities at once.

    `capacities` has one row of dimensions for each, and `maximums` one row of item counts.
    """

    def __init__(self, sizes: ItemSizes, capacities: Matrix, maximums: Matrix) -> None:
        self._sizes, self._maximums = sizes, maximums
        self._capacities = capacities + np.minimum(capacities * _TOLERANCE, 1e-3) + _TOLERANCE
        self._average_sizes = sizes.linear + sizes.fractions @ sizes.rounded
        self.is_complete = True  # False if there were too many patterns, and some were sampled

    def list_patterns(self) -> list[list[Pattern]]:
        """Return the maximal non-empty patterns of each capacity."""
        owners, rows = self._enumerate_rows() or self._sample_rows()
        is_maximal = rows.any(axis=1)
        for item, is_exact in enumerate(self._sizes.is_exact):
            if not is_exact:
                is_maximal &= self._count_additions(owners, rows, item) == 0
        patterns: list[dict[Pattern, None]] = [{} for _ in self._capacities]
        for owner, row in zip(
            owners[is_maximal].tolist(), rows[is_maximal].astype(int).tolist(), strict=True
        ):
            patterns[owner][tuple(row)] = None
        return [list(each) for each in patterns]

    def _enumerate_rows(self) -> tuple[Indexes, Matrix] | None:
        """Return each row's capacity index, and the rows. The last item takes what is left."""
        owners = np.arange(len(self._capacities))
        rows: Matrix = np.zeros_like(self._maximums)
        last_item = rows.shape[1] - 1
        for item in range(last_item):
            repeats = self._count_additions(owners, rows, item).astype(int) + 1
            row_count = repeats.sum()
            if row_count * (last_item + 1) > _MAX_ENUMERATED_ROWS * 4:
                return None
            owners, rows = np.repeat(owners, repeats), np.repeat(rows, repeats, axis=0)
            rows[:, item] = np.arange(row_count) - np.repeat(repeats.cumsum() - repeats, repeats)
        rows[:, last_item] = self._count_additions(owners, rows, last_item)
        return owners, rows

    def _sample_rows(self) -> tuple[Indexes, Matrix]:
        """Return rows that take random parts of what fits of each item, and finally all of it."""
        self.is_complete = False
        capacity_count, item_count = self._maximums.shape
        bounds = _SAMPLES_PER_CAPACITY
        sample_count = min(max(_SAMPLED_ROWS // capacity_count, bounds.start), bounds.stop)
        owners = np.repeat(np.arange(capacity_count), sample_count)
        rows = np.zeros((len(owners), item_count))
        generator = np.random.default_rng(0)
        weights = generator.dirichlet([min(1, 2 / item_count)] * item_count, len(owners))
        for factor in (1, 1, 2, 4, 16, np.inf):
            for item in range(item_count):
                shares = np.minimum(1, (weights[:, item] + _TOLERANCE) * factor)
                additions = self._count_additions(owners, rows, item)
                rows[:, item] += np.floor(additions * shares + generator.random(len(owners)))
        return owners, rows

    def _count_additions(self, owners: Indexes, rows: Matrix, item: int) -> Matrix:
        """Return how many more of `item` fit beside each of `rows`."""
        sizes, capacities = self._sizes, self._capacities[owners]
        size = self._average_sizes[item]
        remaining = (capacities - rows @ self._average_sizes)[:, size > 0]
        additions = np.floor((remaining / size[size > 0]).min(axis=1, initial=np.inf))
        additions = np.clip(additions, 0, self._maximums[owners, item] - rows[:, item])
        unchecked = np.flatnonzero(additions) if sizes.fractions.size else np.arange(0)
        while unchecked.size:
            trials = rows[unchecked]
            trials[:, item] += additions[unchecked]
            cores = np.ceil(trials @ sizes.fractions - _TOLERANCE)
            usage = trials @ sizes.linear + cores @ sizes.rounded
            unchecked = unchecked[(usage > capacities[unchecked]).any(axis=1)]
            additions[unchecked] -= 1
            unchecked = unchecked[additions[unchecked] > 0]
        result: Matrix = additions
        return result


def add_pattern_sets(first: Sequence[Pattern], second: Sequence[Pattern]) -> list[Pattern]:
    """Return the maximal sums of one pattern of `first` and one of `second`."""
    if not (first and second):
        return [*first, *second]
    pairs = np.array(first)[:, None] + np.array(second)[None]
    sums = np.unique(pairs.reshape(-1, pairs.shape[2]), axis=0)
    return [tuple(row.tolist()) for row in sums if (sums >= row).all(axis=1).sum() == 1]


def select_extreme_patterns(patterns: Sequence[Pattern]) -> list[Pattern]:
    """Return those of `patterns` that are the best for some values of the items.

    Mixing these over many nodes achieves nearly all that mixing every pattern does.
    """
    rows = np.array(patterns, float)
    generator = np.random.default_rng(0)
    directions = generator.dirichlet([0.7] * rows.shape[1], _DIRECTION_COUNT * rows.shape[1])
    values = rows / np.maximum(rows.max(axis=0), 1) @ directions.T
    return [patterns[index] for index in np.unique(values.argmax(axis=0))]
