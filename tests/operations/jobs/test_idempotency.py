"""A repeated job id returns its job only for the same call; a batch reports what it committed."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphmatch
from graphmatch import Conflict, InputError, Job, Unavailable

ONE_NODE = {"tasks": 1, "rspec": "node", "duration": "1h"}


@pytest.mark.parametrize("start", ["+2h", 7200, "1970-01-01T02:00Z"])
def test_a_reservation_is_safe_to_repeat_later_and_after_it_started(small, start):
    job = small.reserve(ONE_NODE, job_id="a", start=start, now=0)
    assert small.reserve(ONE_NODE, job_id="a", start=start, now=5) == job
    started = small.start(job, now=9000)
    assert small.reserve(ONE_NODE, job_id="a", start=start, now=9001) == started


@pytest.mark.parametrize(
    "options",
    [
        {"reserve": True, "start": "+3h"},
        {"reserve": True, "start": 9000},
        {"reserve": True, "start": "+2h", "lease": "5m"},
        {"reserve": True},
        {},
    ],
)
def test_an_id_with_another_start_or_lease_is_a_conflict(small, options):
    job = small.reserve(ONE_NODE, job_id="a", start="+2h", now=0)
    with pytest.raises(Conflict, match="another start or lease"):
        small.allocate(ONE_NODE, job_id="a", now=5, **options)
    assert small.jobs() == [job]


def test_the_id_of_a_released_job_is_a_conflict(small):
    small.release_many([small.allocate("node=1", job_id="a"), small.adopt("b", ["node7"])])
    with pytest.raises(Conflict, match="has been released"):
        small.allocate("node=1", job_id="a")
    with pytest.raises(Conflict, match="has been released"):
        small.adopt("b", ["node7"])


def test_a_single_id_is_not_iterated(small):
    job = small.allocate("node=1", job_id="j1")
    assert small.jobs(ids="j1") == small.jobs(ids=job) == [job]
    with pytest.raises(InputError, match="job_ids is a list"):
        small.allocate_many(["node=1", "node=1"], job_ids="ab")


@pytest.fixture
def large_cluster(cluster):
    node = {"type": "node", "count": 66, "contains": [{"type": "core", "count": 32}]}
    cluster.load({"resources": [node]})
    return cluster


def test_a_conflicting_id_late_in_a_batch_allocates_nothing(large_cluster):
    other = large_cluster.allocate("slot/core", job_id="x2060", owner="other")
    with pytest.raises(Conflict, match="x2060"):
        large_cluster.allocate_many(["slot/core"] * 2100, job_ids=[f"x{n}" for n in range(2100)])
    assert large_cluster.jobs() == [other]


def test_an_input_error_after_a_commit_is_a_result(large_cluster):
    ids = [*(f"x{n}" for n in range(2099)), "x2098"]
    *jobs, error = large_cluster.allocate_many(["slot/core"] * 2099 + ["slot/core=2"], job_ids=ids)
    assert isinstance(error, Conflict)
    assert [job.id for job in jobs] == [job.id for job in large_cluster.jobs()] == ids[:-1]


def test_an_outage_after_a_commit_is_a_result(large_cluster):
    class ClosingOrders(list):
        """Closes the connection when the orders of the second transaction are read."""

        def __getitem__(self, index):
            if isinstance(index, slice) and index.start:
                connection.close()
            return super().__getitem__(index)

    connection = graphmatch.connect()
    orders = ClosingOrders([connection.order("slot/core")] * 2100)
    results = [order_result.result for order_result in connection.submit(orders, strict=True)]
    jobs = [result for result in results if isinstance(result, Job)]
    assert jobs and jobs == large_cluster.jobs()
    assert [type(result) for result in results[len(jobs) :]] == [Unavailable] * (2100 - len(jobs))


def test_threads_leave_the_garbage_collector_on(small):
    def read_jobs(_):
        small.jobs()
        return gc.isenabled()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(read_jobs, range(100)))
