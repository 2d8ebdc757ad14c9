import random
import re

import pytest

from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Hold
from graphmatch.readers import read_cluster, slurm
from graphmatch.readers.slurm.index import SiteIndex
from graphmatch.readers.slurm.jobs import HoldBuilder
from graphmatch.readers.slurm.merge import get_listed_statuses, merge_snapshot
from graphmatch.readers.slurm.reservations import build_reservation_holds
from graphmatch.readers.slurm.snapshot import read_snapshot

START_TIME = 1748851200  # 2025-06-02T08:00 in UTC


def parse_snapshot(*texts, zone="UTC"):
    return read_snapshot([(text, "saved") for text in texts], zone)


def merge_into(inventory, snapshot):
    """Return the merged inventory, or None if nothing changes, and the warnings."""
    warnings = []
    merged = merge_snapshot(SiteIndex.from_inventory(inventory), snapshot, warnings)
    return merged and read_cluster(merged), warnings


def place_jobs(inventory, *texts):
    """Return the holds of each active job by id, the skipped jobs and the warnings."""
    snapshot = parse_snapshot(*texts)
    builder = HoldBuilder(SiteIndex.from_inventory(inventory), snapshot)
    jobs, _, skipped = builder.place_running_jobs(
        j for j in snapshot.jobs if j.state != "SUSPENDED"
    )
    return {placed.job.id: placed.holds for placed in jobs}, skipped, builder.list_warnings()


def to_one_line_format(text):
    return re.sub(r"\n +", " ", text).replace("\n\n", "\n")


def format_job(details, state="RUNNING", extra_settings="", job_id=7, name="a"):
    return (
        f"JobId={job_id} JobName={name}\n UserId=u(1) GroupId=g(1)\n"
        f" JobState={state} {extra_settings}\n"
        f" StartTime=2025-06-02T08:00:00 EndTime=2025-06-02T09:00:00\n {details}\n"
    )


def test_record_type_is_none_only_if_no_input_covers_it():
    actual = parse_snapshot("No jobs in the system\n")
    assert (actual.nodes, actual.jobs, actual.reservations) == (None, [], None)
    assert parse_snapshot("No reservations in the system").reservations == []


@pytest.mark.parametrize(
    "transform",
    [
        to_one_line_format,
        lambda text: "\ufeff# saved\r\n" + text.replace("\n", "\r\n"),
        lambda text: re.sub(r"(?<!train )\b\w+=", lambda key: key[0].lower(), text),
    ],
)
def test_every_form_gives_the_same_snapshot(slurm_texts, transform):
    texts = [slurm_texts[f"{name}.txt"] for name in ("nodes", "jobs", "reservations")]
    assert (
        parse_snapshot(*map(transform, texts))
        == parse_snapshot(*texts)
        == parse_snapshot("".join(texts))
    )


@pytest.mark.parametrize(
    ("state", "status"),
    [
        ("IDLE*", "down"),
        ("DOWN+DRAIN", "down"),
        ("IDLE+DRAIN+INVALID_REG", "down"),
        ("MIXED+RESERVED", "drained"),
        ("IDLE+MAINTENANCE", "drained"),
        ("IDLE+CLOUD+POWERED_DOWN", "up"),
        ("IDLE+POWER_DOWN", "up"),
        ("IDLE+CLOUD+NOT_RESPONDING+POWERING_UP", "up"),
        ("IDLE+CLOUD+NOT_RESPONDING+POWERED_DOWN", "up"),
        ("DOWN+CLOUD+NOT_RESPONDING+POWERED_DOWN", "down"),
        ("IDLE+CLOUD+NOT_RESPONDING", "down"),
    ],
)
def test_states(state, status):
    assert parse_snapshot(f"NodeName=a CPUTot=1 Sockets=1 State={state}").nodes[0].status == status


def test_a_snapshot_of_the_same_site_changes_only_statuses(slurm_texts, slurm_inventory):
    actual = parse_snapshot(slurm_texts["nodes.txt"])
    assert merge_into(slurm_inventory, actual) == (None, [])
    statuses = get_listed_statuses(SiteIndex.from_inventory(slurm_inventory), actual)
    assert (statuses["/slurm/cpu04"], statuses["/slurm/cpu01"]) == ("drained", "up")


