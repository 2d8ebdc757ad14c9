"""Replays on the test run's own cluster, which needs no temporary server."""

import csv
import random

import pytest

import graphmatch
from graphmatch import InputError
from graphmatch.simulation.demands import RequestFactory
from graphmatch.simulation.machines import open_idle_fork
from graphmatch.simulation.trace_files import read_trace_file
from tests.simulation.helpers import WEEK, build_cluster, format_swf_job, get_column, write_lines

GPU_CLUSTER = {
    "resources": [
        {
            "type": "node",
            "names": "n[0-3]",
            "properties": {"watts": 500},
            "contains": [
                {"type": "core", "count": 4},
                {"type": "gpu", "count": 2},
                {"type": "memory", "size": 8, "unit": "GiB"},
            ],
        },
        {"type": "switch", "names": "leaf[0-1]"},
    ],
    "links": ["(leaf0)-[has-a]->(n[0-1])", "(leaf1)-[has-a]->(n[2-3])"],
}


def write_sacct(directory, jobs):
    """Write `jobs` of (user, submit, start, end, TRES), with times in seconds after one day."""
    lines = ["JobID|User|Submit|Start|End|AllocTRES"]
    for number, (user, *times, tres) in enumerate(jobs, start=1):
        dates = [f"1970-01-02T00:{time // 60:02}:{time % 60:02}" for time in times]
        lines.append("|".join([str(number), user, *dates, tres]))
    return write_lines(directory, lines, "trace.sacct")


def generate_jobs(seed, core_count, job_count=120):
    """Return (submit, run time, size, time limit) tuples with many simultaneous events."""
    generator, submit, jobs = random.Random(seed), 0, []
    for _ in range(job_count):
        submit += generator.choice([0, 0, 10, 20, 60])
        run_time = 10 * generator.randint(1, 12)
        size = generator.choice([1, 1, 2, 3, generator.randint(1, core_count)])
        jobs.append((submit, run_time, size, run_time + generator.choice([0, 10, 200])))
    return jobs


def write_jobs(directory, jobs, waits=None):
    lines = [
        format_swf_job(
            i, submit, run, size, limit=limit, wait=waits[i] if waits else -1, user=i % 5
        )
        for i, (submit, run, size, limit) in enumerate(jobs)
    ]
    return write_lines(directory, lines)


def count_processors(jobs, core_count, allows_backfill):
    """Return the starts that the textbook's FCFS or EASY gives, by counting cores."""
    starts, queue, running = {}, [], []
    times = {job[0] for job in jobs}
    while times:
        times.remove(now := min(times))
        running = [index for index in running if starts[index] + jobs[index][1] > now]
        queue += [index for index, job in enumerate(jobs) if job[0] == now]
        free, shadow, spare = core_count - sum(jobs[index][2] for index in running), None, 0
        for index in queue[:]:
            _, run_time, size, limit = jobs[index]
            is_short = shadow is None or now + limit <= shadow
            if size <= free and (is_short or size <= spare):
                starts[index], free, spare = now, free - size, spare - (not is_short) * size
                queue.remove(index)
                running.append(index)
                times.add(now + run_time)
            elif not allows_backfill:
                break
            elif shadow is None:
                ends = [(starts[other] + jobs[other][3], jobs[other][2]) for other in running]
                spares = ((t, free - size + sum(n for e, n in ends if e <= t)) for t, _ in ends)
                shadow, spare = min(pair for pair in spares if pair[1] >= 0)
    return [starts[index] for index in range(len(jobs))]


@pytest.mark.parametrize(("node_count", "cores_per_node"), [(12, 1), (3, 4)])
def test_starts_equal_those_of_counting_processors(cluster, tmp_path, node_count, cores_per_node):
    cluster.load(build_cluster(node_count, cores_per_node))
    for seed, backfill in enumerate(["fcfs", "easy", "easy", "easy"]):
        jobs = generate_jobs(seed, 12)
        result = graphmatch.replay(write_jobs(tmp_path, jobs), cluster=cluster, backfill=backfill)
        assert get_column(result, "start") == count_processors(jobs, 12, backfill == "easy")


