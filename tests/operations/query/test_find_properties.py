"""Property tests that compare `find` with a Python reference, on an irregular cluster."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmatch.jobspecs import parse_filter
from graphmatch.model.filters import matches_filter
from graphmatch.model.resources import get_parent_path, list_ancestor_paths

EXAMPLES = settings(max_examples=int(os.environ.get("GRAPHMATCH_EXAMPLES", 25)))

VALUES = [1, 2.5, 0, "1", "ab", "é", True, False, [1, 3], ["ab", "b"], [False]]
NODE = {
    "type": "node",
    "count": 2,
    "contains": [{"type": "socket", "contains": [{"type": "core"}]}],
}
IRREGULAR_CLUSTER = {
    "resources": [
        {
            "type": "rack",
            "count": 2,
            "contains": [{"type": "chassis", "contains": [NODE, {"type": "switch"}]}, NODE],
        },
        {"type": "switch", "name": "spine"},
        {"type": "zone", "name": "east"},
        {"type": "feed", "count": 3},
        {"type": "probe"},
        *({"type": "probe", "properties": {"x": value}} for value in VALUES),
    ],
    "links": [
        "(spine)-[has-a]->(switch[0-1])",
        "(switch0)-[has-a]->(node[2-4])",
        "(switch1)-[has-a]->(chassis0)",
        "(east)-[has-a]->(rack1)",
        "(east)-[has-a]->(/rack0/node2/socket0)",
        "(rack0)-[uses]->(feed0)",
        "(node5)-[uses]->(feed1)",
        "(feed[0-1])-[uses]->(feed2)",
    ],
}


@pytest.fixture(scope="module")
def irregular_cluster(_connection):
    _connection.reset()
    _connection.load(IRREGULAR_CLUSTER)
    return _connection, _connection.inventory()


def list_walks(inventory, start, edge_types):
    """Return (end path, traversed edge types) for every walk from `start` over `edge_types`."""
    edges = [("CONTAINS", get_parent_path(r.path), r.path) for r in inventory.resources]
    walks = [(start, ())]
    for current, traversed in walks:
        steps = (
            edge
            for edge in [*edges, *inventory.edges]
            if edge[1] == current and edge[0] in edge_types
        )
        walks += [(target, (*traversed, edge_type)) for edge_type, _, target in steps]
    return walks[1:]


def find_linked_paths(inventory, source, link, hops):
    edge_types = {"contains": ["CONTAINS"], "has-a": ["CONTAINS", "HAS_A"], "uses": ["USES"]}[link]
    starts = [source, *list_ancestor_paths(source)] if link == "uses" else [source]
    allowed = {"*": range(1, 99), "*2": [2], "*1..2": [1, 2], "*3..": range(3, 99)}.get(hops)
    return {
        end
        for start in starts
        for end, traversed in list_walks(inventory, start, edge_types)
        if (
            len(traversed) in allowed
            if allowed
            else traversed.count("HAS_A") + traversed.count("USES") <= 1
        )
    }


TYPES = st.sampled_from(["rack", "switch", "zone", "node", "resource", "chassis", "core", "feed"])


@EXAMPLES
@given(
    TYPES,
    st.sampled_from(["has-a", "contains", "uses"]),
    st.sampled_from(["", "", "*", "*2", "*1..2", "*3.."]),
    TYPES,
    st.sampled_from(["", " where a.status = up", " where b.status = up", ", (a)-[{}]->(b)"]),
)
def test_a_link_finds_what_a_walk_finds(
    irregular_cluster, source_type, link, hops, target_type, suffix
):
    cluster, inventory = irregular_cluster
    sources, targets = (
        {r.path for r in inventory.resources if resource_type in (r.type, "resource")}
        for resource_type in (source_type, target_type)
    )
    # `suffix` does not change the result, only the direction of the traversal.
    rows = cluster.find(
        f"(a:{source_type})-[{link}{hops}]->(b:{target_type}){suffix.format(link + hops)}"
    )
    assert sorted((row["a"]["path"], row["b"]["path"]) for row in rows) == sorted(
        (a, b) for a in sources for b in find_linked_paths(inventory, a, link, hops) & targets
    )


LITERALS = st.sampled_from(["1", "1.0", "0", "2.5", '"1"', "ab", "true", "false", "9" * 25])
FILTERS = st.recursive(
    st.builds("x {} {}".format, st.sampled_from(["=", "!=", "<", "<=", ">", ">="]), LITERALS)
    | st.builds("x in [{}, {}]".format, LITERALS, LITERALS)
    | st.sampled_from(["x", '"no such"', 'x =~ "a.|1"', 'x !~ "."', "name > probe5"]),
    lambda inner: (
        st.builds("not ({})".format, inner)
        | st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=4,
)


@EXAMPLES
@given(FILTERS)
def test_a_filter_means_what_it_means_in_a_request(irregular_cluster, text):
    cluster, inventory = irregular_cluster
    probes = (r for r in inventory.resources if r.type == "probe")
    expected = [
        r.name
        for r in probes
        if matches_filter(parse_filter(text), {"name": r.name, **r.properties})
    ]
    assert [row["p"]["name"] for row in cluster.find(f"(p:Probe where {text})")] == expected