def test_both_sources_give_the_same_paths(slurm_texts):
    from_conf, from_scontrol = (
        slurm.read_inventory(slurm_texts[n], None) for n in ("slurm.conf", "nodes.txt")
    )
    paths = {resource.path for resource in from_conf.resources if "/licenses" not in resource.path}
    assert paths == {resource.path for resource in from_scontrol.resources}


def test_merge_updates_adds_and_keeps_nodes(slurm_texts, slurm_inventory):
    text = slurm_texts["nodes.txt"].replace("cpu03", "cpu09").replace("gpu:a100:4", "gpu:a100:3")
    snapshot = parse_snapshot(text.replace("gpu,", "new,"))
    merged, warnings = merge_into(slurm_inventory, snapshot)
    by_path = {resource.path: resource for resource in merged.resources}
    assert (by_path["/slurm/cpu03"].rank, by_path["/slurm/cpu09"].rank) == (2, 6)
    assert "/slurm/gpu01/socket1/gpu2" in by_path and "/slurm/gpu01/socket1/gpu3" not in by_path
    groups = {edge.source for edge in merged.edges if edge.target == "/slurm/gpu01"}
    assert groups == {"/slurm/switches/leaf0", "/slurm/partitions/new", "/slurm/partitions/whole"}
    assert "cpu03" in warnings[0]
    assert merge_into(merged, snapshot)[0] is None


def test_jobs(slurm_texts, slurm_inventory):
    holds, skipped, warnings = place_jobs(slurm_inventory, slurm_texts["jobs.txt"])
    assert holds["101"] == [
        Hold("/slurm/cpu01", "node"),
        Hold("/slurm/cpu02/socket0/core0", "core"),
        Hold("/slurm/cpu02/socket1/core4", "core"),
        Hold("/slurm/cpu02/memory0", "memory", 4000, False),
        Hold("/slurm/licenses/matlab", "license", 2, False),
    ]
    gpus = [hold.path for hold in holds["102"] if hold.type == "gpu"]
    assert gpus == ["/slurm/gpu01/socket0/gpu0", "/slurm/gpu01/socket1/gpu2"]
    assert holds["104"][-1] == Hold("/slurm/gpu01/socket0/gpu1/shard1", "shard", 3, False)
    assert (len(holds), skipped, warnings) == (3, [], [])


def test_cpu_ids_count_threads_even_where_a_cpu_is_a_core(load_slurm_conf):
    inventory = load_slurm_conf(
        "NodeName=a CPUs=4 Sockets=1 CoresPerSocket=4 ThreadsPerCore=2 Gres=gpu:2,nic:9"
    )
    text = format_job(
        "Nodes=a CPU_IDs=6-7 Mem=0 GRES_IDX=gpu(IDX:1),nic(CNT:5)", extra_settings="Licenses=x"
    )
    holds, _, warnings = place_jobs(inventory, text)
    held = [(hold.path.rpartition("/")[2], hold.amount) for hold in holds["7"]]
    assert held == [("core3", 1), ("gpu1", 1), ("nic0", 5)]
    assert "the licence x" in warnings[0]


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("No nodes in the system", ["core2", "core3"]),
        ("NodeName=n1 CoresPerSocket=4 Sockets=1 State=MIXED ThreadsPerCore=2", ["core2", "core3"]),
        ("NodeName=n1 CoresPerSocket=8 Sockets=1 State=MIXED ThreadsPerCore=1", ["core2", "core3"]),
    ],
)
def test_cpu_ids_count_threads_on_a_node_from_hwloc(node, expected):
    cores = "".join(f'<object type="Core" cpuset="{0x11 << index:#x}"/>' for index in range(4))
    machine = f'<topology><object type="Machine" cpuset="0xff">{cores}</object></topology>'
    inventory = read_cluster("machine.xml", text=machine, hosts="n1")
    holds, _, _ = place_jobs(inventory, node, format_job("Nodes=n1 CPU_IDs=4-7"))
    assert [hold.path.rpartition("/")[2] for hold in holds["7"]] == expected


def test_a_completing_job_holds_only_the_nodes_that_it_has_not_left(slurm_inventory):
    text = format_job("Nodes=cpu[01-03] CPU_IDs=0-15 Mem=9", "COMPLETING", "NodeList=cpu02")
    assert place_jobs(slurm_inventory, text)[0] == {"7": [Hold("/slurm/cpu02", "node")]}


