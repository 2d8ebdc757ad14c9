"""The demand of one task, random placements of tasks, and upper bounds on all placements."""

from collections import Counter
from functools import cache
from math import ceil
from typing import NamedTuple


class Shape(NamedTuple):
    """The resources of one slot copy. All are on one node, except `watts` and `licenses`."""

    cores: int = 0
    memory: int = 0
    gpus: int = 0
    gpu_model: str | None = None
    watts: int = 0
    licenses: int = 0
    owns_node: bool = False

    def fits_in(self, capacity):
        return (
            self.cores <= capacity.cores
            and self.memory <= capacity.memory
            and self.gpus <= capacity.gpus
            and self.gpu_model in (None, capacity.gpu_model)
        )

    def fits_on(self, node):
        return node.is_idle if self.owns_node else self.fits_in(node.free)

    def subtract_from(self, capacity):
        cores, memory, gpus, gpu_model = capacity
        return type(capacity)(cores - self.cores, memory - self.memory, gpus - self.gpus, gpu_model)

    def build_resource_requests(self):
        gpu_filter = {"where": f"model = {self.gpu_model}"} if self.gpu_model else {}
        resource_requests = [
            {"type": "core", "count": self.cores},
            {"type": "memory", "count": self.memory, "unit": "GiB"},
            {"type": "gpu", "count": self.gpus, **gpu_filter},
            {"type": "power", "count": self.watts, "unit": "W"},
            {"type": "license", "count": self.licenses, "name": "solver"},
        ]
        return [item for item in resource_requests if item["count"]]


def generate_shapes(rng, shape_count, gpu_probability=0.25):
    """Return `shape_count` different shapes of cores, memory and perhaps one GPU."""
    shapes = {}
    while len(shapes) < shape_count:
        cores, memory = rng.choice([1, 1, 2, 2, 3, 4, 6]), rng.choice([2, 4, 8, 12, 16, 24, 32])
        shapes[Shape(cores, memory, int(rng.random() < gpu_probability))] = None
    return list(shapes)


def fill_randomly(rng, capacity, shapes):
    """Return a random list of `shapes` that fits `capacity`, to which none can be added."""
    filling = []
    while shapes := [shape for shape in shapes if shape.fits_in(capacity)]:
        filling.append(rng.choice(shapes))
        capacity = filling[-1].subtract_from(capacity)
    return filling


def fill_all_randomly(rng, capacities, shapes):
    """Return the number of each shape after filling each of `capacities`."""
    return Counter(shape for free in capacities for shape in fill_randomly(rng, free, shapes))


def make_value_maximizer(values_by_shape):
    """Return a function that gives the largest total value of shapes that fit one capacity."""

    @cache
    def maximize_value(capacity):
        return max(
            (
                value + maximize_value(shape.subtract_from(capacity))
                for shape, value in values_by_shape.items()
                if shape.fits_in(capacity)
            ),
            default=0,
        )

    return maximize_value


def list_valuations(shapes):
    """Return several ways to give each shape a value: one, or its amount of one resource."""
    valuations = [
        {shape: getattr(shape, field) for shape in shapes}
        for field in ("cores", "memory", "gpus", "watts", "licenses")
    ]
    return [dict.fromkeys(shapes, 1), *(values for values in valuations if any(values.values()))]


def exceed_tightest_bound(counts, compute_bound):
    """Return `counts` scaled just enough that no placement exists.

    `compute_bound(values_by_shape)` returns an upper bound on the total value of any placement.
    """
    factor = min(
        (compute_bound(values) + 1) / sum(values[shape] * count for shape, count in counts.items())
        for values in list_valuations(list(counts))
    )
    return {shape: ceil(count * factor - 1e-9) for shape, count in counts.items()}


def exceed_packing_bound(counts, capacities):
    """Return `counts` scaled beyond the sum of each capacity's most valuable filling."""
    return exceed_tightest_bound(
        counts, lambda values: sum(map(make_value_maximizer(values), capacities))
    )
