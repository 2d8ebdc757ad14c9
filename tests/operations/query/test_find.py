"""Pattern queries with `find`."""

import pytest

from graphmatch import InputError
from graphmatch.formats.cells import abbreviate_value


def get_names(rows, column=-1):
    return [(v := row[rows.columns[column]]).get("name") or v["id"] for row in rows]


@pytest.mark.parametrize(
    ("pattern", "expected_hostlist"),
    [
        ("(leaf2)-[has-a]->(:Node)", "arm[01-08],big[01-04]"),
        ("(spine)-[has-a]->(node)", ""),
        ("(n:Node where bigmem)<--[has-a*]--(SPINE)", "big[01-04]"),
        ("(debug)-[:HAS_A]->(n:Node)<-[:CONTAINS]-(/site/rack0)", "cpu[01-02]"),
        ("(cpu[08-11])", "cpu[08-11]"),
        ('(:Node {name: "gpu[07-99]", clock_ghz: 2.8})', "gpu[07-08]"),
        ("(:Node)-[uses]->(pdu3)", "gpu[01-12]"),
        ("{node}-[contains]->{gpu, model=h100}", "gpu[09-12]"),
        ('(:Node where name =~ "[[:alpha:]]+12")', "cpu12,gpu12"),
        ("(:Node where status != up)", "gpu11"),
        ("(:Node where free_gpu > 0 and free_gpu < 4)", "gpu[01-02]"),
        ("(r:Rack)-[has-a]->(n:Node) where r.name = rack9 or n.rank in 2-3", "cpu[03-04]"),
        ("(:Node)-[has-a]->(:Memory {count: 0.8TB})", "big[01-04],gpu[09-12]"),
        (
            "(:Switch)-[has-a]->(:Node {count: 5})-[has-a]->(:Core {count: 48})",
            "arm[01-08],big[01-04]",
        ),
        ("(:Slot {count: 2})-[has-a]->(:Gpu {model: h100, sharing: shared})", "gpu[09-12]"),
        ("(debug)-[has-a]->(s:Slot)-[has-a]->(:Gpu), (s)-[has-a]->(:Core)", "gpu01"),
        ("(gpus)-[holds]->(:Node)", "gpu[01-02]"),
        (
            "(r:Rack)-[contains]->(n:Node)-[uses]->(p:Power {name: pdu3}), (r)-[uses]->(p)",
            "gpu[01-12]",
        ),
        (
            "(j:Job {owner: bob})-[holds]->(c:Core)<-[has-a]-(n:Node), (j)-[holds*1]->(n)",
            "cpu[02-03]",
        ),
        ("(j:Job {owner: cy})-[holds*1]->(c:Core)<-[has-a]-(n:Node), (j)-[holds*1]->(n)", ""),
        ("(rack)-[has-a]->(:Node)<-[holds]-(:Job {id: rack})", "arm[01-08],big[01-04]"),
        ("(:Job {owner: bob})-[h:holds]->(:Node) where h.exclusive", "cpu02"),
        ("(:Job {owner: ann})-[holds*1]->(:Node)", "cpu01"),
        ("(:Job {kind: maintenance})-[holds]->(:Node)", "gpu12"),
        ("(:Job {owner: dee})-[held]->(:Node)", "cpu04"),
    ],
)
def test_a_pattern_finds_its_nodes(busy_site, pattern, expected_hostlist):
    assert busy_site.find(pattern).hostlist() == expected_hostlist


@pytest.mark.parametrize(
    ("pattern", "at", "expected"),
    [
        ("(rack0)-[has-a]->(:Storage)", None, ["storage0"]),
        ("(arm01)-[has-a]->(:Power)", None, ["pdu2"]),
        ("(arm01)-[has-a]->(:Bandwidth)", None, ["nic"]),
        ("(arm01)-[uses*]->()", None, ["feed", "pdu2"]),
        ("(gpus)-[holds]->(:Gpu)", None, ["gpu0", "gpu0", "gpu1"]),
        ("(outer)<-[within]-()", None, ["inner"]),
        ("(tiny)", None, ["tiny"]),
        ("(:Job where state = released and kind = job)", None, ["cancelled", "done"]),
        ("(cpu04)<-[holds]-(:Job)", None, []),
        ("(cpu04)<-[holds]-(:Job)", 899, ["done"]),
        ("(cpu04)<-[holds]-(:Job)", 900, []),
        ("(cpu04)<-[held]-(:Job)", 899, []),
        ("(cpu05)<-[holds]-(:Job)", 500, []),
        ("(cpu02)<-[holds]-(:Job)", None, ["late"]),
        ("(cpu02)<-[holds]-(:Job)", 2000, ["late"]),
        ("(cpu02)<-[holds]-(:Job)", "+1s", []),
        ("(gpu05)<-[holds]-(:Job)", None, []),
        ("(gpu05)<-[holds]-(:Job)", "+2h", ["next"]),
        ("(phased)-[holds*1]->()", None, []),
        ("(phased)-[holds*1]->()", 100, ["gpu06"]),
        ("(phased)-[holds*1]->()", 7200, ["lustre", "storage0"]),
        ("(:Job)", 30000, ["gpus", "rack", "small", "tiny"]),
    ],
)
def test_links_and_times_mean_what_they_do_in_requests(busy_site, pattern, at, expected):
    assert get_names(busy_site.find(pattern, at=at)) == expected


