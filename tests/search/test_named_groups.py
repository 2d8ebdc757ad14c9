"""A request inside a named group looks only at the group's nodes."""

import pytest

import graphmatch
from graphmatch.search.solver import Solver

NODES = [
    {"type": "node", "names": "a[01-40]", "contains": [{"type": "core", "count": 2}]},
    {"type": "node", "names": "b[01-40]", "contains": [{"type": "core", "count": 2}]},
]
PARTITIONS = {"type": "partition", "names": ["left", "right"]}


@pytest.mark.parametrize(
    "partitions",
    [PARTITIONS, {"type": "group", "name": "partitions", "contains": [PARTITIONS]}],
    ids=["anchors", "parts"],
)
def test_idle_nodes_of_another_partition_cause_no_search(cluster, monkeypatch, partitions):
    links = ["(left)-[has-a]->(a[01-40])", "(right)-[has-a]->(b[01-40])"]
    cluster.load({"resources": [*NODES, partitions], "links": links})
    orders = [cluster.order(f"-p right -N1 -c2 -t {minutes}") for minutes in range(1, 41)]
    jobs = [decision.job for decision in cluster.schedule(orders, now=0)]
    assert [job.slots[0].resources[0] for job in jobs] == [f"/b{n:02}/core0" for n in range(1, 41)]
    starts, solve = [], Solver.solve

    def record_start(solver, view, *arguments, **options):
        starts.extend([] if view.idle else [view.windows[0][0]])
        return solve(solver, view, *arguments, **options)

    monkeypatch.setattr(Solver, "solve", record_start)
    job = cluster.reserve("-p right -N30 -c2 -t 1", now=0)
    assert (job.start, set(starts) - {0}) == (1800, {1800})
    with pytest.raises(graphmatch.NoMatch, match="busy"):
        cluster.allocate("-p right -N1 -c2 -t 1", now=0)
