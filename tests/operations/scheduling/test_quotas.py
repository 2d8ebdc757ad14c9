"""Quotas in every operation that adds or lengthens a hold, and their storage."""

import io
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphmatch
from graphmatch import InputError, Job, NoMatch
from graphmatch.operations import allocate
from tests.operations.jobs.helpers import assert_fails, get_held_names
from tests.operations.scheduling.helpers import (
    build_request,
    load_identical_nodes,
    summarize_decisions,
)


@pytest.fixture(params=["pages", "snapshot"])
def limited(small, request):
    """`small` with 4 GPUs for ada and bob, on a connection with or without a snapshot."""
    small.set_quota("chemistry", {"gpu": 4}, owners=["ada", "bob"])
    with graphmatch.connect() as cluster:
        snapshots = cluster._transactions.snapshots
        if request.param == "pages":
            snapshots.take = lambda is_writer: None
        else:
            snapshots.put(cluster._transactions.build_snapshot())
        yield cluster


def _request_gpus(count, duration=None):
    return build_request(count, duration, "Gpu")


def _run_statement(cluster, text):
    cluster._database.run_transaction(lambda transaction: transaction.run(text, {}))


def test_owners_share_a_limit_that_counts_the_contents_of_nodes(limited):
    node = limited.allocate(build_request(1, rspec="Node"), owner="ada")
    limited.allocate(_request_gpus(1), owner="bob")
    limited.allocate(_request_gpus(2), owner="ada", within=node)
    limited.maintain("rack1", "+1h", owner="ada")
    with assert_fails(limited, "quota") as raised:
        limited.allocate(_request_gpus(2, 60), owner="bob")
    assert str(raised.value) == (
        'Refused: quota. The quota "chemistry" limits gpu to 4, with 3 in use. The job needs 2.'
    )
    assert [quota.used for quota in limited.quotas()] == [{"gpu": 3}]
    with assert_fails(limited, "impossible"):
        limited.allocate(_request_gpus(17), owner="bob")
    assert limited.allocate(_request_gpus(2, 60), owner="eve").state == "allocated"
    results = limited.allocate_many([_request_gpus(1, 60)] * 2, owner="ada")
    assert [isinstance(result, Job) for result in results] == [True, False]


def test_a_limit_applies_to_each_moment(limited):
    limited.allocate(_request_gpus(3, 100), owner="ada", now=0)
    limited.reserve(_request_gpus(3, 100), start=150, owner="bob", now=0)
    with assert_fails(limited, "quota", "with 3 booked at 150"):
        limited.reserve(_request_gpus(2, 60), start=100, owner="ada", now=0)
    assert limited.reserve(_request_gpus(2, 60), owner="ada", now=0).start == 250
    assert limited.reserve(_request_gpus(2, 50), owner="ada", now=0).start == 100
    assert limited.allocate(_request_gpus(1), owner="ada", now=0).state == "allocated"
    with assert_fails(limited, "quota"):
        limited.reserve(_request_gpus(5, 10), owner="ada", now=0)


def test_changes_to_a_job_stay_within_the_quota(limited):
    job = limited.allocate(_request_gpus(2, 100), owner="ada", now=0)
    elsewhere = _request_gpus(3, 100) | {"where": "name in [node6, node7]"}
    reservation = limited.reserve(elsewhere, start=150, owner="bob", now=0)
    for change in (
        lambda: limited.grow(job, 3, now=0),
        lambda: limited.grow(job, build_request(2, rspec="Node"), now=0),
        lambda: limited.extend(job, 51, now=0),
        lambda: limited.start(reservation, now=0),
    ):
        with assert_fails(limited, "quota", "chemistry"):
            change()
    limited.extend(job, 50, now=0)
    limited.grow(job, 2, now=0)
    with assert_fails(limited, "quota"):  # `job` is past its end, but still holds its GPUs
        limited.start(reservation, now=150)
    limited.release(job, now=150)
    assert limited.start(reservation, now=150).state == "allocated"


def test_facts_are_recorded_above_a_quota_and_may_continue(limited):
    job = limited.allocate(_request_gpus(2, 100), owner="ada", now=0)
    limited.adopt("elsewhere", ["rack1"], now=0, owner="bob")
    assert limited.quotas()[0].used == {"gpu": 10}
    assert limited.replace(job, job.holds[0].path, now=0).holds != job.holds
    assert limited.allocate("Core", owner="ada", now=0).state == "allocated"
    with assert_fails(limited, "quota"):
        limited.extend(job, 1, now=0)