def test_a_hold_reports_the_amount_held_of_the_matched_resource(busy_site):
    rows = busy_site.find(
        "(:Job {id: rack})-[h:holds]->(r:Resource where name in [site, storage2])"
    )
    assert [(row["r"]["name"], row["h"]) for row in rows] == [
        ("site", {"amount": 1, "exclusive": False, "start": 0, "end": None}),
        ("storage2", {"amount": 30, "exclusive": True, "start": 0, "end": None}),
    ]


def test_rows_have_a_column_for_each_node_and_a_graph_of_the_links(busy_site):
    rows = busy_site.find("(:Switch)-[has-a]->(:Switch)-[has-a]->(_n:Node where name = arm01)")
    assert [{key: abbreviate_value(value) for key, value in row.items()} for row in rows] == [
        {"switch": "/spine", "switch2": "/leaf2"}
    ]
    paths = {node["id"]: node["properties"]["path"] for node in rows.graph["nodes"]}
    edges = [(paths[e["source"]], e["type"], paths[e["target"]]) for e in rows.graph["edges"]]
    assert edges == [("/spine", "HAS_A", "/leaf2")]


def test_rows_are_in_natural_order_and_the_cypher_can_be_pasted(busy_site):
    rows = busy_site.find("(cpu01)-[contains]->(c:Core)")
    assert get_names(rows) == [f"core{number}" for number in range(32)]
    assert "cpu01" not in rows.cypher
    assert len(busy_site.query(rows.cypher, rows.parameters)) == 32
    assert len(busy_site.find("(:Core)", limit=7)) == 7


def test_variables_and_values_are_escaped(busy_site):
    variable = "x` DELETE \\u0060"
    pattern = f"""("{variable}":Rack where name != "') RETURN 1 //")-[contains]->(null:Storage)"""
    rows = busy_site.find(pattern.replace("\\u", "\\\\u"))
    assert (rows.columns, len(rows)) == ([variable, "null"], 4)


def test_a_resource_name_limits_db_hits(busy_site):
    def count_db_hits(plan):
        return plan["dbHits"] + sum(map(count_db_hits, plan.get("children", ())))

    for pattern in (
        "(site)-[has-a]->(cpu07)",
        "(site)-[contains]->(m:Memory)<-[has-a]-(n:Node {name: cpu07}), (site)-[contains]->(n)",
        "(:Job)-[holds]->(cpu03)",
    ):
        rows = busy_site.find(pattern)
        summary = busy_site._database.run_transaction(
            lambda transaction, rows=rows: transaction.driver_transaction.run(
                f"PROFILE {rows.cypher}", rows.parameters
            ).consume()
        )
        assert rows
        assert count_db_hits(summary.profile) < 2304  # the number of cores


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(:Nod)", 'Did you mean "node"'),
        ("(leaf9)-[has-a]->(:Node)", 'no resource "leaf9"'),
        ("(cpu[39-41])", 'no resource "cpu41"'),
        ("(j)-[holds]->(:Node)", r"write \(j:Job\)"),
        ("(:Node where arc = x)", 'Did you mean "arch"'),
        ("(:Node where watts = high)", "watts is a number"),
        ("(:Node where free_gpus > 1)", 'Did you mean "free_gpu"'),
        ("(:Job where _details)", "unknown property"),
        ("(:Job)-[h:holds]->(:Node) where h.amont > 1", 'Did you mean "amount"'),
        ("(:Node)-[holds]->(:Core)", "from a job to a resource"),
        ("(:Job)-[has-a]->(:Core)", "from a resource to a resource"),
        ("(:Memory {count: 2W})", "in GiB"),
        ("-[has-a]->(:Core)", "a node of its own"),
        ("(:Node", "pattern:1:7"),
        ("(:Node), " * 32 + "(:Node)", "at most 32"),
    ],
)
def test_an_invalid_pattern_raises_input_error(busy_site, pattern, message):
    with pytest.raises(InputError, match=message):
        busy_site.find(pattern)


def test_too_many_matches_are_an_error_unless_a_limit_is_given(busy_site, monkeypatch):
    monkeypatch.setattr("graphmatch.operations.query.find.MAX_ROWS", 10)
    with pytest.raises(InputError, match=r"more than 10 rows.*limit"):
        busy_site.find("(:Node)")
    assert len(busy_site.find("(:Node)", limit=64)) == 64
