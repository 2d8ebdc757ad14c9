"""Lists, pictures, formats and queries."""

import csv
import io
import json

import pytest

from graphmatch.model import pagination
from graphmatch.writers.formats import FORMATS

MARKUP_AND_ESCAPES = "[bold red]x\x1b]0;owned\x07\x9b2J:smile:"


def get_column(text, index=0):
    return [line.split()[index] for line in text.splitlines()[1:]]


def test_jobs_are_filtered(small, run_cli):
    for job_id, owner in zip("abc", ("ann", "bob", "ann"), strict=True):
        small.allocate("core", job_id=job_id, owner=owner)
    small.release("a")
    assert get_column(run_cli("jobs").stdout) == ["b", "c"]
    assert get_column(run_cli("jobs --all --owner ann").stdout) == ["a", "c"]
    assert get_column(run_cli("jobs --state Released").stdout) == ["a"]
    assert run_cli("jobs --after b --json").json == [small.job("c").to_dict()]
    assert run_cli("jobs --state reserved --json").json == []
    assert "nobody" in run_cli("jobs --after nobody", status=2).stderr
    assert '"allocated"' in run_cli("jobs --state alocated", status=2).stderr


def test_a_table_is_truncated_and_json_is_not(small, run_cli, monkeypatch):
    monkeypatch.setattr(pagination, "PAGE_SIZE", 70)
    job_ids = [job.id for job in small.allocate_many(["memory=1"] * 210)]
    result = run_cli("jobs")
    assert get_column(result.stdout) == job_ids[:200]
    assert f"--after {job_ids[199]}" in result.stderr
    assert get_column(run_cli("jobs --limit 0").stdout) == job_ids
    assert [job["id"] for job in run_cli("jobs --json").json] == job_ids
    assert [job["id"] for job in run_cli("jobs --json --limit 71").json] == job_ids[:71]
    assert [event["id"] for event in run_cli("events --json").json] == list(range(1, 212))


def test_events(small, run_cli):
    small.release(small.allocate("core", now=0))
    assert get_column(run_cli("events --after 1").stdout, 2) == ["allocated", "released"]
    lines = run_cli("events --follow --limit 3 --json").stdout.splitlines()
    assert list(map(json.loads, lines)) == [event.to_dict() for event in small.events()]


def test_a_picture_marks_each_tasks_cores(small, run_cli):
    small.allocate("slot=3/[core=4;memory=8]", job_id="a")
    assert "node0  00001111◇ 2222····◇  12 cores, 24 GB memory\n" in run_cli("show a").stdout


def test_a_picture_has_every_rack_and_pool(small, run_cli):
    small.adopt("a", ["rack0", "rack1", "matlab", "pdu0"])
    output = run_cli("show a").stdout
    assert output.count("  whole\n") == 8
    assert {"matlab: 10 licenses", "pdu0: 20,000 W power"} <= set(output.splitlines())


def test_a_large_job_takes_a_few_lines(cluster, run_cli):
    nodes = {"type": "node", "count": 600, "contains": [{"type": "core", "count": 2}]}
    cluster.load({"resources": [{"type": "cluster", "name": "c", "contains": [nodes]}]})
    assert "  /c/node[0-599]/core[0-1]\n" in run_cli("allocate -n1200 --id a").stdout
    lines = run_cli("show a").stdout.splitlines()
    assert "node31  23  2 cores" in lines
    assert "… and more nodes" in lines
    assert len(lines) < 45


def test_every_format(small, run_cli):
    job = small.allocate("slot=2/[core=2;gpu]", job_id="a")
    for name, writer in FORMATS.items():
        assert run_cli("show a --format", name).stdout == writer(
            job, small.inventory(), small.tasks(job)
        )
    assert run_cli("show a --format hostlist --json").json["text"] == "node0\n"
    assert '"hostfile"' in run_cli("show a --format hostfil", status=2).stderr
    assert "name a job" in run_cli("show --format r", status=2).stderr


def test_the_whole_cluster(small, run_cli):
    assert ["memory", "16", "1024", "GB"] in map(str.split, run_cli("show").stdout.splitlines())
    report = run_cli("load - --json", stdin=run_cli("show --format jgf").stdout).json
    assert report["added"] == report["removed"] == report["changed"] == []


