"""A synced job's history has Slurm's own times, and sacct adds and corrects past jobs."""

import io

import pytest

import graphmatch
from tests.operations.sync.helpers import NO_JOBS, NOW, SLURM_DIRECTORY, format_job

HOUR = 3600
EIGHT = NOW - 5400
TWO_CORES = "cpu01 CPU_IDs=0-3 Mem=100"
SACCT_HEADER = "JobID|Account|State|Start|End|NodeList|AllocTRES\n"


@pytest.fixture
def get_hours(cluster):
    def query_hours(column="account", since="2025-05-01T00:00Z", until="2025-07-01T00:00Z"):
        rows = cluster.query(f"hours-by-{column}", {"since": since, "until": until})
        return {row[column]: (row["core_hours"], row["gpu_hours"]) for row in rows}

    return query_hours


def format_sacct(job_id, start, end, nodes="cpu01", tres="cpu=4"):
    return f"{job_id}|lab|COMPLETED|2025-06-02T{start}:00|2025-06-02T{end}:00|{nodes}|{tres}\n"


def test_jobs_end_when_slurm_says_and_short_ones_are_recorded(cluster, sync, get_hours):
    sync(format_job(1, TWO_CORES))
    gpu_details = "gpu01 CPU_IDs=0 Mem=100 GRES=\n JOB_GRES=gpu:a100:2"  # indexes are gone by now
    later = (
        format_job(1, TWO_CORES, "COMPLETED", end="09:00")
        + format_job(2, gpu_details, "FAILED", "09:00", "09:30", extra="Account=lab")
        + "JobId=3 JobState=CANCELLED StartTime=2025-06-02T09:00:00 EndTime=2025-06-02T09:00:00"
    )
    assert sync(later, now=NOW + HOUR) == {"released": ["1"], "recorded": ["2"]}
    assert sync(later, now=NOW + HOUR) == {}
    assert [(job.released, job.attributes["slurm"]["state"]) for job in cluster.jobs()] == [
        (EIGHT + HOUR, "COMPLETED"),
        (NOW, "FAILED"),
    ]
    assert get_hours() == {None: (2, 0), "lab": (0.5, 1)}
    assert get_hours("owner") == {"user1": (2.5, 1)}
    assert len(cluster.find("(j:Job {account: lab})")) == 1


def test_a_replay_of_the_synced_history_knows_the_recorded_waits(cluster, sync):
    submission = "SubmitTime=2025-06-02T07:30:00"
    sync(format_job(1, TWO_CORES, extra=submission))
    assert sync(format_job(1, TWO_CORES, extra=submission)) == {}
    sync(format_job(1, TWO_CORES, "COMPLETED", end="09:00"), now=NOW + HOUR)
    assert cluster.job("1").attributes["submitted"] == EIGHT - 1800
    assert graphmatch.replay(cluster).to_polars()["recorded_wait"].to_list() == [1800]


def test_vanished_job_is_charged_up_to_its_limit_until_sacct_corrects_it(cluster, sync, get_hours):
    sync(format_job(7, TWO_CORES, end="10:00", extra="ArrayJobId=5 ArrayTaskId=1"))
    sync(NO_JOBS, now=NOW + 9 * HOUR)
    assert get_hours() == {None: (4, 0)}
    sacct = SACCT_HEADER + format_sacct("5_1", "08:00", "09:45")
    assert sync(sacct, now=NOW + 9 * HOUR) == {"changed": ["7"]}
    assert sync(sacct, now=NOW + 9 * HOUR) == {}
    assert get_hours() == {"lab": (3.5, 0)}
    assert cluster.job("5_1").id == "7"


