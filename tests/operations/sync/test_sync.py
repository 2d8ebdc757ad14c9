"""`sync` on a real database."""

import json
import re

import pytest

from graphmatch import InputError, NoCluster, NoMatch
from graphmatch.operations.transactions import TransactionManager
from graphmatch.store import paging
from tests.operations.sync.helpers import (
    DAY,
    FILES,
    NO_JOBS,
    NOW,
    SLURM_DIRECTORY,
    format_job,
    summarize_report,
)


def test_sync_loads_an_empty_database_and_adopts_jobs(cluster):
    with pytest.raises(NoCluster, match=r"(?i)no cluster"):
        cluster.sync(FILES[1:])
    dry_run_report = cluster.sync(FILES, timezone="UTC", now=NOW, dry_run=True)
    assert cluster.events() == []
    report = cluster.sync(FILES, timezone="UTC", now=NOW)
    assert report.adopted == dry_run_report.adopted == ["101", "102", "104"]
    assert json.loads(json.dumps(report.to_dict()))["load"]["counts"]["node"] == 6
    assert report.warnings == [
        "the cluster lacks the licence matlab, so jobs are adopted without it."
    ]
    adopted_job = cluster.job("101")
    assert (adopted_job.owner, adopted_job.state, adopted_job.end) == (
        "user1",
        "allocated",
        NOW + 9000,
    )
    assert "/slurm/cpu01" in [hold.path for hold in adopted_job.holds]
    events = cluster.events()
    assert summarize_report(cluster.sync(FILES, timezone="UTC", now=NOW)).keys() == {
        "skipped",
        "warnings",
    }
    assert (cluster.events(), cluster.check()) == (events, [])


def test_sync_applies_statuses_jobs_and_windows(cluster, sync):
    suspended = [{"id": "105", "reason": "it is suspended"}]
    assert sync(*FILES) == {
        "statuses": {"/slurm/cpu04": "drained"},
        "adopted": ["101", "102", "104"],
        "recorded": ["99"],
        "pending": ["106"],
        "windows_added": ["firmware update"],
        "skipped": suspended,
    }
    assert sync(*FILES) == {"skipped": suspended}
    assert cluster.allocate("-N1 --exclusive", now=NOW).holds[0].path == "/slurm/cpu03"
    for request_text in ("-N1 --exclusive", "-L matlab:3", "-p whole -w gpu02 -t 1-0"):
        with pytest.raises(NoMatch) as error_info:
            cluster.allocate(request_text, now=NOW)
        assert error_info.value.reason == "busy"


def test_only_synced_jobs_are_released_and_only_by_a_job_list(cluster, sync):
    sync(*FILES)
    local_job_ids = [
        cluster.allocate("-n1", now=NOW).id,
        cluster.adopt("107", ["gpu02"], NOW, NOW + 9, NOW).id,
    ]
    local_job_ids.append(cluster.maintain("cpu04", job_id="mine", now=NOW).window.id)
    assert sync(FILES[0]) == {}
    assert sync(NO_JOBS) == {"released": ["101", "102", "104"], "pending_removed": ["106"]}
    assert sync("No reservations in the system") == {"windows_released": ["firmware update"]}
    assert [item.id for item in cluster.jobs(["allocated", "reserved"])] == local_job_ids


def test_job_changes_are_applied_before_new_jobs_are_adopted(cluster, sync):
    sync(
        format_job(1, "cpu[01-02] CPU_IDs=0-15 Mem=100"),
        format_job(2, "cpu03 CPU_IDs=0-15 Mem=100"),
    )
    later = format_job(4, "cpu[02-03] CPU_IDs=0-1 Mem=100", start="07:00") + format_job(
        1, "cpu01 CPU_IDs=0-15 Mem=100", end="14:00"
    )
    assert sync(later, now=NOW + 60) == {"adopted": ["4"], "changed": ["1"], "released": ["2"]}
    first = cluster.job("1")
    assert ([hold.path for hold in first.holds], first.end) == (["/slurm/cpu01"], NOW + 16200)


