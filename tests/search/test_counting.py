"""Requests that only counting over classes of nodes decides at a real cluster's size."""

import itertools
import math
import random

import numpy as np
import pytest

from graphmatch.search import solver
from graphmatch.search.counting.patterns import ItemSizes, PatternEnumerator
from tests.search.helpers import build_nodes_yaml, get_verdict, load_resources, match_dry_run


@pytest.fixture(autouse=True)
def forbid_backtracking(monkeypatch):
    """Fail a test whose request is left to the search over single nodes."""
    monkeypatch.setattr(solver, "_sort_hardest_first", lambda _: pytest.fail("it backtracks"))


@pytest.mark.parametrize(("task_count", "expected"), [(80, "granted"), (81, "impossible")])
def test_a_power_bound_takes_the_emptiest_nodes(cluster, task_count, expected):
    node = "{type: node, count: 100, properties: {watts: 500}, contains: [{type: core, count: 16}]}"
    load_resources(cluster, f"[{node}]")
    cluster.adopt("others", [f"/node{n}/core{k}" for n in range(50) for k in range(1 + n % 15)])
    request = {"tasks": task_count, "rspec": "core", "power": "2.5 kW"}
    assert get_verdict(cluster, request) == expected


@pytest.mark.parametrize(("switch_count", "expected"), [(12, "granted"), (13, "impossible")])
def test_each_pdu_feeds_one_of_its_two_switches(cluster, switch_count, expected):
    load_resources(
        cluster,
        """
        - {type: rack, count: 12, contains: [{type: node, count: 32, names: "n[0-383]"}]}
        - {type: switch, names: "leaf[0-23]"}
        - {type: power, names: "pdu[0-11]", size: 12000}
        """,
        *(f"(leaf{s})-[has-a]->(n[{16 * s}-{16 * s + 15}])" for s in range(24)),
        *(f"(rack{r})-[uses]->(pdu{r})" for r in range(12)),
    )
    assert get_verdict(cluster, f"switch={switch_count}{{-x}}/slot=8/node/power=1400") == expected


@pytest.mark.parametrize(("extra_count", "expected"), [(0, "granted"), (1, "impossible")])
def test_groups_that_fit_only_when_mixed_on_every_node(cluster, extra_count, expected):
    load_resources(
        cluster, build_nodes_yaml(60, "{type: core, count: 12}, {type: memory, size: 100}")
    )
    shape = f"[slot=60/[core=6;memory=10];slot={120 + extra_count}/[core=2;memory=45]]"
    assert get_verdict(cluster, shape) == expected


def test_many_groups_on_large_nodes_are_placed_from_sampled_patterns(cluster):
    load_resources(
        cluster, build_nodes_yaml(12, "{type: core, count: 128}, {type: memory, size: 512}")
    )
    sizes = [(7, 2), (6, 3), (5, 1), (4, 2), (1, 14), (1, 11), (2, 19), (1, 9)]
    slots = ";".join(f"slot=52/[core={cores};memory={memory + 6}]" for cores, memory in sizes)
    assert len(match_dry_run(cluster, f"[{slots}]").slots) == 52 * len(sizes)


@pytest.mark.parametrize("seed", range(30))
def test_patterns_are_exactly_the_maximal_ones(seed):
    rng = random.Random(seed)
    item_count, threads = rng.randint(1, 3), rng.choice([1, 2, 4])
    linear = [[rng.randint(0, 3), rng.randint(0, 9)] for _ in range(item_count)]
    fractions = [[rng.choice([0, 1, 3]) / threads] for _ in range(item_count)]
    sizes = ItemSizes(
        np.array(linear, float), np.array(fractions), np.array([[1.0, 2]]), [False] * item_count
    )
    capacity = [rng.randint(0, 12), rng.randint(0, 40)]
    maximums = [rng.randint(0, 8) for _ in range(item_count)]

    def fits(counts):
        cores = math.ceil(np.dot(counts, fractions)[0])
        return all(np.dot(counts, linear) + cores * np.array([1, 2]) <= capacity)

    fitting = list(filter(fits, itertools.product(*(range(n + 1) for n in maximums))))
    expected = {
        counts
        for counts in fitting
        if any(counts) and sum(all(np.greater_equal(other, counts)) for other in fitting) == 1
    }
    enumerator = PatternEnumerator(sizes, np.array([capacity], float), np.array([maximums], float))
    assert set(enumerator.list_patterns()[0]) == expected