def test_waits_slowdown_and_prediction(cluster, tmp_path):
    cluster.load(build_cluster(1, 4))
    jobs = [(0, 100, 3, 120), (1, 50, 4, 50), (2, 60, 1, 60), (3, 200, 1, 200), (4, 9, 5, 9)]
    result = graphmatch.replay(write_jobs(tmp_path, jobs, [0, 5, 10, 15, 20]), cluster=cluster)
    assert get_column(result, "wait") == [0, 99, 0, 147]
    assert get_column(result, "predicted_start")[:3] == [None, 120, None]
    (run,) = result.runs
    assert (run["mean_wait"], run["median_wait"], run["max_wait"]) == (61.5, 0, 147)
    assert run["mean_bounded_slowdown"] == pytest.approx((1 + 149 / 50 + 1 + 347 / 200) / 4)
    assert run["utilization"] == pytest.approx({"node": 1, "core": 760 / (4 * 350)})
    assert run["skipped"] == {"more than the cluster has": 1}
    assert (run["recorded"]["jobs"], run["recorded"]["mean_wait"]) == (4, 7.5)
    assert "fair share are not modelled" in result.notes[-1]


def test_gpus_memory_power_and_switches_are_measured(cluster, tmp_path):
    cluster.load(GPU_CLUSTER)
    jobs = [
        ("ada", 0, 0, 100, "cpu=12,gres/gpu=3,mem=6G,node=3"),
        ("bob", 0, 0, 200, "cpu=1,mem=8G,node=1"),
        ("bob", 0, 0, 200, "cpu=1,gres/gpu=3,node=1"),
    ]
    (run,) = graphmatch.replay(write_sacct(tmp_path, jobs), cluster=cluster).runs
    expected = {"node": 2.5 / 4, "core": 7 / 16, "gpu": 1.5 / 8, "memory": 11 / 32}
    assert run["utilization"] == pytest.approx(expected)
    assert run["stranded_gpus"] == pytest.approx(1.5 + 2)
    assert (run["mean_watts"], run["mean_switches"]) == (pytest.approx(1250), 2)
    assert run["skipped"] == {"more than the cluster has": 1}


def test_feedback_keeps_the_think_time_and_each_users_order(cluster, tmp_path):
    cluster.load(build_cluster(1))
    lines = [
        format_swf_job(1, 0, 100, 1, wait=0, user=1),
        format_swf_job(2, 0, 10, 1, wait=0, user=2),  # waits 100 s longer than recorded
        format_swf_job(3, 5, 1, 2, wait=0, user=2),  # too large, so it ends as recorded
        format_swf_job(4, 15, 10, 1, wait=0, user=2),  # 5 s after job 2 ends
        format_swf_job(5, 16, 10, 1, wait=0, user=2),  # does not depend on job 4
        format_swf_job(6, 500, 10, 1, wait=0),
    ]
    result = graphmatch.replay(write_lines(tmp_path, lines), cluster=cluster, feedback=True)
    assert get_column(result, "submit") == [0, 0, 115, 116, 500]
    assert (result.runs[0]["mean_lateness"], result.runs[0]["max_lateness"]) == (40, 100)


@pytest.mark.parametrize("backfill", ["easy", "conservative"])
def test_feedback_reproduces_a_record_with_the_same_waits(cluster, tmp_path, backfill):
    cluster.load(build_cluster(12))
    jobs, options = generate_jobs(7, 12), {"cluster": cluster, "backfill": backfill}
    waits = get_column(graphmatch.replay(write_jobs(tmp_path, jobs), **options), "wait")
    assert max(waits) > 100
    trace = write_jobs(tmp_path, jobs, waits)
    result = graphmatch.replay(trace, feedback=True, **options)
    assert get_column(result, "submit") == [job[0] for job in jobs]
    assert get_column(result, "wait") == waits
    slower = graphmatch.replay(trace, cluster=cluster, backfill="fcfs", feedback=True)
    assert slower.runs[0]["mean_lateness"] > 0


