"""Comparisons between wants: the same value, or different values, of a property."""

import random
from itertools import combinations

import pytest

from graphmatch import InputError
from graphmatch.jobspecs import parse_pattern, print_pattern
from tests.search.helpers import get_held_amounts, get_verdict, load_resources, match_dry_run

NUMA_NODE = """
- type: node
  contains:
    - {type: gpu, properties: {numa: 0}}
    - {type: gpu, count: 2, properties: {numa: 1}}
    - {type: gpu}
    - {type: nic, properties: {numa: 1, local: 0}}
    - {type: memory, size: 8, properties: {numa: 0}}
    - {type: memory, size: 16, properties: {numa: 1}}
"""


def list_names(cluster, request):
    return sorted(get_held_amounts(match_dry_run(cluster, request)))


def build_racked_nodes(rack_sizes):
    return [
        {"type": "node", "count": size, "properties": {"row": row}, "contains": [{"type": "core"}]}
        for row, size in enumerate(rack_sizes)
    ]


def test_comparisons_inside_one_node(cluster):
    load_resources(cluster, NUMA_NODE)
    gpu, nic = {"type": "gpu", "id": "g"}, {"type": "nic"}
    link = "(self)-[has-a]->(g:Gpu) where self.rank = g.numa"
    expected_names = [
        ("(a:Gpu),(b:Gpu) where a.numa = b.numa", ["gpu1", "gpu2"]),
        ("(a:Gpu),(b:Gpu) where a.numa != b.numa", ["gpu0", "gpu1"]),
        ("(a:Gpu where numa <> b.numa),(b:Gpu {count: 2})", ["gpu0", "gpu1", "gpu2"]),
        ("(a:Gpu),(b:Nic {numa: a.numa})", ["gpu1", "nic0"]),
        ("(a:Gpu),(b:Nic) where b.local = a.numa", ["gpu0", "nic0"]),
        ("(a:Gpu {count: 2}) where a.numa = a.numa", ["gpu1", "gpu2"]),
        ("(a:Gpu),(m:Memory {count: 9}) where m.numa = a.numa", ["gpu1", "memory1"]),
        ("(m:Memory {count: 9}),(a:Gpu) where m.numa != a.numa", ["gpu0", "memory1"]),
        ({"rspec": [gpu, nic | {"where": "numa = g.numa and local = 0"}]}, ["gpu1", "nic0"]),
        ({"rspec": [gpu, nic | {"where": {"numa": "g.numa"}}]}, ["gpu1", "nic0"]),
        ({"rspec": [gpu, nic | {"id": "n", "where": "g.numa != n.numa"}]}, ["gpu0", "nic0"]),
        ({"rspec": {"type": "node", "links": [link]}}, ["gpu0"]),
    ]
    assert [(request, list_names(cluster, request)) for request, _ in expected_names] == (
        expected_names
    )
    impossible_requests = [
        "(a:Gpu {count: 3}) where a.numa != a.numa",  # a missing property fails both operators
        "(a:Gpu {count: 2}),(b:Gpu) where a.numa = b.numa",
        "(a:Gpu),(m:Memory {count: 17}) where m.numa = a.numa",
        '(a:Gpu),(b:Gpu) where a.numa = "b.numa"',
    ]
    assert {get_verdict(cluster, request) for request in impossible_requests} == {"impossible"}


def test_each_copy_of_a_slot_has_its_own_value(cluster):
    parts = [
        {"type": name, "properties": {"numa": numa}}
        for name, numas in [("gpu", [0, 1, 2]), ("nic", [2, 1, 0])]
        for numa in numas
    ]
    cluster.load({"resources": [{"type": "node", "count": 2, "contains": parts}]})
    rspec = [{"type": "gpu", "id": "g"}, {"type": "nic", "where": "numa = g.numa"}]
    overrides = [{"task": 2, "rspec": {"type": "gpu"}}]
    for request in ({"tasks": 6}, {"tasks": 4, "rspec-overrides": overrides}):
        slots = match_dry_run(cluster, request | {"rspec": rspec}).slots
        pairs = [slot.resources for slot in slots if len(slot.resources) == 2]
        assert len(pairs) >= 3
        assert all(int(gpu[-1]) + int(nic[-1]) == 2 for gpu, nic in pairs)


def test_one_value_among_many_is_found_or_refuted_in_linear_steps(cluster, pop_step_count):
    cluster.load({"resources": build_racked_nodes([3] * 100 + [4])})
    for operator, count, verdict in [
        ("=", 4, "granted"),
        ("=", 5, "impossible"),
        ("!=", 101, "granted"),
        ("!=", 102, "impossible"),
    ]:
        node = {"type": "node", "id": "n", "where": f"row {operator} n.row"}
        for request in ({"tasks": count, "rspec": node}, {"rspec": node | {"count": count}}):
            assert get_verdict(cluster, request) == verdict
            assert pop_step_count() < 20 * 304