def test_a_phase_counts_only_while_it_lasts(limited):
    gpus = {"type": "Gpu", "count": 4, "phase": {"offset": 50, "length": 10}}
    limited.allocate(build_request(1, 100, **{"job-resources": gpus}), owner="ada", now=0)
    assert limited.reserve(_request_gpus(1, 51), owner="ada", now=0).start == 60
    assert limited.reserve(_request_gpus(4, 50), owner="ada", now=0).start == 0


def test_ranges_and_alternatives_adapt_to_the_quota(limited):
    def count_holds(request):
        return len(limited.allocate(request, owner="ada", dry_run=True, now=0).holds)

    limited.allocate(_request_gpus(1), owner="ada", now=0)
    assert count_holds(_request_gpus("2-16")) == 3
    assert count_holds(build_request("1+", rspec="Node")) == 1
    assert count_holds({"any-of": [_request_gpus(4), build_request(7)]}) == 7
    moldable = {"tasks": "1-8", "rspec": "Gpu", "work": "6 gpu-hours"}
    assert limited.allocate(moldable, owner="ada", now=0).end == 7200


def test_a_job_with_a_minimum_duration_ends_where_the_quota_does(limited):
    limited.reserve(_request_gpus(3, 100), start=150, owner="bob", now=0)
    flexible = _request_gpus(2, 500) | {"min-duration": 50}
    assert limited.allocate(flexible, owner="ada", now=0).end == 150


def test_nodes_that_count_for_less_are_chosen_when_needed(cluster):
    nodes = [
        {"type": "node", "names": f"{name}[0-1]", "contains": [{"type": "core", "count": 4}, *gpus]}
        for name, gpus in [("big", [{"type": "gpu", "count": 4}]), ("mid", [{"type": "gpu"}])]
    ]
    cluster.load({"resources": nodes})
    cluster.set_quota("ada", {"gpu": 6}, "ada")
    job = cluster.allocate(build_request(3, rspec="Node"), owner="ada", policy="first")
    assert get_held_names(job) == ["big0", "mid0", "mid1"]
    cluster.release(job)
    job = cluster.allocate(build_request(1, rspec="Node", prefer="name = mid0"), owner="bob")
    cluster.set_quota("bob", {"gpu": 3}, "bob")
    cluster.allocate(build_request(1, rspec="Node", where="name = mid1"))
    with assert_fails(cluster, "quota"):
        cluster.replace(job, "mid0")


