"""Every named query, on a cluster with nested, phased, overdue and released jobs."""

import re
import subprocess
import sys

import pytest

from graphmatch import InputError
from graphmatch.config import DATA_DIRECTORY
from graphmatch.formats.hostlists import expand_hostlist
from graphmatch.operations.query.cookbook import find_named_query, load_named_queries

NOW = 3600
RACK2 = expand_hostlist("arm[01-08],big[01-04]")

EXPECTED = [
    ("who-is-on", {"resource": "leaf0"}, [
        ("late", "bob", "allocated", None, ["cpu02"], 1800),
        ("outer", "ann", "allocated", None, ["cpu01"], 7200),
        ("small", "bob", "allocated", None, ["cpu03"], None),
        ("tiny", "cy", "allocated", None, ["cpu03"], 36000),
        ("inner", "ann", "allocated", "outer", ["cpu01"], 7200),
    ]),
    ("who-is-on", {"resource": "big01,gpu12"}, [
        ("rack", "cy", "allocated", None, ["big01"], None),
        ("repair", None, "maintenance", None, ["gpu12"], 5000),
    ]),
    ("who-is-on", {"resource": "lustre"}, []),
    ("failure-nodes", {"resource": "pdu2"}, [(name, "up", True) for name in RACK2]),
    ("failure-nodes", {"resource": "uplink2"}, [(name, "up", False) for name in RACK2]),
    ("failure-jobs", {"resource": "pdu3"}, [
        ("gpus", "ann", "allocated", 0, ["gpu01", "gpu02"]),
        ("next", "dee", "reserved", 10000, ["gpu05"]),
    ]),
    ("failure-jobs", {"resource": "/site/rack2/arm01/nic"}, [
        ("rack", "cy", "allocated", 0, ["arm01"]),
    ]),
    ("link-use", {}, []),  # tests/operations/routing has a network
    ("routed-jobs", {}, []),
    ("link-jobs", {"link": "cpu03"}, []),
    ("wiring", {"resource": "cpu03"}, [
        ("cpu03", "in", "partition", "batch", "up"),
        ("cpu03", "in", "switch", "leaf0", "up"),
        ("cpu03", "in", "switch", "spine", "up"),
        ("cpu03", "uses", "bandwidth", "lustre", "up"),
        ("cpu03", "uses", "bandwidth", "uplink0", "up"),
        ("cpu03", "uses", "power", "feed", "up"),
        ("cpu03", "uses", "power", "pdu0", "up"),
    ]),
    ("free-gpus", {}, [("rack3", 48, 36, 7, 5)]),
    ("free-gpus", {"model": "h100"}, [("rack3", 16, 8, 4, 4)]),
    ("stranded-gpus", {}, [("gpu01", 3, 0)]),
    ("stranded-gpus", {"cores": "17"}, [("gpu01", 3, 0), ("gpu02", 2, 16)]),
    ("idle-nodes", {}, [
        (name, {"gpu05": 10000}.get(name)) for name in expand_hostlist("cpu[04-40],gpu[03-10]")
    ]),
    ("partly-used-nodes", {}, [("cpu03", 2, 29), ("gpu02", 1, 16)]),
    ("licence-use", {}, [("ansys", 8, 0, 0, []), ("matlab", 20, 5, 15, ["outer", "small"])]),
    ("pool-use", {}, [
        ("/pdu3", 32000, "W", 8000, 24000),
        ("/feed", 60000, "W", 8000, 52000),
        *((f"/pdu{number}", 12000, "W", 0, 12000) for number in range(3)),
    ]),
    ("pool-use", {"type": "Storage"}, [
        ("/site/rack2/storage2", 30, "TB", 30, 0),
        *((f"/site/rack{n}/storage{n}", 30, "TB", 0, 30) for n in (0, 1, 3)),
    ]),
    ("node-history", {"node": "cpu04"}, [("cpu04", "done", "dee", "released", 0, 900, True)]),
    ("node-history", {"node": "cpu[02,04]", "since": "-10m"}, [
        ("cpu02", "late", "bob", "allocated", 0, 1800, True),
        ("cpu02", "rewire", None, "maintenance", 6000, 9000, True),
    ]),
    ("node-history", {"node": "cpu03,cpu05,arm01,gpu05"}, [
        ("cpu03", "small", "bob", "allocated", 0, None, False),
        ("cpu03", "tiny", "cy", "allocated", 0, 36000, False),
        ("arm01", "rack", "cy", "allocated", 0, None, True),
        ("gpu05", "next", "dee", "reserved", 10000, 20000, True),
    ]),
    ("use-by-account", {}, [(None, 7, 17, 691, 3)]),
    ("hours-by-account", {}, [(None, 707, 4)]),
    ("use-by-owner", {}, [
        ("cy", 2, 13, 577, 0), ("ann", 2, 3, 80, 3), ("bob", 2, 2, 34, 0), ("eve", 1, 0, 0, 0),
    ]),
    ("hours-by-owner", {}, [
        ("cy", 577, 0), ("ann", 80, 3), ("bob", 34, 0), ("dee", 8, 0), ("eve", 8, 1),
    ]),
    ("hours-by-owner", {"since": 450, "until": "1350"}, [
        ("cy", 144.25, 0), ("ann", 20, 0.75), ("bob", 8.5, 0), ("dee", 4, 0), ("eve", 4, 0.5),
    ]),
    ("job-nodes", {"job": "gpus"}, [("gpu01", False, 32, 1), ("gpu02", False, 16, 2)]),
    ("job-nodes", {"job": "done"}, [("cpu04", True, 32, 0)]),
    ("job-nodes", {"job": "rack"}, [(name, True, 48, 0) for name in RACK2]),
    ("job-switches", {"job": "rack"}, [("leaf2", RACK2)]),
    ("job-switches", {"job": "gpus"}, [("leaf3", ["gpu01", "gpu02"])]),
    ("neighbours", {"job": "small"}, [("tiny", "cy", ["cpu03"])]),
    ("neighbours", {"job": "inner"}, []),
    ("nested-jobs", {"job": "outer"}, [("inner", "outer", 1, "allocated", NOW, 7200)]),
    ("reservations", {}, [("next", "dee", 10000, 20000, ["gpu05"])]),
    ("maintenance", {}, [
        ("repair", NOW, 5000, ["gpu12"], []),
        ("rewire", 6000, 9000, ["cpu01", "cpu02", "big01"], ["outer", "rack", "inner"]),
    ]),
    ("down", {}, [
        ("/site/rack3/gpu11", "node", "down", []),
        ("/ansys", "license", "down", []),
        ("/site/rack2/storage2", "storage", "drained", ["rack"]),
        ("/site/rack3/gpu03/socket0/gpu0", "gpu", "down", []),
    ]),
    ("ending", {"within": "0"}, [("late", "bob", 1800, -1800, True)]),
    ("ending", {}, [
        ("late", "bob", 1800, -1800, True),
        ("inner", "ann", 7200, 3600, False),
        ("outer", "ann", 7200, 3600, False),
    ]),
    ("node-kinds", {}, [
        (32, 0, 256, "GiB", 40, expand_hostlist("cpu[01-40]")),
        (32, 4, 512, "GiB", 8, expand_hostlist("gpu[01-08]")),
        (48, 0, 240, "GiB", 8, expand_hostlist("arm[01-08]")),
        (48, 0, 1024, "GiB", 4, expand_hostlist("big[01-04]")),
        (48, 4, 768, "GiB", 4, expand_hostlist("gpu[09-12]")),
    ]),
    ("inventory", {}, [
        ("bandwidth", 69, 1564, "GB/s"), ("cluster", 1, None, None), ("core", 2304, None, None),
        ("gpu", 48, None, None), ("license", 2, 28, None), ("memory", 120, 23424, "GiB"),
        ("node", 64, None, None), ("partition", 3, None, None), ("power", 5, 128000, "W"),
        ("rack", 4, None, None), ("socket", 120, None, None), ("storage", 4, 120, "TB"),
        ("switch", 5, None, None),
    ]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "parameters", "rows"), EXPECTED, ids=[e[0] for e in EXPECTED])
