"""Request builders, job accessors and assertions for the job tests."""

from contextlib import contextmanager

import pytest

from graphmatch import NoMatch


def request_nodes(count, duration=None, **fields):
    """Return a request for `count` exclusive nodes with one task each."""
    return {
        "tasks": count,
        "rspec": "Node",
        **({"duration": duration} if duration else {}),
        **fields,
    }


def request_licenses(count, **fields):
    return {"type": "License", "name": "matlab", "count": count, **fields}


def get_basename(path):
    return path.rpartition("/")[2]


def get_held_names(job):
    return sorted({get_basename(hold.path) for hold in job.holds})


def get_nodes_by_rank(cluster, job):
    """Return the name of the first node of each task of `job`, by rank."""
    return {task.rank: get_basename(task.nodes[0]) for task in cluster.tasks(job.id)}


def get_hold_intervals(job, resource_name):
    return [hold.during for hold in job.holds if get_basename(hold.path) == resource_name]


def fetch_past_holds(cluster, job):
    query = (
        "MATCH (:Job {id: $id})-[h:HELD]->(r) WHERE h.start < h.end "
        "RETURN r.name AS name, h.amount AS amount, h.start AS start, h.end AS end"
    )
    return sorted(tuple(row.values()) for row in cluster.query(query, {"id": job.id}))


def take_snapshot(cluster):
    return cluster.jobs(), cluster.events()


@contextmanager
def assert_fails(cluster, expected, match=None):
    """Assert that the block raises `expected` and changes no job or event.

    `expected` is an exception type, or the `reason` of a NoMatch.
    """
    before = take_snapshot(cluster)
    with pytest.raises(NoMatch if isinstance(expected, str) else expected, match=match) as raised:
        yield raised
    if isinstance(expected, str):
        assert raised.value.reason == expected
    assert take_snapshot(cluster) == before
