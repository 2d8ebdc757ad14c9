"""The job keys `begin`, `deadline`, `min-duration`, `owner-exclusive` and `reservation`."""

import pytest

from graphmatch import InputError, NoMatch

CONF = """
DefMemPerCPU=100
Licenses=seat:2
NodeName=n[1-2] CoresPerSocket=4 RealMemory=8000
PartitionName=p Nodes=ALL Default=YES
"""
RESERVATION = """
ReservationName=course StartTime=1970-01-01T01:00:00 EndTime=1970-01-01T02:00:00 Duration=01:00:00
   {resources} Flags=SPEC_NODES
   Users=ada Accounts=(null) State=INACTIVE
"""
WHOLE_NODE = "Nodes=n2 NodeCnt=1 CoreCnt=4"
TWO_CORES = "Nodes=n2 NodeCnt=1 CoreCnt=2\n     NodeName=n2 CoreIDs=2-3\n  "


@pytest.fixture
def two_nodes(cluster, tmp_path):
    (tmp_path / "slurm.conf").write_text(CONF)
    cluster.load(tmp_path / "slurm.conf")
    return cluster


@pytest.fixture
def add_reservation(two_nodes, tmp_path):
    def sync_reservation(resources):
        (tmp_path / "reservations.txt").write_text(RESERVATION.format(resources=resources))
        two_nodes.sync([tmp_path / "reservations.txt"], timezone="UTC", now=0)

    return sync_reservation


def list_nodes(job):
    return sorted({hold.path.split("/")[2] for hold in job.holds if hold.type in ("node", "core")})


def get_refusal(cluster, request, **options):
    with pytest.raises(NoMatch) as error:
        cluster.allocate(request, **options)
    return error.value


def test_job_does_not_start_before_begin(two_nodes):
    refusal = get_refusal(two_nodes, "--begin=now+100 -t1", now=0)
    assert (refusal.reason, refusal.shortfall.earliest) == ("busy", 100)
    job = two_nodes.reserve("--begin=now+100 -t1", now=0, job_id="a")
    assert (job.state, job.start) == ("reserved", 100)
    assert two_nodes.reserve("--begin=now+100 -t1", now=5, job_id="a").start == 100
    assert two_nodes.allocate({"rspec": "Core", "begin": 3}, now=5).start == 5


def test_pending_order_starts_once_its_begin_has_come(two_nodes):
    order = two_nodes.order({"rspec": "Core", "begin": 100, "duration": 10}, job_id="a")
    other = two_nodes.order({"rspec": "Core", "duration": 10}, job_id="b")
    waiting, started = two_nodes.schedule([order, other], now=0)
    assert (waiting.reason, waiting.estimated_start, started.reason) == ("busy", 100, None)
    assert two_nodes.schedule([order], now=100)[0].job.start == 100


def test_job_ends_by_its_deadline(two_nodes):
    assert get_refusal(two_nodes, "--deadline=now+100 -t2", now=0).reason == "impossible"
    assert two_nodes.allocate("--deadline=now+100 -N2 --exclusive", now=0).end == 100
    assert two_nodes.reserve("--deadline=now+160 -t1", now=0).start == 100
    with pytest.raises(NoMatch):
        two_nodes.reserve("--deadline=now+159 -t1", now=0)


def test_min_duration_gives_the_longest_time_that_fits(two_nodes):
    for node, start in (("n1", 600), ("n2", 900)):
        two_nodes.reserve(f"-w {node} --exclusive -t 60", start=start, now=0)
    ends = [
        two_nodes.allocate(f"--time-min=5 {options}", dry_run=True, now=0).end
        for options in ("-t 8", "-t 60", "-t 60 -N2", "-t 0")
    ]
    assert ends == [480, 900, 600, 900]
    assert get_refusal(two_nodes, "-t 60 --time-min=16", now=0).reason == "busy"
    with pytest.raises(InputError, match='"min-duration" exceeds "duration"'):
        two_nodes.allocate({"rspec": "Core", "duration": 5, "min-duration": 6})


def test_owner_exclusive_job_shares_nodes_only_with_its_owner(two_nodes, tmp_path):
    two_nodes.allocate("-t1", owner="bob", now=0)
    job = two_nodes.allocate("--exclusive=user -t2", owner="ada", now=0)
    assert list_nodes(job) == ["n2"]
    assert list_nodes(two_nodes.allocate("-w n2 -t1", owner="ada", now=0)) == ["n2"]
    two_nodes.export_backup(tmp_path / "backup.jsonl")
    two_nodes.reset()
    two_nodes.import_backup(tmp_path / "backup.jsonl")
    refusal = get_refusal(two_nodes, "-w n2 -t1", owner="bob", now=0)
    assert (refusal.reason, refusal.shortfall.earliest) == ("busy", 120)
    assert two_nodes.reserve("--exclusive=user -t1", owner="eve", now=0).start == 60
    with pytest.raises(NoMatch):
        two_nodes.grow(job, "-w n1", now=0)
    assert two_nodes.check() == []


def test_pass_does_not_refuse_an_owner_for_another(two_nodes):
    requests = [("-N2 --exclusive=user -t1", "ada"), ("-t1", "bob"), ("-t1", "ada")]
    orders = [
        two_nodes.order(text, job_id=f"q{index}", owner=owner)
        for index, (text, owner) in enumerate(requests)
    ]
    assert [decision.reason for decision in two_nodes.schedule(orders, now=0)] == [
        None,
        "busy",
        None,
    ]


def test_job_runs_in_its_reservation(two_nodes, add_reservation):
    add_reservation(WHOLE_NODE)
    assert two_nodes.reserve("--reservation=course -t 30", now=0).start == 3600
    job = two_nodes.allocate("--reservation=course -n3 -t 120", owner="ada", now=3700)
    assert (list_nodes(job), job.end, job.parent) == (["n2"], 7200, None)
    assert get_refusal(two_nodes, "--reservation=course", now=3700).reason == "busy"
    assert get_refusal(two_nodes, "--reservation=course -N2", now=3700).reason == "impossible"
    assert two_nodes.check() == []


def test_reservation_needs_its_name_and_one_of_its_users(two_nodes, add_reservation):
    add_reservation(WHOLE_NODE)
    with pytest.raises(InputError, match=r'--reservation: unknown reservation "cours".*"course"'):
        two_nodes.allocate("--reservation=cours", now=3700)
    with pytest.raises(InputError, match='is not for "bob"'):
        two_nodes.allocate("--reservation=course", owner="bob", now=3700)


def test_job_in_a_reservation_of_cores_gets_only_those(two_nodes, add_reservation):
    add_reservation(TWO_CORES)
    assert get_refusal(two_nodes, "--reservation=course -n3", now=3700).reason == "impossible"
    job = two_nodes.allocate("--reservation=course -n2", now=3700)
    cores = [hold.path for hold in job.holds if hold.type == "core"]
    assert cores == ["/slurm/n2/socket0/core2", "/slurm/n2/socket0/core3"]


def test_backfill_shortens_a_job_with_a_min_duration(two_nodes):
    two_nodes.allocate("--exclusive -t 10", now=0)
    head = two_nodes.order("-N2 --exclusive -t 5", job_id="head")
    flexible = two_nodes.order("-t 60 --time-min=5", job_id="flexible")
    waiting, started = two_nodes.schedule([head, flexible], now=0)
    assert (waiting.estimated_start, started.job.end) == (600, 600)