def run_live_passes(cluster, trace, backfill, policy):
    """Give `trace` to `Cluster.schedule`, with one pass at each end and each submission."""
    with open_idle_fork(cluster.connection_config) as uow:
        factory = RequestFactory(uow, trace.demands)
        requests = list(map(factory.get_request, trace.demands, trace.time_limits, strict=True))
    queue, ends, times = [], {}, set(trace.submit_times)
    while times:
        times.remove(now := min(times))
        queue += [
            cluster.order(request, job_id=job_id, owner=user, policy=policy)
            for request, job_id, user, submit_time in zip(
                requests, trace.ids, trace.users, trace.submit_times, strict=True
            )
            if submit_time == now
        ]
        decisions = cluster.schedule(queue, backfill=backfill, release=ends.pop(now, []), now=now)
        queue = [order for order, each in zip(queue, decisions, strict=True) if not each.job]
        for job_id in (decision.id for decision in decisions if decision.job):
            times.add(end := now + trace.run_times[trace.ids.index(job_id)])
            ends.setdefault(end, []).append(job_id)


@pytest.mark.parametrize(("backfill", "policy"), [("easy", "pack"), ("conservative", "spread")])
def test_a_saved_replay_has_the_jobs_of_the_live_schedule(cluster, tmp_path, backfill, policy):
    generator, jobs = random.Random(3), []
    for submit in range(0, 200, 5):
        nodes, cores, gpus = (generator.randint(low, 3) for low in (1, 1, 0))
        tres = f"cpu={nodes * cores},gres/gpu={nodes * min(2, gpus)},mem={nodes * 3}G,node={nodes}"
        jobs.append(("ada", submit, submit, submit + generator.randint(5, 40), tres))
    cluster.load(GPU_CLUSTER)
    trace, backup = write_sacct(tmp_path, jobs), tmp_path / "backup.jsonl"
    run_live_passes(cluster, read_trace_file(trace), backfill, policy)
    live_jobs, events = cluster.jobs(), cluster.events()
    result = graphmatch.replay(
        trace, cluster=cluster, backfill=backfill, policy=policy, save=backup
    )
    assert (cluster.jobs(), cluster.events()) == (live_jobs, events)
    assert len(live_jobs) == 40 and result.runs[0]["max_wait"] > 30

    cluster.import_backup(backup, replace=True)
    assert cluster.check() == []
    fields = ("id", "start", "end", "released", "holds", "slots", "owner", "policy")
    saved, expected = (
        [[*job.matches, *(getattr(job, name) for name in fields)] for job in each]
        for each in (cluster.jobs(), live_jobs)
    )
    assert saved == expected
    history = graphmatch.replay(cluster, backfill=backfill)
    assert get_column(history, "start") == get_column(result, "start")
    assert get_column(history, "recorded_wait") == get_column(result, "wait")


def test_the_stored_history_is_replayed_on_an_idle_cluster(cluster):
    cluster.load(GPU_CLUSTER)
    cluster.allocate({"rspec": {"type": "node", "count": 3}, "duration": 500}, job_id="a", now=0)
    cluster.allocate("core", within="a", now=0)
    cluster.reserve({"rspec": {"type": "node", "count": 2}, "duration": 50}, job_id="b", now=10)
    cluster.release(cluster.reserve("core", start=9000, now=10), now=20)
    memory = {"path": "/n3/memory0", "amount": 2, "exclusive": False}
    cluster.adopt("c", ["/n3/core0", "/n3/gpu1", memory], now=30)
    cluster.release_many(["a", "c"], now=100)
    cluster.start("b", now=500)
    cluster.adopt("d", ["/n3"], now=500)
    cluster.release_many(["b", "d"], now=550)
    cluster.allocate("node=4", now=600)
    result = graphmatch.replay(cluster)
    assert get_column(result, "job") == ["a", "b", "c", "d"]
    assert get_column(result, "start") == [0, 100, 30, 500]
    assert get_column(result, "recorded_wait") == [None, 490, None, None]
    assert result.runs[0]["utilization"]["gpu"] == pytest.approx((600 + 200 + 70 + 100) / 8 / 550)
    assert result.to_dict()["skipped"] == {"nested": 1, "not started": 1, "still running": 1}