def test_sacct_gives_use_by_account_and_survives_a_backup(cluster, sync, get_hours):
    assert sync(SLURM_DIRECTORY / "sacct.txt") == {"recorded": ["80", "82", "81", "90"]}
    expected = {"physics": (165, 0), "chemistry": (72, 36)}
    assert get_hours() == expected
    assert get_hours(since="2025-05-29T12:00Z", until="2025-05-29T18:00Z") == {
        "chemistry": (36, 18)
    }
    rows = cluster.query("node-history", {"node": "cpu[02-03]"})
    assert [(row["job"], row["whole"]) for row in rows] == [("80", True), ("90", False)]
    jobs, backup = cluster.jobs(), io.BytesIO()
    cluster.export_backup(backup)
    cluster.import_backup(io.BytesIO(backup.getvalue()), replace=True)
    assert (cluster.jobs(), get_hours(), cluster.check()) == (jobs, expected, [])


def test_sacct_releases_only_what_it_saw_end_and_counts_removed_nodes(cluster, sync, get_hours):
    sync(format_job(1, TWO_CORES) + format_job(2, "cpu02 CPU_IDs=0 Mem=1"))
    summary = sync(
        SACCT_HEADER
        + format_sacct(1, "06:00", "07:00", "old9")
        + format_sacct(1, "08:00", "09:00")
        + "2|lab|RUNNING|2025-06-02T08:00:00|Unknown|cpu02|cpu=2\n"
    )
    assert (summary["released"], summary["recorded"]) == (["1"], ["1~2"])
    assert ["1 still running" in summary["warnings"][0], "old9" in summary["warnings"][1]] == [1, 1]
    assert (cluster.job("2").state, get_hours()["lab"]) == ("allocated", (6, 0))


def test_suspended_time_is_not_charged(sync, get_hours):
    sync(format_job(1, TWO_CORES))
    sync(format_job(1, TWO_CORES, "SUSPENDED", extra="SuspendTime=2025-06-02T08:30:00"))
    resumed = {"extra": "SuspendTime=2025-06-02T09:00:00"}
    assert sync(format_job(1, TWO_CORES, **resumed)) == {"adopted": ["1~2"]}
    assert sync(format_job(1, TWO_CORES, "COMPLETED", end="09:15", **resumed)) == {
        "released": ["1~2"]
    }
    assert get_hours() == {None: (1.5, 0)}


def test_job_keeps_its_id_when_its_nodes_have_booted(sync, get_hours):
    sync(format_job(1, TWO_CORES, "CONFIGURING"))
    assert sync(format_job(1, TWO_CORES, start="08:30")) == {"changed": ["1"]}
    assert get_hours() == {None: (2, 0)}


def test_completing_job_is_charged_for_all_its_nodes_up_to_its_end(sync, get_hours):
    job = {"job_id": 1, "details": "cpu[01-02] CPU_IDs=0-15 Mem=1", "end": "09:00"}
    sync(format_job(**job, state="COMPLETING", extra="NodeList=cpu02 NumCPUs=32"))
    assert sync(format_job(**job, state="COMPLETING", extra="NodeList=")) == {"released": ["1"]}
    assert get_hours() == {None: (16, 0)}


def test_partial_list_releases_only_finished_jobs(cluster, sync, get_hours):
    first, second = format_job(1, TWO_CORES), format_job(2, "cpu02 CPU_IDs=0-3 Mem=100")
    sync(first + second)
    assert sync(first, partial=True) == {}
    assert sync(first) == {"released": ["2"]}
    assert sync(first + second, now=NOW + 1800) == {"adopted": ["2"]}
    assert get_hours() == {None: (8, 0)}
    finished = second.replace("RUNNING", "COMPLETED").replace("T12", "T09")
    assert sync(finished, partial=True, now=NOW + 1800) == {"released": ["2"]}
    assert sync(first + second, now=NOW + 1800).keys() == {"skipped"}  # an outdated file
    assert cluster.job("1").state == "allocated"


def test_job_is_found_by_the_id_that_squeue_prints(cluster, sync):
    sync(format_job(8, TWO_CORES, extra="HetJobId=7 HetJobOffset=1 Account=lab QOS=low"))
    job = cluster.job("7+1")
    assert (job.id, job.name, job.account, job.qos) == ("8", "a", "lab", "low")
    assert [row["account"] for row in cluster.query("use-by-account")] == ["lab"]
    assert cluster.release("7+1").state == "released"