@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ("Nodes=far CPU_IDs=0", "far is not in the cluster"),
        ("Nodes=cpu01 CPU_IDs=16", "core 8 of cpu01"),
        ("Nodes=gpu01 CPU_IDs=0 GRES=gpu:1(IDX:4)", "gpu 4 of gpu01"),
        ("Nodes=gpu01 CPU_IDs=0 GRES=gpu(CNT:2)", "does not say which gpu"),
    ],
)
def test_jobs_that_do_not_fit_the_cluster_are_skipped(slurm_inventory, details, reason):
    jobs, skipped, _ = place_jobs(slurm_inventory, format_job(details))
    assert not jobs and reason in skipped[0].reason


def test_free_text_is_never_read_as_keys():
    text = format_job("Nodes=a CPU_IDs=0") + " Comment=one\n\nJobId=$X\nNodeName=b Licenses=x\n"
    assert parse_snapshot(text) == parse_snapshot(format_job("Nodes=a CPU_IDs=0"))


@pytest.mark.parametrize(
    "name", ["a b=c", "a\nJobId=8 JobName=b", "a\n\nNo jobs in the system", ""]
)
def test_job_name_is_free_text(name):
    [job] = parse_snapshot(format_job("Nodes=a CPU_IDs=0", name=name)).jobs
    assert (job.id, job.name, job.owner) == ("7", name or None, "u")


def test_a_comment_that_imitates_records_does_not_stop_the_other_jobs():
    jobs = [format_job("Nodes=a CPU_IDs=0\n Command=x", job_id=index) for index in range(5)]
    jobs[1] += " Comment=\nJobId=0 JobName=a JobState=FAILED\nJobId=9 JobState=RUNNING\n StdIn=\n"
    jobs[4] += " Comment=\nNodeName=a CoresPerSocket=1\nNo reservations in the system\n StdIn=\n"
    snapshot = parse_snapshot("".join(jobs))
    assert (snapshot.nodes, snapshot.reservations) == (None, None)
    assert [job.id for job in snapshot.jobs] == ["1", "2", "3", "4"]
    assert [job.id for job in snapshot.unreadable_jobs] == ["0", "9"]


@pytest.mark.parametrize("reason", ["", "   Reason=a b [root@2025-06-01T00:00:00]\n"])
def test_node_in_an_active_reservation_names_it(reason):
    node = "NodeName={} CoresPerSocket=2\n   CPUTot=2 Sockets=1\n   State=IDLE+RESERVED\n"
    text = "".join(f"{node.format(name)}{reason}   ReservationName=course\n\n" for name in "ab")
    inventory = read_cluster("nodes.txt", text=text)
    assert [r.status for r in inventory.resources if r.type == "node"] == ["drained", "drained"]
    assert parse_snapshot(text).reservations is None


def test_times():
    text = format_job("Nodes=a CPU_IDs=0", extra_settings="TimeLimit=UNLIMITED")
    assert parse_snapshot(text, zone="Asia/Tokyo").jobs[0][2:4] == (START_TIME - 9 * 3600, None)
    with pytest.raises(InputError, match="time zone"):
        parse_snapshot(text, zone="Nowhere")


def test_cluster_from_another_format_keeps_its_resources():
    parts = [{"type": "core", "count": 4}, {"type": "memory", "count": 2, "size": 1, "unit": "GiB"}]
    inventory = read_cluster({"resources": [{"type": "node", "name": "a", "contains": parts}]})
    texts = "NodeName=a Sockets=9 State=DOWN", format_job("Nodes=a CPU_IDs=2 Mem=1536")
    actual = parse_snapshot(*texts)
    assert merge_into(inventory, actual) == (None, [])
    assert get_listed_statuses(SiteIndex.from_inventory(inventory), actual) == {"/a": "down"}
    held = [hold[::2][:2] for hold in place_jobs(inventory, *texts)[0]["7"]]
    assert held == [("/a/core2", 1), ("/a/memory0", 1), ("/a/memory1", 0.5)]


