"""Slurm's JSON gives what its text gives, in each data parser's form."""

import json

import pytest

from graphmatch.model.errors import InputError
from graphmatch.readers import read_cluster
from graphmatch.readers.slurm.index import SiteIndex
from graphmatch.readers.slurm.jobs import HoldBuilder
from graphmatch.readers.slurm.merge import merge_snapshot
from graphmatch.readers.slurm.snapshot import read_snapshot
from tests.operations.sync.helpers import NOW

JOB_TEXT = f"""JobId=7 ArrayJobId=5 ArrayTaskId=0 JobName=a b
   UserId=ada(1) GroupId=g(1) Account=lab JobState=CONFIGURING TimeLimit=01:00:00
   StartTime={NOW} EndTime={NOW + 3600} NodeList=gpu01 NumCPUs=2
   Nodes=gpu01 CPU_IDs=1,4 Mem=400 GRES=gpu:a100:1(IDX:2)
"""
PENDING_TEXT = """JobId=8 JobName=a UserId=ada(1) GroupId=g(1) JobState=PENDING Reason=Resources
   NumNodes=2-2 NumTasks=4 MinMemoryNode=100 OverSubscribe=NO TresPerNode=gres/gpu:1
"""


def wrap_number(number):
    return {"set": number is not None, "infinite": False, "number": number or 0}


def read_documents(*documents):
    texts = (d if isinstance(d, str) else json.dumps(d) for d in documents)
    return read_snapshot((text, "saved") for text in texts)


def build_jobs(version):
    number = wrap_number if version > 38 else lambda value: value
    sockets = {"0": {"cores": {"1": "allocated"}}, "1": {"cores": {"0": "allocated_and_in_use"}}}
    resources = {
        "allocated_nodes": [{"nodename": "gpu01", "memory_allocated": 400, "sockets": sockets}]
    }
    if version > 40:
        sockets = [
            {
                "index": socket,
                "cores": [
                    {"index": i, "status": ["ALLOCATED" if i == core else "UNALLOCATED"]}
                    for i in range(4)
                ],
            }
            for socket, core in ((0, 1), (1, 0))
        ]
        node = {"name": "gpu01", "memory": {"used": 0, "allocated": 400}, "sockets": sockets}
        resources = {"nodes": {"list": "gpu01", "allocation": [node]}}
    running = {
        **{"job_id": 7, "name": "a b", "user_name": "ada", "account": "lab", "nodes": "gpu01"},
        **{"array_job_id": number(5), "array_task_id": number(0), "array_task_string": ""},
        **{"start_time": number(NOW), "end_time": number(NOW + 3600), "time_limit": number(60)},
        **{"cpus": number(2), "suspend_time": number(0), "het_job_id": number(0)},
        "job_state": ["RUNNING", "CONFIGURING"] if version > 38 else "CONFIGURING",
        "job_resources": resources,
        "gres_detail": ["gpu:a100:1(IDX:2)"],
    }
    pending = {
        **{"job_id": 8, "name": "a", "user_name": "ada", "state_reason": "Resources"},
        **{"node_count": number(2), "max_nodes": number(2), "tasks": number(4)},
        **{"memory_per_node": number(100), "memory_per_cpu": number(None), "start_time": number(0)},
        **{"tres_per_node": "gres/gpu:1", "array_job_id": number(0), "array_task_id": number(None)},
        "job_state": ["PENDING"] if version > 38 else "PENDING",
        "shared": ["none"] if version > 38 else "none",
    }
    return {"jobs": [running, pending], "errors": []}


@pytest.mark.parametrize("version", [38, 40, 41])
def test_jobs(slurm_inventory, version):
    def summarize_snapshot(snapshot):
        builder = HoldBuilder(SiteIndex.from_inventory(slurm_inventory), snapshot)
        [placed] = builder.place_running_jobs(snapshot.jobs).jobs
        return placed.job._replace(allocations=()), placed.holds, snapshot.pending_jobs

    expected = summarize_snapshot(read_documents(JOB_TEXT, PENDING_TEXT))
    assert summarize_snapshot(read_documents(build_jobs(version))) == expected
    assert (expected[0].alias, len(expected[1])) == ("5_0", 4)


@pytest.mark.parametrize(
    "fields",
    [
        {"state": "idle", "state_flags": ["DRAIN"], "active_features": "a,b"},
        {"state": ["IDLE", "DRAIN"], "active_features": ["a", "b"]},
    ],
)
def test_nodes(fields):
    node = {"name": "n1", "cpus": 8, "sockets": 2, "cores": 2, "threads": 2, "real_memory": 900}
    document = {"nodes": [node | fields | {"gres": "gpu:2", "partitions": ["p"], "weight": 1}]}
    text = (
        "NodeName=n1 CoresPerSocket=2 CPUTot=8 ActiveFeatures=a,b Gres=gpu:2 RealMemory=900 "
        "Sockets=2 State=IDLE+DRAIN ThreadsPerCore=2 Partitions=p"
    )
    assert read_cluster("nodes.json", text=json.dumps(document)) == read_cluster("n", text=text)


def test_reservations_partitions_licences_and_topology(slurm_inventory):
    infinite = {"set": False, "infinite": True, "number": 0}
    reservation = {"name": "r", "start_time": wrap_number(NOW), "end_time": wrap_number(NOW + 9)}
    reservation |= {
        "node_list": "cpu01",
        "core_specializations": [{"node": "cpu01", "core": "0-1"}],
    }
    partition = {"name": "gpu", "nodes": {"configured": "gpu01"}, "flags": ["DEFAULT"]}
    partition |= {"maximums": {"time": wrap_number(60), "nodes": infinite, "shares": 1}}
    snapshots = (
        read_documents(
            {"reservations": [reservation]},
            {"partitions": [partition]},
            {"licenses": [{"LicenseName": "matlab", "Total": 7}]},
            {"topology": {"tree": [{"name": "leaf0", "nodes": "cpu01", "switches": ""}]}},
        ),
        read_documents(
            f"ReservationName=r StartTime={NOW} EndTime={NOW + 9} Nodes=cpu01 "
            "NodeName=cpu01 CoreIDs=0-1",
            "PartitionName=gpu Default=YES MaxNodes=UNLIMITED MaxTime=01:00:00 Nodes=gpu01",
            "LicenseName=matlab Total=7\nSwitchName=leaf0 Level=0 Nodes=cpu01",
        ),
    )
    site = SiteIndex.from_inventory(slurm_inventory)
    from_json, from_text = ((s.reservations, merge_snapshot(site, s, [])) for s in snapshots)
    assert from_json == from_text
    assert from_json[0][0].cores == {"cpu01": (0, 1)} and from_json[1] is not None


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"jobs": [], "errors": [{"error": "Unable to contact slurm controller"}]}, "Unable to"),
        ({"sinfo": []}, "expected the output of scontrol"),
        ({"jobs": [{"job_id": 1, "state": {}}]}, r"jobs\[0\] is not a job"),
        ({"nodes": [7]}, r"nodes\[0\] is not a node"),
        ({"nodes": [{"name": "a", "sockets": "x", "state": "idle"}]}, "sockets must be a whole"),
        ('{"jobs": [', "not valid JSON"),
    ],
)
def test_errors_name_the_cause(document, message):
    with pytest.raises(InputError, match=message):
        read_documents(document)
