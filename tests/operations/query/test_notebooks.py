"""CSV, hostlist and HTML output of rows and jobs, and job subgraphs."""

import csv
import io
import json
import pickle
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmatch import Hold, InputError, Job, NoMatch, Shortfall, UnknownJob
from graphmatch.formats.rows import Rows
from graphmatch.writers.html import job_rows

HTML_INJECTION = '"><img src=x onerror=alert(1)>&amp;'


class ParsedHtml(HTMLParser):
    def __init__(self, renderable):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(renderable._repr_html_())

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += f"{data}|"


def parse_csv_cells(rows):
    return list(csv.reader(io.StringIO(rows.to_csv(), newline="")))


@pytest.mark.parametrize(
    "name",
    ["=1+1", "+x", "-x", "@x", "\t=x", " =x", "＝x", "007", "1-2", "1e5", "TRUE", "mar-1", "'a"],
)
def test_csv_escapes_formulas_and_convertible_text(name):
    assert parse_csv_cells(Rows([{name: name}])) == [[f"'{name}"], [f"'{name}"]]


def test_plain_names_and_numbers_are_written_as_they_are():
    node = {"path": "/c/n1", "name": "n1", "type": "node"}
    rows = Rows([{"a": "marvin1", "b": -2.5, "c": None, "d": node, "e": ["x;=1", "y"], "f": True}])
    assert rows.to_csv().split("\r\n")[1] == '"marvin1",-2.5,"","/c/n1","x;=1, y","true"'


@given(st.text(min_size=1))
def test_a_cell_is_its_text_after_at_most_an_apostrophe(text):
    cell = parse_csv_cells(Rows([{"a": text}]))[1][0]
    assert cell.removeprefix("'") == text
    assert cell[0] not in "=+-@\t\r\n 0123456789"


def test_a_hostlist_is_of_nodes_or_of_the_column_named():
    rows = Rows([{"job": "j1", "nodes": ["n10", "n9"]}, {"job": "j2", "nodes": ["n9", None]}])
    assert (rows.hostlist(), rows.hostlist("job")) == ("n[9-10]", "j[1-2]")
    with pytest.raises(InputError, match='Did you mean "nodes"'):
        rows.hostlist("node")
    with pytest.raises(InputError, match="no column holds nodes"):
        Rows([{"gpu": {"path": "/n/gpu0", "name": "gpu0", "type": "gpu"}}]).hostlist()


def test_rows_round_trip_through_dict_and_pickle():
    rows = Rows([], ["a"], "RETURN $x AS a", {"x": 1})
    for copy in (Rows.from_dict(rows.to_dict()), pickle.loads(pickle.dumps(rows))):
        assert copy.to_dict() == rows.to_dict()


def test_names_are_escaped_in_html():
    job = Job(
        HTML_INJECTION,
        "allocated",
        0,
        9,
        [Hold(f"/{HTML_INJECTION}/{HTML_INJECTION}", HTML_INJECTION)],
        owner=HTML_INJECTION,
    )
    refusal = NoMatch(
        "busy", Shortfall(HTML_INJECTION, funnel=[(HTML_INJECTION, 4)], jobs=[HTML_INJECTION])
    )
    for renderable, expected_count in (
        (job, 5),
        (refusal, 3),
        (Rows([{HTML_INJECTION: HTML_INJECTION}]), 2),
    ):
        page = ParsedHtml(renderable)
        assert "img" not in page.tags
        assert page.text.count(HTML_INJECTION) == expected_count


def test_a_job_is_rendered_grouped_by_container(busy_site):
    text = ParsedHtml(busy_site.job("small")).text
    assert "Job small|: allocated, from 0, owner bob" in text
    assert "/site/rack0/cpu03/socket0|core|core[0-1]|2|owned|" in text


def test_large_html_output_is_truncated_with_a_notice():
    holds = [Hold(f"/c/node{n}/core{c}", "core") for n in range(2000) for c in range(4)]
    job = Job("big", "allocated", 0, None, holds)
    for renderable, count in ((job, "2,000"), (job.rows(), "8,000")):
        assert len(renderable._repr_html_()) < 30_000
        assert f"The first 50 of {count} rows." in ParsedHtml(renderable).text


def test_jobs_become_rows(busy_site):
    assert [(row["type"], row["start"], row["end"]) for row in busy_site.job("late").rows()] == [
        ("node", 0, 1800)
    ]
    assert [row["id"] for row in job_rows(busy_site.jobs("released"))] == ["done", "cancelled"]


def test_a_job_round_trips_through_json(busy_site):
    for job in busy_site.jobs():
        assert Job.from_dict(json.loads(json.dumps(job.to_dict()))) == job


def test_a_subgraph_has_the_job_its_resources_and_their_links(busy_site):
    graph = busy_site.subgraph("tiny")
    edges = {
        (
            edge.start_node["name"] or edge.start_node["id"],
            type(edge).__name__,
            edge.end_node["name"],
        )
        for edge in graph.relationships
    }
    assert edges == {
        ("tiny", "HOLDS", "core16"),
        ("socket1", "CONTAINS", "core16"),
        ("cpu03", "CONTAINS", "socket1"),
        ("rack0", "CONTAINS", "cpu03"),
        ("site", "CONTAINS", "rack0"),
        ("leaf0", "HAS_A", "cpu03"),
        ("batch", "HAS_A", "cpu03"),
        ("rack0", "USES", "pdu0"),
    }
    assert all(node.graph is None for node in graph.nodes)
    assert (
        sum(node.has_label("Core") for node in busy_site.subgraph(busy_site.job("done")).nodes)
        == 32
    )
    with pytest.raises(UnknownJob):
        busy_site.subgraph("nobody")