@pytest.mark.parametrize("seed", range(6))
def test_one_kind_of_slot_is_granted_whenever_some_nodes_fit_the_limit(cluster, seed):
    rng = random.Random(seed)
    sizes = [(rng.choice([2, 4, 8, 16]), rng.choice([0, 1, 2, 4])) for _ in range(7)] + [(16, 1)]
    nodes = [
        {
            "type": "node",
            "contains": [{"type": "core", "count": cores}] + [{"type": "gpu"}] * gpus,
        }
        for cores, gpus in sizes
    ]
    cluster.load({"resources": nodes})

    def is_granted(request, limits):
        cluster.set_quota("ada", limits, "ada")
        (result,) = cluster.allocate_many([request], owner="ada", dry_run=True)
        return isinstance(result, Job)

    for count, gpus in [(1, 1), (2, 1), (2, 2), (3, 1)]:
        core_counts = sorted(cores for cores, gpu_count in sizes if gpu_count >= gpus)
        if len(core_counts) >= count:
            request, least = f"slot={count}/node/gpu={gpus}", sum(core_counts[:count])
            assert is_granted(request, {"core": least}), request
            assert not is_granted(request, {"core": least - 1}), request
    capacities = sorted((min(cores // 2, gpus) for cores, gpus in sizes), reverse=True)
    for node_count in (1, 2, 3):
        task_count = sum(capacities[:node_count])
        assert is_granted(f"slot={task_count}/[core=2;gpu]", {"node": node_count})
        assert not is_granted(f"slot={task_count + 1}/[core=2;gpu]", {"node": node_count})


def test_a_rack_of_nodes_that_count_for_less_is_found(cluster):
    def build_rack(*core_counts):
        nodes = [{"type": "node", "contains": [{"type": "core", "count": n}]} for n in core_counts]
        return {"type": "rack", "contains": nodes}

    cluster.load({"resources": [build_rack(8, 2), build_rack(8, 2), build_rack(4, 4, 8)]})
    cluster.set_quota("ada", {"core": 8}, "ada")
    job = cluster.allocate("rack{-x}/slot=2/node", owner="ada", policy="first")
    assert get_held_names(job) == ["node4", "node5", "rack2"]


def test_a_partly_held_node_counts_once(cluster):
    load_identical_nodes(cluster, 4, core_count=4)
    cluster.set_quota("ada", {"node": 1}, "ada")
    cluster.allocate(build_request(3), owner="eve")
    jobs = [cluster.allocate(build_request(2), owner="ada") for _ in range(2)]
    assert {hold.path.split("/")[1] for job in jobs for hold in job.holds} == {"node1"}
    assert cluster.quotas()[0].used == {"node": 1}
    with assert_fails(cluster, "quota"):
        cluster.allocate("Core", owner="ada")


def test_limits_on_pools_have_units(small):
    quota = small.set_quota("ada", {"Memory": "0.2 TB", "licence": 3}, "ada")
    assert (quota.limits, quota.units) == ({"license": 3, "memory": 0.2}, {"memory": "TB"})
    small.allocate(build_request(1, rspec="Node"), owner="ada")
    small.allocate({"rspec": {"type": "Memory", "count": 72}}, owner="ada")
    with assert_fails(small, "quota", "limits memory to 0.2 TB, with 0.2 TB in use"):
        small.allocate({"rspec": {"type": "Memory", "count": 1}}, owner="ada")
    with assert_fails(small, "quota", "limits license to 3"):
        small.allocate({"rspec": {"type": "License", "count": 4}}, owner="ada")


@pytest.mark.parametrize("backfill", ["fcfs", "easy", "conservative"])
def test_a_job_over_its_quota_blocks_nobody(small, backfill):
    small.set_quota("ada", {"gpu": 4}, "ada")
    queue = [(3, "ada"), (2, "ada"), (2, "bob"), (1, "ada"), (16, "bob"), (16, "ada")]
    orders = [small.order(_request_gpus(count, 100), owner=owner) for count, owner in queue]
    decisions = small.schedule(orders, backfill=backfill, now=0)
    expected = ["started", "quota", "started", "started", ("busy", 100), "quota"]
    assert summarize_decisions(decisions) == expected
    assert decisions[1].message == 'The quota "ada" limits gpu to 4, with 3 in use.'


@pytest.mark.parametrize("backfill", ["easy", "conservative"])
def test_backfill_leaves_a_reservation_its_quota(small, backfill):
    small.set_quota("ada", {"gpu": 8}, "ada")
    small.allocate(_request_gpus(12, 100), now=0)
    requests = [_request_gpus(8, 100), _request_gpus(1, 200), _request_gpus(1, 100)]
    orders = [small.order(request, owner="ada") for request in requests]
    decisions = small.schedule(orders, backfill=backfill, now=0)
    assert summarize_decisions(decisions) == [("busy", 100), "quota", "started"]


def test_bookings_equal_those_of_a_counting_model(limited):
    rng, bookings = random.Random(0), {}

    def fits(count, start, end, ignored_id=None):
        others = [booking for job_id, booking in bookings.items() if job_id != ignored_id]
        return all(
            count + sum(size for size, first, last in others if first <= time < last) <= 4
            for time in range(start, end, 10)
        )

    for _ in range(40):
        count, duration = rng.randint(1, 3), 10 * rng.randint(1, 6)
        action, job_id = rng.random(), rng.choice(list(bookings) or [None])
        if job_id and action < 0.2:
            del bookings[limited.release(job_id, now=0).id]
        elif job_id and action < 0.5:
            count, start, end = bookings[job_id]
            try:
                limited.extend(job_id, duration, now=0)
            except NoMatch as refusal:
                assert refusal.reason == "busy" or not fits(count, start, end + duration, job_id)
            else:
                assert fits(count, start, end + duration, job_id)
                bookings[job_id] = (count, start, end + duration)
        else:
            owner = rng.choice(["ada", "bob"])
            job = limited.reserve(_request_gpus(count, duration), owner=owner, now=0)
            assert job.start == next(t for t in range(0, 9999, 10) if fits(count, t, t + duration))
            bookings[job.id] = (count, job.start, job.end)


@pytest.mark.parametrize("lock_step_limit", [allocate.LOCK_STEP_LIMIT, 0])
def test_racing_clients_never_exceed_a_quota(small, monkeypatch, lock_step_limit):
    """With a `lock_step_limit` of 0, every allocation is searched for outside the lock."""
    monkeypatch.setattr(allocate, "LOCK_STEP_LIMIT", lock_step_limit)
    small.set_quota("chemistry", {"core": 9}, ["ada", "bob"])

    def book_cores(index):
        with graphmatch.connect() as cluster:
            for rank in range(5):
                # Each client uses a node of its own, so that only the quota is contended.
                request = build_request(1, where=f"name = node{index}")
                order = cluster.order(request, owner=["ada", "bob"][rank % 2])
                cluster.submit([order]) if index else cluster.schedule([order])

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(book_cores, range(4)))
    assert len(small.jobs()) == 9


def test_other_connections_see_each_change(small, limited):
    def is_granted():
        return isinstance(limited.allocate_many([_request_gpus(5)], owner="ada")[0], Job)

    assert not is_granted()
    small.set_quota("chemistry", {"gpu": 10}, "ada")
    assert is_granted()
    other = small.allocate(_request_gpus(1), owner="ada")
    assert not is_granted()
    small.release(other)
    assert [is_granted(), is_granted()] == [True, False]
    assert [small.delete_quota("chemistry"), small.delete_quota("chemistry")] == [True, False]
    assert is_granted()


def test_quotas_survive_backups_and_reloads_but_not_a_reset(small):
    inventory, empty, backup = small.inventory(), io.BytesIO(), io.BytesIO()
    small.export_backup(empty)
    small.allocate(_request_gpus(3), owner="ada")
    quota = small.set_quota("a/b", {"gpu": 2, "memory": "1TiB"}, ["ada"])
    assert small.set_quota("a/b", {"memory": "1TiB", "gpu": 2}, ["ada", "ada"]) == quota
    assert [event.kind for event in small.events()].count("quota") == 1
    small.export_backup(backup)
    small.import_backup(io.BytesIO(empty.getvalue()), replace=True)
    assert small.quotas() == []
    small.import_backup(io.BytesIO(backup.getvalue()), replace=True)
    small.load(inventory)
    assert (small.quotas(), small.check()) == ([quota], [])
    with assert_fails(small, "quota"):
        small.allocate("Gpu", owner="ada")
    small.reset()
    small.load(inventory)
    assert (small.quotas(), len(small.query("MATCH (q:LedgerQuota) RETURN q.id"))) == ([], 0)


@pytest.mark.parametrize(
    ("statement", "kind", "message"),
    [
        ("MATCH (q:LedgerQuota) SET q.limits = [2.0, 9.0]", "quota", "gpu to 2, but"),
        ("MATCH (q:LedgerQuota) SET q.limits = [9.0, 1.0]", "quota", "under it hold 2"),
        ("MATCH (q:LedgerQuota) SET q.owners = []", "quota", "lacks owners"),
        ("MATCH (q:LedgerQuota) REMOVE q.limits", "unreadable", "the quotas"),
        ("MATCH (l:Ledger) REMOVE l.quota_stamp", "quota", "no quota_stamp"),
    ],
)
def test_check_reports_a_damaged_quota(small, statement, kind, message):
    small.set_quota("ada", {"gpu": 4, "node": 2}, "ada")
    small.allocate(build_request(1, rspec="Node"), owner="ada")
    small.allocate("Gpu", owner="ada")
    _run_statement(small, statement)
    with graphmatch.connect() as cluster:
        [violation] = cluster.check()
    assert violation.kind == kind
    assert message in violation.message
    small.reset()


def test_bad_quotas_are_refused(small):
    for name, limits, owners, message in [
        ("", {"gpu": 1}, "ada", "a quota's name"),
        ("a", {}, "ada", "limits must map"),
        ("a", {"gpus": 1}, "ada", 'Did you mean "gpu"'),
        ("a", {"gpu": 1, "GPU": 2}, "ada", "two limits"),
        ("a", {"gpu": -1}, "ada", "a number from 0"),
        ("a", {"gpu": float("nan")}, "ada", "a number from 0"),
        ("a", {"gpu": 1.5}, "ada", "whole number"),
        ("a", {"memory": "4 W"}, "ada", "measured in GB"),
        ("a", {"gpu": 1}, [], "owners"),
        ("a", {"gpu": 1}, None, "owners"),
        ("a", {"gpu": 1}, [7], "an owner"),
    ]:
        with assert_fails(small, InputError, message):
            small.set_quota(name, limits, owners)