def test_reservations_hold_nodes_cores_and_licences(slurm_texts, slurm_inventory):
    header = "ReservationName={} StartTime=2025-06-02T08:00:00 EndTime=Unknown\n   Nodes="
    snapshot = parse_snapshot(
        slurm_texts["reservations.txt"],
        header.format("cores") + "cpu01\n     NodeName=cpu01 CoreIDs=3-4\n   Licenses=matlab:3",
        header.format("empty") + "(null) Licenses=other",
    )
    site, warnings = SiteIndex.from_inventory(slurm_inventory), []
    holds = {r.name: build_reservation_holds(r, site, warnings) for r in snapshot.reservations}
    assert holds == {
        "firmware update": [Hold("/slurm/gpu01", "node"), Hold("/slurm/gpu02", "node")],
        "cores": [
            Hold("/slurm/cpu01/socket0/core3", "core"),
            Hold("/slurm/cpu01/socket1/core4", "core"),
            Hold("/slurm/licenses/matlab", "license", 3, False),
        ],
        "empty": [],
    }
    assert snapshot.reservations[0][1:3] == (START_TIME + 22 * 3600, START_TIME + 25 * 3600)
    assert "lacks: other" in warnings[0] and "empty is left out" in warnings[1]


def test_partitions_licences_and_topology_are_merged(slurm_inventory):
    snapshot = parse_snapshot(
        "PartitionName=batch\n   AllowGroups=ALL Default=YES DefaultTime=NONE MaxTime=01:00:00\n"
        "   Nodes=cpu[01-02,09]\n   State=DRAIN DefMemPerNode=UNLIMITED\n\n"
        "PartitionName=new AllowGroups=ALL Nodes=gpu01 State=UP DefMemPerCPU=7\n",
        "LicenseName=matlab\n    Total=9 Used=0\nLicenseName=cad@db\n    Total=2 Used=0\n",
        "SwitchName=leaf0 Level=0 Nodes=cpu01\nSwitchName=top Level=1 Nodes=cpu01 Switches=leaf0\n",
    )
    merged, warnings = merge_into(slurm_inventory, snapshot)
    resources = {resource.name: resource for resource in merged.resources}

    def list_members(name):
        path = resources[name].path
        return [edge.target.rpartition("/")[2] for edge in merged.edges if edge.source == path]

    batch = resources["batch"].properties
    assert (batch["max_time"], batch["default_time"], batch["default"]) == (3600, 3600, True)
    assert batch["default_memory_per_cpu"] == 1000  # the cluster's, which scontrol does not show
    assert resources["new"].properties["default_memory_per_cpu"] == 7
    assert [resources[name].size for name in ("matlab", "cad@db", "solver")] == [9, 2, 1]
    assert [list_members(name) for name in ("batch", "new", "leaf0", "top")] == [
        ["cpu01", "cpu02"],
        ["gpu01"],
        ["cpu01"],
        ["leaf0"],
    ]
    assert "cpu09" in warnings[0] and "stay as they are: gpu,whole" in warnings[1]
    statuses = get_listed_statuses(SiteIndex.from_inventory(merged), snapshot)
    assert statuses == {"/slurm/partitions/batch": "drained", "/slurm/partitions/new": "up"}
    assert merge_into(merged, snapshot)[0] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "saved: it is empty"),
        ("slurm_load_jobs error: timed out", "saved:1: expected the output"),
        (format_job(""), "saved:1:1: .*scontrol -d"),
        (format_job("", "CONFIGURING"), "saved:1:1: .*scontrol -d"),
        (format_job("", "PENDING") + "JobId=8 JobState=RUN", "saved:6:1: .*EndTime"),
        (format_job("Nodes=a CPU_IDs=x"), "saved:5:10: .*not a number"),
        (format_job("").replace("2025-06-02T", ""), "saved:4:2: .*SLURM_TIME_FORMAT"),
        (format_job("", "PENDING") * 2, "saved:6:1: .*also at saved:1"),
        ("JobId=1 JobName=cut", "saved:1:1: .*JobState"),
    ],
)
def test_errors_report_their_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_snapshot(text)


def test_corrupted_jobs_are_read_or_report_their_line(slurm_texts, slurm_inventory):
    rng = random.Random(2)
    paths = {resource.path for resource in slurm_inventory.resources}
    text = slurm_texts["jobs.txt"] + slurm_texts["reservations.txt"]
    for _ in range(300):
        index = rng.randrange(len(text))
        inserted_text = rng.choice(["", "9", "=", "(", ")", ":", ",", "\n", "-", "²", " "])
        corrupted = text[:index] + inserted_text + text[index + rng.randrange(3) :]
        try:
            holds_by_job = place_jobs(slurm_inventory, corrupted)[0]
        except InputError as error:
            assert error.position.line
        else:
            holds = [hold for job_holds in holds_by_job.values() for hold in job_holds]
            assert all(hold.path in paths and hold.amount > 0 for hold in holds)