def test_a_named_query_returns_the_expected_rows(busy_site, name, parameters, rows):
    assert [tuple(row.values()) for row in busy_site.query(name, parameters)] == rows


def test_every_named_query_is_tested_and_declares_its_parameters():
    assert {name for name, _, _ in EXPECTED} == load_named_queries().keys()
    for named_query in load_named_queries().values():
        assert (
            set(re.findall(r"\$(\w+)", named_query.text)) - {"now"} == named_query.parameters.keys()
        )
        assert named_query.summary.endswith(".")


def test_a_named_query_also_runs_as_raw_cypher(busy_site):
    rows = busy_site.query("who-is-on", {"resource": "(:Node where bigmem)"})
    assert rows.hostlist() == "big[01-04]"
    assert busy_site.query(rows.cypher, rows.parameters) == rows


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("free-gpu", {}, 'Did you mean "free-gpus"'),
        ("zzz", {}, "It has down, ending"),
        ("free-gpus", {"modle": "a100"}, 'Did you mean "model"'),
        ("inventory", {"x": 1}, "It takes none"),
        ("who-is-on", {}, 'needs the parameter "resource"'),
        ("who-is-on", {"resource": "leaf9"}, 'no resource "leaf9"'),
        ("who-is-on", {"resource": [1]}, "name resources by path"),
        ("job-nodes", {"job": "nobody"}, 'no job "nobody"'),
        ("pool-use", {"type": "powr"}, 'Did you mean "power"'),
        ("stranded-gpus", {"cores": "1.5"}, "cores: expected a whole number"),
        ("hours-by-owner", {"since": "yesterday"}, "since: .* is not a time"),
    ],
)
def test_an_invalid_name_or_parameter_raises_input_error(busy_site, name, parameters, message):
    with pytest.raises(InputError, match=message):
        busy_site.query(name, parameters)


def test_query_names_are_normalized_and_distinguished_from_cypher():
    assert find_named_query(" License_Use\n").name == "licence-use"
    assert find_named_query("RETURN 1") is None


def test_the_cookbook_is_listed_without_the_driver():
    code = (
        "import sys; from graphmatch.operations.query.cookbook import load_named_queries;"
        "assert load_named_queries() and 'neo4j' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manual_lists_every_named_query():
    manual = (DATA_DIRECTORY / "docs" / "exploring.md").read_text(encoding="utf-8")
    for named_query in load_named_queries().values():
        (line,) = (
            line for line in manual.splitlines() if line.startswith(f"| `{named_query.name}` ")
        )
        assert named_query.summary in line
        assert all(f"`{name}" in line for name in named_query.parameters)
