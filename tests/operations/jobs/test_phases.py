"""Phases: resource requests that apply to part of a job's duration."""

from graphmatch import Conflict
from tests.operations.jobs.helpers import (
    assert_fails,
    fetch_past_holds,
    get_held_names,
    get_hold_intervals,
    request_licenses,
    request_nodes,
)

CHECKPOINTS = {
    "job-resources": request_licenses(10, phase={"offset": 50, "length": 10, "every": 100})
}
FINAL_PHASE = {"job-resources": {"type": "Node", "count": 6, "phase": {"offset": -30}}}


def test_other_jobs_fit_between_the_repeats(small):
    job = small.allocate(request_nodes(1, 300, **CHECKPOINTS), now=0)
    assert get_hold_intervals(job, "matlab") == [(50, 60), (150, 160), (250, 260)]
    starts = [
        small.reserve({"rspec": request_licenses(1), "duration": length}, now=0, dry_run=True).start
        for length in (50, 90, 91)
    ]
    assert starts == [0, 60, 260]


def test_the_earliest_start_interleaves_phases(small):
    starts = [small.reserve(request_nodes(1, 300, **CHECKPOINTS), now=0).start for _ in range(3)]
    assert starts == [0, 10, 20]


def test_a_job_starts_before_the_nodes_of_its_last_phase_are_free(small):
    small.allocate(request_nodes(6, 100), now=0)
    job = small.reserve(request_nodes(2, 80, **FINAL_PHASE), now=0)
    assert (job.start, get_hold_intervals(job, "node0")) == (50, [(100, 130)])


def test_the_earliest_start_sees_a_phase_inside_a_node(small):
    small.allocate(request_nodes(7), now=0)
    small.reserve({"tasks": 2, "rspec": "GPU", "duration": 100}, start=100, now=0)
    small.allocate({"tasks": 16, "rspec": "Core", "duration": 60}, now=0)
    gpu = {"type": "GPU", "phase": {"offset": 60}}
    request = {"rspec": {"type": "Node", "contains": ["Core", gpu]}, "duration": 100}
    assert small.reserve(request, now=0).start == 140


def test_phases_move_with_the_start(small):
    job = small.reserve(request_nodes(1, 200, **CHECKPOINTS), start=100, now=0)
    assert get_hold_intervals(small.start(job.id, now=170), "matlab") == [(220, 230), (320, 330)]


def test_extend_adds_repeats_if_they_are_free(small):
    job = small.allocate(request_nodes(1, 200, **CHECKPOINTS), now=0)
    small.reserve({"rspec": request_licenses(1), "duration": 10}, start=355, now=0)
    longer = small.extend(job.id, 100, now=155)
    assert get_hold_intervals(longer, "matlab") == [(50, 60), (150, 160), (250, 260)]
    with assert_fails(small, "busy"):
        small.extend(job.id, 100, now=155)


def test_extend_moves_a_last_phase_unless_it_has_begun(small):
    job = small.allocate(request_nodes(2, 100, **FINAL_PHASE), now=0)
    last = next(hold.path for hold in job.holds if hold.during).rpartition("/")[2]
    assert get_hold_intervals(small.extend(job.id, 100, now=10), last) == [(170, 200)]
    assert get_hold_intervals(small.extend(job.id, 100, now=180), last) == [(170, 300)]
    assert get_hold_intervals(
        small.grow(job.id, {"rspec": request_licenses(1)}, now=190), last
    ) == [(170, 300)]
    assert get_hold_intervals(small.extend(job.id, 100, now=310), last) == [(170, 400)]


def test_history_has_only_the_phases_that_ran(small):
    job = small.allocate(request_nodes(1, 300, **CHECKPOINTS), now=0)
    small.release(job.id, now=155)
    held = [("matlab", 10, 50, 60), ("matlab", 10, 150, 155), ("node0", 1, 0, 155)]
    assert fetch_past_holds(small, job) == held


def test_a_released_phase_stays_in_the_history(small):
    job = small.allocate(request_nodes(1, 300, **CHECKPOINTS), now=0)
    assert get_held_names(small.shrink(job.id, "matlab", now=155)) == ["node0"]
    assert fetch_past_holds(small, job) == [("matlab", 10, 50, 60), ("matlab", 10, 150, 155)]


def test_a_node_is_replaced_for_what_is_left_of_its_phase(small):
    early = {"job-resources": {"type": "Node", "name": "node[6-7]", "phase": {"length": 50}}}
    job = small.allocate(request_nodes(1, 100, **early), now=0)
    assert get_hold_intervals(small.replace(job.id, "node6", now=20), "node7") == [(20, 50)]
    assert fetch_past_holds(small, job) == [("node6", 1, 0, 20)]
    with assert_fails(small, Conflict, "over"):
        small.replace(job.id, "node7", now=60)
