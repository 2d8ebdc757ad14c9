"""Pending jobs are kept with their requests, and explained."""

import io

import pytest

from graphmatch import UnknownJob
from graphmatch.jobspecs.slurm.arguments import read_arguments
from graphmatch.readers.slurm.snapshot import read_snapshot
from tests.operations.sync.helpers import FILES, NOW


def format_pending(job_id, settings, reason="Priority", first_settings=""):
    return (
        f"JobId={job_id} {first_settings} JobName=a\n   UserId=ada(1) GroupId=g(1)\n"
        f"   JobState=PENDING Reason={reason}\n   {settings}\n\n"
    )


# The first cases are what Slurm 22.05 prints for the expected options.
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("NumNodes=1 NumCPUs=1 NumTasks=1 CPUs/Task=1 OverSubscribe=OK", "--ntasks=1"),
        (
            "NumNodes=3-3 NumTasks=2 TRES=cpu=1,node=2 Features=ib ExcNodeList=n1 OverSubscribe=NO",
            "--constraint=ib --exclude=n1 --nodes=2-3 --exclusive",
        ),
        (
            "NumNodes=2 NumTasks=2 TRES=cpu=2,node=1 NtasksPerN:B:S:C=2:0:*:* MinCPUsNode=2 "
            "MinMemoryCPU=100M\n Command=a\n CpusPerTres=gres:gpu:1\n MemPerTres=gres:gpu:1024\n"
            " TresPerJob=gres:gpu:3",
            "--nodes=2 --ntasks-per-node=2 --cpus-per-gpu=1 --mem-per-gpu=1024 --gpus=3",
        ),
        (
            "TimeLimit=01:00:00 NumTasks=2 ReqB:S:C:T=0:0:*:1\n Command=a\n Switches=1@00:05:00",
            "--ntasks=2 --threads-per-core=1 --time=01:00:00 --switches=1",
        ),
        (
            "NumTasks=2 CPUs/Task=2 CpusPerTres=gpu:2 TresPerTask=gres:gpu:a100:1",
            "--ntasks=2 --cpus-per-task=2 --gpus-per-task=a100:1",
        ),
        ("NumNodes=1 TRES=cpu=1,mem=8000M,node=1 MinMemoryNode=0", "--mem=0"),
        (
            "NumNodes=2-2 NumTasks=8 MinMemoryNode=0 Partition=a,b",
            "--partition=a,b --nodes=2 --ntasks=8",
        ),
        (
            "NumCPUs=8 NumTasks=N/A CPUs/Task=4 OverSubscribe=NO Exclusive=NO Licenses=x:2 "
            "TresPerNode=gres/gpu:a100=2,gres/nic:1 TresPerTask=cpu=4",
            "--licenses=x:2 --ntasks=2 --cpus-per-task=4 --gres=gpu:a100:2,nic:1",
        ),
        ("Features=a|b OverSubscribe=NO Exclusive=NODE", "--constraint='a|b' --exclusive"),
    ],
)
def test_request_is_rebuilt_from_scontrols_keys(settings, expected):
    [job] = read_snapshot([(format_pending(1, settings), "saved")]).pending_jobs
    assert job.request == expected
    assert len(read_arguments(job.request, "request")) == 1


def test_explanation_has_slurms_reason_and_the_shortfall(cluster, sync):
    sync(*FILES)
    result = cluster.explain_pending("106", now=NOW)
    assert (result.pending.owner, result.pending.account) == ("user3", "physics")
    assert result.summary.startswith("Slurm's reason is Resources: it is next")
    refusal = result.explanation.refusal
    assert (refusal.reason, refusal.shortfall.jobs) == ("busy", ["101"])
    assert refusal.shortfall.earliest == cluster.job("101").end
    for job_id, message in (("101", "it is allocated"), ("5", "in the last sync")):
        with pytest.raises(UnknownJob, match=message):
            cluster.explain_pending(job_id, now=NOW)


def test_pending_jobs_are_named_as_squeue_names_them(cluster, sync):
    sync(
        format_pending(3, "NumTasks=2", "JobHeldUser", "ArrayJobId=3 ArrayTaskId=1-9:2,20%4"),
        format_pending(30, "NumTasks=2", first_settings="HetJobId=30 HetJobOffset=0"),
        format_pending(31, "Partition=gpu", first_settings="HetJobId=30 HetJobOffset=1"),
        format_pending(40, "TresPerNode=gres/gpu:x:y:z"),
    )
    names = ("3", "3_5", "3_20", "3_4", "30", "30+1", "31")
    assert [[job.id for job in cluster.pending_jobs(name)] for name in names] == [
        *(["3"], ["3"], ["3"], []),
        *(["30", "31"], ["31"], ["31"]),
    ]
    assert (
        "its owner holds it.\nWhat it asks for is free"
        in cluster.explain_pending("3_5", now=NOW).summary
    )
    holds = cluster.explain_pending("30+1", now=NOW).explanation.job.holds
    assert [hold.path for hold in holds if hold.type == "partition"] == [
        "/slurm/partitions/gpu",
        "/slurm/partitions/batch",
    ]
    assert "cannot be matched here" in cluster.explain_pending("40", now=NOW).summary


def test_queue_is_followed_backed_up_and_reset(cluster, sync):
    first, second = format_pending(1, "NumTasks=1"), format_pending(2, "NumTasks=2")
    assert sync(first + second) == {"pending": ["1", "2"]}
    assert sync(first.replace("Priority", "Resources"), partial=True) == {"pending": ["1"]}
    jobs, backup = cluster.pending_jobs(owner="ada"), io.BytesIO()
    assert [job.reason for job in jobs] == ["Resources", "Priority"]
    cluster.export_backup(backup)
    assert sync(second) == {"pending_removed": ["1"]}
    cluster.import_backup(io.BytesIO(backup.getvalue()), replace=True)
    assert (cluster.pending_jobs(), cluster.pending_jobs(owner="bob")) == (jobs, [])
    cluster.reset()
    assert cluster.query("MATCH (n) RETURN count(n) AS n") == [{"n": 0}]