@pytest.mark.parametrize(
    ("quota", "expected_waits"),
    [
        ("none", [0, 0, 0, 0]),
        ("ada,bob:gpu=2", [0, 100, 200, 0]),
        ("*:gpu=2; eve:memory=1GiB", [0, 100, 0]),
        (None, [0, 100, 0, 0]),  # the stored one
    ],
)
def test_a_quota_delays_only_its_owners(cluster, tmp_path, quota, expected_waits):
    cluster.load(GPU_CLUSTER)
    stored = cluster.set_quota("chemistry", {"memory": "3 GiB"}, owners=["ada", "absent"])
    jobs = [(user, 0, 0, 100, "cpu=1,gres/gpu=2,mem=2G") for user in ("ada", "ada", "bob", "eve")]
    trace, backup = write_sacct(tmp_path, jobs), tmp_path / "backup.jsonl"
    result = graphmatch.replay(trace, cluster=cluster, quota=quota, save=backup)
    assert get_column(result, "wait") == expected_waits
    assert result.runs[0]["skipped"].get("larger than a quota", 0) == 4 - len(expected_waits)
    assert cluster.quotas() == [stored]
    if quota is None:
        cluster.import_backup(backup, replace=True)
        assert [each.limits for each in cluster.quotas()] == [stored.limits]
        assert cluster.check() == []


def test_a_reload_during_a_run_is_reported(cluster):
    cluster.load(GPU_CLUSTER)
    with open_idle_fork(cluster.connection_config) as uow:
        cluster.load(build_cluster(1))
        with pytest.raises(graphmatch.Conflict, match="reloaded"):
            uow.anchors.list_properties()


def test_what_the_cluster_lacks_is_reported(cluster):
    cluster.load(build_cluster(30, 32))
    cluster.set_status("node0", "down")
    notes = "\n".join(graphmatch.replay(WEEK, cluster=cluster).notes)
    assert 'no partition "batch"' in notes and "no memory" in notes
    assert "stay so throughout: 1." in notes and "Skipped jobs: " in notes


def test_users_text_stays_text_in_the_files(cluster, tmp_path):
    cluster.load(GPU_CLUSTER)
    trace = write_sacct(tmp_path, [("=1+1", 0, 0, 9, "cpu=1,license/<b>=1")])
    result = graphmatch.replay(trace.rename(tmp_path / "<i>.sacct"), cluster=cluster)
    result.write_files(tmp_path / "new" / "output")
    with (tmp_path / "new" / "output" / "jobs.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["run"], row["job"], row["user"], row["wait"]) == ("easy", "1", "'=1+1", "0")
    body = (tmp_path / "new" / "output" / "report.html").read_text().rpartition("<main>")[2]
    assert "&lt;i&gt;.sacct" in body and "licence &quot;&lt;b&gt;" in body


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"backfill": "eazy"}, 'Did you mean "easy"'),
        ({"policy": ["pack", "spred"]}, 'Did you mean "spread"'),
        ({"quota": "gpu=16"}, "Write USERS:LIMITS"),
        ({"quota": "usr1:gpu=16"}, 'no job of the user "usr1". Did you mean "user1"'),
        ({"cluster": "header"}, "no header MaxProcs"),
        ({"cluster": "missing.yaml"}, "missing.yaml: cannot read it"),
        ({"backfill": list(range(65))}, "at most 8 clusters and 64 runs"),
        ({"save": "missing/backup.jsonl"}, "its directory does not exist"),
    ],
)
def test_bad_options_are_refused_before_any_run(options, expected):
    with pytest.raises(InputError, match=expected):
        graphmatch.replay(WEEK, **options)
