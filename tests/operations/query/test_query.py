"""User-supplied Cypher: results, rejected statements and limits."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from graphmatch import InputError
from graphmatch.store import guard, queries


def test_rows_are_a_plain_list_with_columns(busy_site):
    text = "MATCH (j:Job {owner: $who}) RETURN j.id AS id, j.end AS end ORDER BY id;"
    rows = busy_site.query(text, {"who": "bob"})
    assert rows == [{"id": "late", "end": 1800}, {"id": "small", "end": None}]
    assert (rows.cypher, rows.parameters) == (text, {"who": "bob"})
    assert busy_site.query(text, {"who": "' OR true //"}).columns == ["id", "end"]


def test_values_are_ready_for_json(busy_site):
    rows = busy_site.query(
        "RETURN date('2030-01-31') AS day, duration('PT90M') AS length, point({x: 1, y: 2}) AS at,"
        " [0.0/0.0, -1.0/0.0] AS odd, {raw: $raw} AS nested",
        {"raw": b"\x00\xff"},
    )
    assert json.loads(json.dumps(rows.to_dict(), allow_nan=False))["rows"] == [
        {
            "day": "2030-01-31",
            "length": "PT1H30M",
            "at": {"srid": 7203, "x": 1.0, "y": 2.0},
            "odd": ["NaN", "-Infinity"],
            "nested": {"raw": "00ff"},
        }
    ]


def test_nodes_edges_and_paths_show_nothing_internal(busy_site):
    rows = busy_site.query("MATCH p = (j:Job {id: 'late'})-[h]->(n) RETURN j, h, n, p")
    (row,) = rows
    assert row["h"] == {"type": "HOLDS", "amount": 1, "exclusive": True, "start": 0, "end": 1800}
    assert row["p"] == [row["j"], row["h"], row["n"]]
    assert (row["j"]["owner"], row["n"]["name"]) == ("bob", "cpu02")
    assert '"_' not in json.dumps(rows.to_dict())


def test_the_graph_has_the_ends_of_an_edge_that_was_returned_alone(busy_site):
    graph = busy_site.query("MATCH (:Job {id: 'late'})-[h]->() RETURN h").graph
    labels = {node["id"]: node["labels"] for node in graph["nodes"]}
    (edge,) = graph["edges"]
    assert (labels[edge["source"]], labels[edge["target"]]) == (["Job"], ["Resource", "Node"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CREATE (:Note)", "would change"),
        ("MATCH (j:Job) DETACH DELETE j", "would change"),
        ("MATCH (n:Node) CALL (n) { SET n.status = 'down' } RETURN 1", "would change"),
        ("DROP INDEX graphmatch_job_state", "would change"),
        ("CREATE USER u SET PASSWORD 'long enough'", "would change"),
        ("SHOW SETTINGS", "administration"),
        ("CYPHER 5 /* */ show transactions", "administration"),
        ("TERMINATE TRANSACTIONS 'neo4j-transaction-0'", "administration"),
        ("USE system RETURN 1", "another database"),
        ("CALL () { use `neo4j` RETURN 1 AS x } RETURN x", "another database"),
        ("CALL dbms.listConfig()", "not allowed"),
        ("CALL `dbms` . /**/ `components`", "not allowed"),
        ("RETURN COUNT { CALL db.stats.status() YIELD section RETURN section }", "not allowed"),
        ("RETURN apoc.version()", "not one of Cypher's functions"),
        ("RETURN `apoc.version`()", "not one of Cypher's functions"),
        ("CYPHER 25 RETURN 1", "plain Cypher 5"),
        ("CYPHER 5 runtime=slotted RETURN 1", "plain Cypher 5"),
        ("PROFILE RETURN 1", "plain Cypher 5"),
        (r"\u0055SE system RETURN 1", "escape"),
        ("RETURN 1; CREATE ()", "exactly one statement"),
        (" // nothing", "empty"),
        ("RETURN " + "(" * 5000 + "1" + ")" * 5000, "more than 64 deep"),
        ("RETURN 1" + " " * 100_000, "limit is 100,000"),
    ],
    ids=lambda value: value[:40],
)
def test_a_statement_that_is_not_read_only_is_rejected(busy_site, text, message):
    with pytest.raises(InputError, match=message):
        busy_site.query(text)


@pytest.mark.parametrize("check_keywords", [True, False], ids=["words", "plan alone"])
def test_no_file_is_read_and_no_connection_made(busy_site, tmp_path, monkeypatch, check_keywords):
    if not check_keywords:
        monkeypatch.setattr(queries, "check_tokens", lambda _: None)
    (tmp_path / "own.csv").write_text("a,b\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for url in (
            (tmp_path / "own.csv").as_uri(),
            f"http://127.0.0.1:{listener.getsockname()[1]}",
        ):
            load = "load /* */ csv FROM $url AS line RETURN line"
            for text in (load, f"RETURN CASE WHEN rand() < 2 THEN COLLECT {{ {load} }} END"):
                with pytest.raises(InputError, match="only reads the graph"):
                    busy_site.query(text, {"url": url})
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    "text",
    [
        "SHOW INDEXES",
        "CALL db.ping()",
        "RETURN CASE WHEN rand() < 2 THEN COUNT { CALL db.ping() YIELD success RETURN 1 } END",
    ],
)
def test_the_plan_is_a_second_guard(busy_site, monkeypatch, text):
    monkeypatch.setattr(queries, "check_tokens", lambda _: None)
    with pytest.raises(InputError, match="only reads the graph"):
        busy_site.query(text)


def test_keywords_in_names_strings_and_comments_are_no_reason_to_refuse(busy_site):
    rows = busy_site.query(
        "\ufeffCYPHER 5 // LOAD CSV\r\n"
        "WITH {use: 'CALL dbms.x()', call: 'it\\'s USE x \\u00e9'} AS m\r\n"
        "RETURN m.use AS `use system`, m.call AS load, duration.inDays(date(), date()).days AS show"
    )
    assert rows == [{"use system": "CALL dbms.x()", "load": "it's USE x é", "show": 0}]
    assert {"label": "Gpu"} in busy_site.query(f"CALL {guard.PROCEDURES[0]}")


def test_a_syntax_error_has_a_line_a_column_and_a_caret(busy_site):
    with pytest.raises(InputError) as caught:
        busy_site.query("MATCH (n)\r\nRETURN '😀', m")
    assert str(caught.value) == (
        "query:2:13: Variable `m` not defined.\n    RETURN '😀', m\n                ^"
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("RETURN $x", {}, r"Expected parameter\(s\): x"),
        ("RETURN 1 / 0", {}, "by zero"),
        ("RETURN $x", {"parameters": {"x": object()}}, "cannot pass"),
        ("RETURN $x", {"parameters": {"x": 2**64}}, "cannot pass"),
        ("RETURN '\ud800'", {}, "cannot pass"),
        ("RETURN 1", {"parameters": [1]}, "mapping"),
        ("RETURN 1", {"max_rows": -1}, "max_rows"),
        ("RETURN 1", {"timeout": 0}, "timeout"),
        (None, {}, "is text"),
        ("RETURN date({year: 99999})", {}, "toString"),
        ("RETURN reduce(l = [], i IN range(1, 200) | [l])", {}, "nested more than"),
        (
            "UNWIND range(1, 1000000000) AS i RETURN i",
            {"max_rows": 5},
            "more than 5 rows.*max_rows",
        ),
        ("MATCH (a), (b), (c) RETURN max(a.name + b.name + c.name)", {"timeout": 0.3}, "0.3 s"),
    ],
)
def test_a_failure_raises_input_error_and_the_connection_stays_usable(
    busy_site, text, options, message
):
    with pytest.raises(InputError, match=message):
        busy_site.query(text, **options)
    assert busy_site.query("UNWIND [1, 2] AS i RETURN i", max_rows=2) == [{"i": 1}, {"i": 2}]


def test_one_large_value_counts_towards_the_size(busy_site, monkeypatch):
    monkeypatch.setattr(queries, "_BYTES_PER_ROW", 10)
    with pytest.raises(InputError, match="larger than 1 MB"):
        busy_site.query("RETURN range(1, 300000)")
    assert len(busy_site.query("RETURN range(1, 300000) AS r", max_rows=200_000)[0]["r"]) == 300_000


def test_the_client_times_out_if_the_server_does_not(busy_site, monkeypatch):
    monkeypatch.setattr(queries, "_GRACE_PERIOD_SECONDS", -30)
    with pytest.raises(InputError, match="took more than 30 s"):
        busy_site.query("RETURN 1")


def test_a_failure_in_one_thread_does_not_affect_others(busy_site):
    def run_query(number):
        try:
            return busy_site.query(
                "UNWIND range(1, $n) AS i RETURN 6 / $n", {"n": number}, max_rows=2
            )
        except InputError:
            return None

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run_query, [1, "x", 3] * 15))
    assert results == [[{"6 / $n": 6}], None, None] * 15