def test_find(small, run_cli):
    pattern = "(switch1)-[has-a]->(n:Node)"
    assert run_cli("find --json", pattern).json == small.find(pattern)
    assert run_cli("find --format hostlist", pattern).stdout == "node[4-7]\n"
    assert run_cli("find - --column n", stdin=pattern).stdout == "node[4-7]\n"
    truncated = run_cli("find --limit 3", pattern)
    assert len(truncated.stdout.splitlines()) == 4
    assert "first 3 rows" in truncated.stderr
    statement = run_cli("find --format cypher --json", pattern).json
    assert len(small.query(statement["cypher"], statement["parameters"])) == 4
    assert "^" in run_cli("find '(n:Node)-[has_aa]->(:Core)'", status=2).stderr


def test_find_at_another_time(small, run_cli):
    small.reserve({"rspec": "Node", "duration": 60}, start=1000, now=0)
    pattern = "(j:Job)-[holds]->(n:Node)"
    assert run_cli("find --now 0 --json", pattern).json == []
    assert len(run_cli("find --now 0 --at +1030 --json", pattern).json) == 1


def test_cypher_as_text_a_file_or_standard_input(small, run_cli, tmp_path):
    cypher = (
        "MATCH (n:Node) WHERE n.rank < $maximum RETURN n.name AS name, $tag AS tag ORDER BY name"
    )
    (tmp_path / "q.cypher").write_text(f"\ufeff// Two nodes.\r\n{cypher}\r\n")
    for source in (cypher, tmp_path / "q.cypher", "-"):
        rows = run_cli("query --json", source, "maximum=2", "tag=a=b", stdin=cypher).json
        assert rows == [{"name": "node0", "tag": "a=b"}, {"name": "node1", "tag": "a=b"}]
    text = run_cli("query --format csv", cypher, "maximum=1", "tag==1+1").stdout
    assert list(csv.reader(io.StringIO(text))) == [["name", "tag"], ["node0", "'=1+1"]]
    assert "cannot read it" in run_cli("query missing.cypher", status=2).stderr
    assert "read" in run_cli("query 'MATCH (n:Core) DETACH DELETE n'", status=2).stderr
    assert "^" in run_cli("query 'RETURN ('", status=2).stderr
    assert small.check() == []


def test_the_cookbook(small, run_cli):
    names = [named_query["name"] for named_query in run_cli("query --json").json]
    assert get_column(run_cli("query").stdout) == names
    assert run_cli("query inventory --json").json == small.query("inventory")
    small.allocate("node", job_id="007")
    expected_rows = small.query("job-nodes", {"job": "007"})
    assert (
        run_cli("query job-nodes 007 --json").json == run_cli("query job-nodes job=007 --json").json
    )
    assert run_cli("query job-nodes 007 --json").json == expected_rows != []
    assert "needs the parameter" in run_cli("query job-nodes", status=2).stderr
    assert "MATCH" in run_cli("query inventory --format cypher").stdout
    assert 'Did you mean "inventory"?' in run_cli("query inventroy", status=2).stderr
    assert "has no parameter" in run_cli("query inventory a=1", status=2).stderr


@pytest.mark.parametrize("colour", ["", "1"])
def test_markup_and_escapes_in_names_are_not_interpreted(cluster, run_cli, monkeypatch, colour):
    monkeypatch.setenv("TTY_COMPATIBLE", colour)
    node = {"type": "node", "name": ":smile:", "properties": {"note": MARKUP_AND_ESCAPES}}
    pool = {"type": "power", "name": "pdu", "size": 9, "unit": "[red]W"}
    cluster.load({"resources": [node, pool]})
    run_cli("adopt '[/b]' :smile: pdu=2 --owner '[b]ann'")
    output = run_cli("show '[/b]'").stdout
    assert output.count(":smile:") == 2
    assert "2 [red]W power" in output
    assert "[b]ann" in run_cli("jobs").stdout
    results = [
        run_cli("query 'MATCH (n:Node) RETURN n.note'"),
        run_cli("query --json 'MATCH (n:Node) RETURN n.note'"),
        run_cli("query --format cypher", "RETURN $x", f"x={MARKUP_AND_ESCAPES}"),
        run_cli("load", MARKUP_AND_ESCAPES, status=2),
        run_cli("", MARKUP_AND_ESCAPES, status=2),
    ]
    assert results[1].json == [{"n.note": MARKUP_AND_ESCAPES}]
    for result in results:
        output = result.stdout + result.stderr
        assert "[bold red]x" in output
        assert output.replace("\n", "").isprintable()