def test_restarted_job_gets_a_new_id(sync):
    details = "cpu01 CPU_IDs=0-1 Mem=100"
    sync(format_job(1, details))
    assert sync(format_job(1, details, "SUSPENDED"))["released"] == ["1"]
    assert sync(format_job(1, details)) == {"adopted": ["1~2"]}
    assert sync(format_job(1, details, end="13:00")) == {"changed": ["1~2"]}
    assert sync(format_job(1, details, start="09:00")) == {"adopted": ["1~3"], "released": ["1~2"]}


def test_conflicts_are_skipped_and_listed(cluster, sync):
    cluster.adopt("ours", ["cpu04", {"path": "matlab", "amount": 3}], now=NOW)
    summary = sync(
        format_job(1, "cpu01 CPU_IDs=0-1 Mem=100", licenses="matlab")
        + format_job(3, "cpu02 CPU_IDs=0-1 Mem=100", licenses="matlab:2")
        + format_job(4, "cpu04 CPU_IDs=0-1 Mem=100")
        + format_job(6, "cpu99 CPU_IDs=0-1 Mem=100")
        + format_job("7\x1b[2J", "cpu03 CPU_IDs=0-1 Mem=100")
    )
    reasons = {item["id"]: item["reason"] for item in summary["skipped"]}
    assert summary["adopted"] == ["1"]
    assert "printable" in reasons.pop("7\\x1b[2J")
    assert reasons == {
        "3": "it conflicts with job 1 on /slurm/licenses/matlab",
        "4": "it conflicts with job ours on /slurm/cpu04/memory0",
        "6": "its node cpu99 is not in the cluster",
    }


def test_oversubscribed_cores_are_shared_until_one_job_is_left(cluster, sync):
    first, second = (format_job(n, "cpu01 CPU_IDs=0-15 Mem=40000") for n in (1, 2))
    sync(first)
    summary = sync(first + second)
    assert (summary["changed"], summary["adopted"]) == (["1"], ["2"])
    assert "more of /slurm/cpu01/memory0 than there is" in summary["warnings"][0]
    assert [row["job"] for row in cluster.query("failure-jobs", {"resource": "cpu01"})] == [
        "1",
        "2",
    ]
    assert [(h.type, h.amount) for h in cluster.job("2").holds[:2]] == [
        ("memory", 22000),
        ("core", 1),
    ]
    with pytest.raises(NoMatch):
        cluster.allocate("-w cpu01", now=NOW)
    assert sync(second) == {"released": ["1"], "changed": ["2"]}
    assert [hold.path for hold in cluster.job("2").holds] == ["/slurm/cpu01"]


def test_reserved_node_is_up_when_a_window_stands_for_its_reservation(cluster, slurm_texts, sync):
    nodes = slurm_texts["nodes.txt"].replace("State=IDLE+DRAIN", "State=IDLE+RESERVED")
    reservation = (
        "ReservationName=course StartTime=2025-06-02T08:00:00 EndTime=2025-06-02T14:00:00\n"
        "   Nodes=cpu04\n     NodeName=cpu04 CoreIDs=0-5\n   Licenses=matlab:4\n"
    )
    assert sync(nodes) == {"statuses": {"/slurm/cpu04": "drained"}}
    assert sync(nodes, reservation)["statuses"] == {"/slurm/cpu04": "up"}
    assert sync(nodes) == {}
    assert cluster.reserve("-w cpu04 -c4", dry_run=True, now=NOW).start == NOW
    for request in ("-w cpu04 -c6", "-L matlab"):
        assert cluster.reserve(request, dry_run=True, now=NOW).start == NOW + 16200
    assert sync(reservation.replace("T08", "T10")) == {"windows_changed": ["course"]}


def test_a_byte_that_is_not_utf8_is_replaced(cluster, slurm_texts, sync, tmp_path):
    nodes = slurm_texts["nodes.txt"].replace("Reason=", "Reason=caf\xe9 ")
    jobs = format_job(1, "cpu01 CPU_IDs=0 Mem=1").replace("JobName=a", "JobName=caf\xe9")
    (path := tmp_path / "saved.txt").write_bytes((nodes + "\n" + jobs).encode("latin-1"))
    assert sync(path)["adopted"] == ["1"]
    assert cluster.job("1").name == "caf\ufffd"
    assert cluster.load(path, dry_run=True).counts["node"] == 6