def test_compared_wants_that_compete_for_nodes_are_counted(cluster, pop_step_count):
    # Only row 0 has 30 nodes, and 10 of its 40 must be left for the zones that no other row has.
    nodes = [
        {"type": "node", "properties": {"row": row, "zone": zone}}
        for row, zones in enumerate([[*range(10), *[10] * 30], range(10, 30)])
        for zone in zones
    ]
    cluster.load({"resources": nodes})
    same = {"type": "node", "id": "same", "where": "row = same.row"}
    apart = {"type": "node", "id": "apart", "count": 30, "where": "zone != apart.zone"}
    for count, verdict in [(30, "granted"), (31, "impossible")]:
        assert get_verdict(cluster, {"rspec": [same | {"count": count}, apart]}) == verdict
        assert pop_step_count() < 50_000


def test_a_replacement_keeps_the_comparison(cluster):
    cluster.load({"resources": build_racked_nodes([1, 4, 4])})
    request = {"tasks": 2, "rspec": {"type": "node", "id": "n", "where": "row = n.row"}}
    job = cluster.allocate(request, now=0)
    assert sorted(get_held_amounts(job)) == ["node1", "node2"]
    assert sorted(get_held_amounts(cluster.replace(job.id, "node1", now=0))) == ["node2", "node3"]
    assert cluster.check() == []


def test_random_comparisons_agree_with_enumeration(cluster):
    rng = random.Random(15)
    layouts = [[rng.choice([0, 1, 2, None]) for _ in range(rng.randint(2, 5))] for _ in range(12)]
    nodes = [
        {
            "type": "node",
            "contains": [
                {"type": "gpu", "properties": {} if numa is None else {"numa": numa}}
                for numa in layout
            ],
        }
        for layout in layouts
    ]
    cluster.load({"resources": nodes})

    def fits(layout, first_count, second_count, is_equal):
        indexes = {index for index, numa in enumerate(layout) if numa is not None}
        return any(
            all((layout[a] == layout[b]) == is_equal for a in first for b in second)
            for first in combinations(indexes, first_count)
            for second in combinations(indexes - set(first), second_count)
        )

    for first_count, second_count in [(1, 1), (2, 1), (1, 3), (2, 2)]:
        for operator in ("=", "!="):
            count = sum(fits(each, first_count, second_count, operator == "=") for each in layouts)
            for node_count in {max(count, 1), count + 1}:
                request = (
                    f"(n:Node {{count: {node_count}}})-[has-a]->(a:Gpu {{count: {first_count}}}),"
                    f"(n)-[has-a]->(b:Gpu {{count: {second_count}}}) where a.numa {operator} b.numa"
                )
                expected = "granted" if node_count <= count else "impossible"
                assert get_verdict(cluster, request) == expected, request


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ("(a:Gpu),(b:Gpu) where a.numa < b.numa", "with = or !="),
        ("(a:Gpu),(b:Gpu) where a.numa in [b.local]", "cannot compare with b.local"),
        ("(a:Gpu),(b:Gpu) where a.numa = b.numa or a.numa = 0", "with = or !="),
        ("(a:Gpu),(gpu1:Gpu) where a.numa = gpu2.numa", 'Did you mean "gpu1"'),
        ("(s:Slot)-[has-a]->(a:Gpu) where a.numa = s.numa", "is a slot"),
        ("(a:Memory),(b:Memory) where a.numa = b.numa", "not a pool"),
        ("(a:Gpu) where a.numa = a.local", "only in one property"),
        ({"rspec": {"type": "gpu", "id": "g", "prefer": "local = g.numa"}}, "with = or !="),
        ({"rspec": {"type": "gpu", "id": "g"}, "where": "local = g.numa"}, "with = or !="),
    ],
)
def test_a_reference_is_never_read_as_text(small, request_, message):
    with pytest.raises(InputError, match=message) as raised:
        small.allocate(request_, dry_run=True)
    assert raised.value.position


def test_a_query_refuses_a_reference(small):
    for key in ("numa", "local"):
        with pytest.raises(InputError, match="Only a request compares wants"):
            small.find(f"(a:Gpu),(b:Gpu) where a.{key} = b.numa")


def test_a_dotted_word_without_a_label_is_text_and_comparisons_print():
    (node,) = parse_pattern("(n:Node where os = rhel.nine and rack != n.rack)")
    assert (node.where.value, len(node.comparisons)) == ("rhel.nine", 1)
    assert parse_pattern(print_pattern([node])) == (node,)
