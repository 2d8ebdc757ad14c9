"""The readers of SWF and sacct traces."""

import gzip
import math

import pytest

from graphmatch import InputError
from graphmatch.simulation.machines import build_header_inventory
from graphmatch.simulation.trace import ProcessorDemand, SlurmDemand
from graphmatch.simulation.trace_files import read_trace_file
from tests.simulation.helpers import WEEK, format_swf_job, write_lines

LINES = [
    "; MaxNodes: 3",
    ";MaxProcs : 8 (6 2)",
    "7 50 4 100 2 -1 -1 3 60 -1 1 12 -1 -1 -1 -1 -1 -1",
    "",
    "8 10 -1 20.5 2 -1 -1 -1 300 -1 1 -1 -1 -1 -1 -1 -1 -1 ; submitted earlier",
    "7 50 4 40 2 -1 -1 3 60 -1 2 12 -1 -1 -1 -1 -1 -1",
    format_swf_job(9, 60, 0, 1),
    format_swf_job(10, 60, -1, -1),
    format_swf_job(11, 60, 5, -1),
    format_swf_job(12, -1, 5, 1),
    format_swf_job(7, 70, 5, 1),
]
CONTENT = "\n".join(LINES).encode()


@pytest.mark.parametrize(
    "content",
    [
        CONTENT,
        gzip.compress(CONTENT),
        b"\xef\xbb\xbf" + CONTENT.replace(b"\n", b"\r\n").replace(b" -1", b"\t-1"),
        b"; Acknowledge: \xc5sa | JobID\n" + CONTENT,
    ],
    ids=["plain", "gzip", "windows", "latin-1 comment"],
)
def test_swf_rules(tmp_path, content):
    (tmp_path / "trace").write_bytes(content)
    trace = read_trace_file(tmp_path / "trace")
    assert (trace.node_count, trace.core_count) == (3, 8)
    assert trace.ids == ["8", "7", "7~2"]
    assert trace.users == [None, "12", None]
    assert trace.demands == [ProcessorDemand(2), ProcessorDemand(3), ProcessorDemand(1)]
    assert list(trace.submit_times) == [10, 50, 70]
    assert list(trace.run_times) == [20.5, 100, 5]
    assert list(trace.time_limits) == [300, 100, 5]
    assert math.isnan(trace.waits[0]) and trace.waits[1] == 4
    expected = {"no run time": 2, "no size": 1, "no submit time": 1, "part of a job": 1}
    assert trace.skipped == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CONTENT + b"\n13 80 0 5", r"trace:12: .* 18 numbers .* this line has 4"),
        (CONTENT.replace(b"20.5", b"20,5"), r'trace:5:9: "20,5" is not a number'),
        (CONTENT.replace(b"20.5", b"nan"), r'trace:5:9: "nan" is not a number'),
        (CONTENT.replace(b"20.5", b"1e300"), r'trace:5:9: "1e300" is not a number below'),
        (CONTENT.replace(b"Nodes: 3", b"Nodes: 1,152"), r'trace:1:13: "1,152" is not a whole'),
        (gzip.compress(CONTENT)[:-20], "damaged or cut short"),
        (CONTENT.decode().encode("utf-16"), "trace:1: it is not UTF-8"),
        (b"1" * 2_000_000, "trace:1: the line is too long"),
        (b"", "it has no job to replay"),
        (LINES[6].encode(), "no job to replay. Skipped: no run time 1"),
        (b"JobID|Start|End|NCPUS\n", "trace:1: the header lacks Submit. Save the output of: sacct"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_file_names_the_position_and_the_cause(tmp_path, content, expected):
    (tmp_path / "trace").write_bytes(content)
    with pytest.raises(InputError, match=expected):
        read_trace_file(tmp_path / "trace")


def test_sacct_records_become_jobs(tmp_path):
    day = "1970-01-02T00:"
    lines = [
        "JobID|User|Partition|State|Submit|Start|End|Timelimit|AllocTRES",
        f"5_1|ada|gpu|REQUEUED|{day}00:00|{day}01:00|{day}03:00|01:00|cpu=8,gres/gpu=2,mem=4G,node=2",
        f"5_1.batch|||COMPLETED|{day}00:00|{day}01:00|{day}03:00||cpu=4,node=1",
        f"5_1|ada|gpu|COMPLETED|{day}03:00|{day}04:00|{day}05:00|Partition_Limit|cpu=1,node=1",
        f"6|bob|gpu|CANCELLED by 7|{day}03:00|None|{day}05:00|01:00|",
        f"7|bob|gpu|COMPLETED|{day}03:00|yesterday|{day}05:00|01:00|cpu=1",
    ]
    trace = read_trace_file(write_lines(tmp_path, lines, "jobs.txt"), "UTC")
    assert trace.ids == ["5_1", "5_1~2"]
    assert trace.demands[0] == SlurmDemand(2, 8, 2, 4096, "gpu", frozendict())
    assert (list(trace.submit_times), list(trace.waits)) == ([86400, 86580], [60, 60])
    assert list(trace.time_limits) == [120, 60]
    assert trace.skipped == {"step": 1, "not started": 1, "malformed": 1}
    assert "jobs.txt:6" in trace.warnings[0]
    assert read_trace_file(WEEK).skipped == {"not started": 3}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (["; MaxNodes: 3", "; MaxProcs: 8"], [3, 3, 2]),
        (["; MaxNodes: -1", "; MaxProcs: 2"], [1, 1]),
        (["; MaxNodes: 2"], [1, 1]),
    ],
)
def test_the_header_gives_the_machine(tmp_path, header, expected):
    trace = read_trace_file(write_lines(tmp_path, [*header, format_swf_job(1, 0, 5, 1)]))
    paths = [resource.path for resource in build_header_inventory(trace).resources]
    nodes = [path for path in paths if path.count("/") == 2]
    assert [sum(path.startswith(f"{node}/") for path in paths) for node in nodes] == expected