def test_skipped_job_keeps_its_holds(cluster, sync):
    sync(format_job(1, "cpu01 CPU_IDs=0-15 Mem=100"))
    assert sync(format_job(1, "cpu[01,99] CPU_IDs=0-15 Mem=100")).keys() == {"skipped"}
    assert cluster.job("1").state == "allocated"


def test_reservations_are_synced_and_do_not_block_adoption(slurm_texts, sync):
    text = slurm_texts["reservations.txt"].replace("06-03T06", "06-02T06")
    sync(text)
    assert sync(format_job(1, "gpu01 CPU_IDs=0 Mem=100")) == {"adopted": ["1"]}
    assert sync(text.replace("gpu[01-02]", "gpu01")) == {"windows_changed": ["firmware update"]}
    assert sync(text, now=NOW + DAY) == {"windows_released": ["firmware update"]}
    next_time = slurm_texts["reservations.txt"].replace("06-03", "06-10")
    assert sync(next_time, now=NOW + DAY) == {"windows_added": ["firmware update~2"]}


def test_hardware_changes_once_no_job_holds_it(slurm_texts, sync):
    sync(slurm_texts["nodes.txt"], format_job(1, "cpu01 CPU_IDs=0-15 Mem=100"))
    reduced_memory = re.sub(
        "RealMemory=64000", "RealMemory=32000", slurm_texts["nodes.txt"], count=1
    )
    summary = sync(reduced_memory.replace("IDLE+DRAIN", "IDLE"))
    assert summary["statuses"] == {"/slurm/cpu04": "up"}
    assert re.match(r"the nodes stay as they were loaded: .*hold: 1 ", summary["warnings"][0])
    assert "/slurm/cpu01/memory0" in sync(reduced_memory, NO_JOBS)["load"]["changed"]


def test_a_new_node_comes_with_its_status_and_its_jobs(cluster, slurm_texts, sync):
    node = "NodeName=new CoresPerSocket=2 CPUTot=2 Sockets=1 RealMemory=900 State=MIXED+DRAIN"
    summary = sync(slurm_texts["nodes.txt"], node, format_job(1, "new CPU_IDs=0 Mem=100"))
    assert (len(summary["load"]["added"]), summary["adopted"]) == (5, ["1"])
    assert [
        resource.status for resource in cluster.inventory().resources if resource.name == "new"
    ] == ["drained"]


def test_future_start_time_warns_and_stays_allocated(cluster, sync):
    assert "time zone" in sync(format_job(1, "cpu01 CPU_IDs=0 Mem=1", start="11:00"))["warnings"][0]
    assert cluster.job("1").state == "allocated"


def test_a_bad_file_changes_nothing(cluster, sync):
    sync(*FILES)
    events = cluster.events()
    for files, expected_message in (
        ([], "output of scontrol"),
        ([(NO_JOBS, "a"), ("", "b")], "b: it is empty"),
        ([(NO_JOBS, "a"), SLURM_DIRECTORY / "missing.txt"], "missing.txt"),
    ):
        with pytest.raises(InputError, match=expected_message):
            cluster.sync(files, now=NOW)
    assert cluster.events() == events


def test_many_jobs_take_several_transactions(sync, monkeypatch):
    monkeypatch.setattr(paging, "BATCH_SIZE", 10)

    def format_jobs(first):
        allocations = (
            f"cpu0{node} CPU_IDs={2 * core} Mem=9" for node in (1, 2) for core in range(6)
        )
        return "".join(
            format_job(n, details, licenses="matlab")
            for n, details in enumerate(allocations, first)
        )

    assert len(sync(format_jobs(100))["adopted"]) == 12
    assert sync(format_jobs(100)).keys() == {"warnings"}
    summary = sync(format_jobs(200).replace("matlab", "(null)"))
    assert (len(summary["released"]), len(summary["adopted"])) == (12, 12)


def test_an_unchanged_snapshot_does_not_take_the_lock(cluster, sync, monkeypatch):
    sync(*FILES)
    monkeypatch.setattr(TransactionManager, "run_write_transaction", None)
    assert cluster.sync(FILES[:1] + FILES[2:], timezone="UTC", now=NOW).changed == []
