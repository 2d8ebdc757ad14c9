import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmatch.jobspecs import (
    parse_filter,
    parse_path_pattern,
    parse_pattern,
    print_filter,
    print_pattern,
    read_request,
)
from graphmatch.jobspecs.filters import join_filters, negate_filter
from graphmatch.model.filters import And, Comparison, Or, matches_filter
from graphmatch.model.patterns import PatternNode

WORDS = st.sampled_from(["a", "n.x", "in", "not", "true", "self", "_1", "7", "x y", 'q"\\', "é"])
VALUES = WORDS | st.text(max_size=3) | st.integers(-9, 10**15) | st.booleans() | st.just(2.5e-7)
FILTERS = st.recursive(
    st.builds(Comparison, WORDS, st.just("has"))
    | st.builds(Comparison, WORDS, st.sampled_from(["=", "<", ">="]), VALUES)
    | st.builds(Comparison, WORDS, st.just("=~"), st.just(r"\d+\b"))
    | st.builds(Comparison, WORDS, st.just("in"), st.frozensets(VALUES, max_size=3)),
    lambda inner: (
        inner.map(negate_filter)
        | st.builds(
            join_filters, st.sampled_from([And, Or]), st.lists(inner, min_size=2, max_size=3)
        )
    ),
    max_leaves=4,
)


def make_rspec_strategy(depth):
    keys = {
        "count": st.sampled_from([2, "2-8:2", "4+", "1,4,9", "1.5GB", {"min": 10**15}]),
        "name": WORDS,
        "sharing": st.sampled_from(["shared", "exclusive", "job-exclusive"]),
        "distinct": st.booleans(),
        "split": st.booleans(),
        "per": st.just("slot"),
        "phase": st.just({"offset": 60, "length": 0.5}),
        "where": FILTERS.map(print_filter),
        "prefer": st.just("a or b"),
    }
    if depth:
        link = {
            "type": st.sampled_from(["has-a", "contains", "uses", "has-a*", "uses*2..3"]),
            "direction": st.sampled_from(["in", "out"]),
            "target": st.sampled_from(["seat", "1", "rack0", "/c/x y"])
            | make_rspec_strategy(depth - 1),
        }
        keys["contains"] = st.lists(make_rspec_strategy(depth - 1), max_size=2)
        keys["links"] = st.lists(st.fixed_dictionaries(link), max_size=2)
    return st.fixed_dictionaries({"type": st.sampled_from(["Node", "Licence"])}, optional=keys)


@given(FILTERS)
def test_filters_round_trip(condition):
    assert parse_filter(print_filter(condition)) == condition


@settings(max_examples=60)
@given(make_rspec_strategy(2))
def test_patterns_round_trip(rspec):
    job_resources = [{"type": "License", "id": "seat"}, {"type": "Node", "id": 1}]
    tree = read_request({"job-resources": job_resources, "rspec": rspec}).alternatives[0].resources
    assert parse_pattern(print_pattern(tree)) == tree
    assert parse_pattern(print_pattern(tree[::-1])) == tree[::-1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ssd OR ghz > 3 AND arch = arm", True),
        ("(ssd or ghz > 3) and arch == 'arm'", False),
        ("Name in n[01-04] && rank not in 0-2", True),
        (r'name =~ "n\d+" and !notes and arch <> arm', True),
    ],
)
def test_filters(text, expected):
    node = {"name": "n03", "rank": 3, "ssd": True, "ghz": 2.4, "arch": "x86"}
    assert matches_filter(parse_filter(text), node) is expected


def test_path_pattern_parses_to_flat_nodes_and_edges():
    pattern = parse_path_pattern(
        "(j:Job)-[h:HOLDS]->(c:Core where c.x)<-[contains*1..2]-(n) "
        "where n.rank < 2 and (j.a or c.b)"
    )
    assert pattern.nodes == (
        PatternNode("j", "job"),
        PatternNode("c", "core", where=Comparison("x", "has")),
        PatternNode(word="n", where=Comparison("rank", "<", 2)),
    )
    edges = [
        (edge.kind, edge.source, edge.target, edge.hops, edge.variable) for edge in pattern.edges
    ]
    assert edges == [("holds", 0, 1, None, "h"), ("contains", 2, 1, (1, 2), None)]
    assert pattern.where == parse_filter("j.a or c.b")


def test_endpoints_may_be_hostlists_paths_or_quoted():
    pattern = parse_path_pattern('(/c/n[0-1,3]/nic)-[uses]->(a,b)-[consumes]->("x y")')
    assert [node.word for node in pattern.nodes] == ["/c/n[0-1,3]/nic", "a,b", "x y"]


def test_link_into_slot_is_attached_to_the_member():
    member = "(:Slot)-[contains]->(n:Node)"
    assert parse_pattern(f"{member}, (:Switch)-[has-a]->(n)") == parse_pattern(
        f"{member}<-[has-a]-(:Switch)"
    )
    assert read_request("rspec: {type: Node, links: (leaf0)-[has-a]->(self)}") == read_request(
        "rspec: {type: Node, links: <-[has-a]-(leaf0)}"
    )
