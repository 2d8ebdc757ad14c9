"""The human-readable writers, tested without a database."""

from hypothesis import given
from hypothesis import strategies as st

from graphmatch.formats.hostlists import expand_hostlist
from graphmatch.model.jobs import Hold, Job, Task
from graphmatch.readers import read_cluster
from graphmatch.writers.pictures import picture
from graphmatch.writers.summaries import compress_paths, summarize_job
from graphmatch.writers.tables import format_table

names = st.sampled_from(["a", "n1", "n2", "n3", "n10", "n01", "n02", "x1y", "x2y"])
paths = st.lists(names, min_size=1, max_size=3).map(lambda parts: "/" + "/".join(parts))


@given(st.sets(paths, max_size=30))
def test_folded_paths_expand_to_the_same_paths(given_paths):
    lines = compress_paths(given_paths, max_lines=30)
    assert sorted(path for line in lines for path in expand_hostlist(line)) == sorted(given_paths)


@given(st.lists(st.tuples(st.text(), st.none() | st.integers(0, 10**9)), max_size=5))
def test_a_table_has_one_printable_line_for_each_row(rows):
    lines = format_table(("name", "count"), rows)
    assert len(lines) == len(rows) + 1
    assert all(line.isprintable() for line in lines)


def test_columns_are_aligned():
    assert format_table(("name", "n"), [("節点", 5), ("a", 100), (None, None)]) == [
        *("name    n", "節点    5", "a     100", "-       -")
    ]


def test_an_irregular_job_has_a_bounded_summary():
    holds = [Hold(f"/c/node{n}/core{n}", "core") for n in range(10_000)]
    lines = summarize_job(Job("a", "allocated", 0, 60, holds))
    assert lines[:2] == ["a allocated: 10,000 cores", "  from 0 to 60"]
    assert lines[14:] == ["  … and 9,988 more lines"]


def test_a_picture_distinguishes_owned_bound_and_down():
    parts = [{"type": "core", "count": 3}, {"type": "gpu"}]
    pool = {"type": "power", "name": "pdu", "size": 900, "unit": "W"}
    inventory = read_cluster({"resources": [{"type": "node", "count": 3, "contains": parts}, pool]})
    down_paths = ("/node0/core2", "/node2")
    resources = [
        r._replace(status="down") if r.path in down_paths else r for r in inventory.resources
    ]
    holds = [Hold("/node0", "node"), Hold("/node1/gpu0", "gpu"), Hold("/pdu", "power", 50, False)]
    tasks = [Task(12, 0, ("/node0",), ("/node0/core0",), ())]
    job_picture = picture(Job("a", "allocated", 0, None, holds), type(inventory)(resources), tasks)
    assert job_picture.plain.splitlines() == [
        *("node0  2■×◆  whole", "node1  ···◆  1 gpu", "node2  ××××  down", "pdu: 50 W power")
    ]
