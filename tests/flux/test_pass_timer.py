import pytest

from graphmatch.flux.pass_timer import POLL_SECONDS, SHORT_QUEUE_LENGTH, PassTimer


def run_pass(timer, now, pending_count=100, running_count=50):
    if kind := timer.start_pass(now, pending_count):
        timer.end_pass(kind, now, pending_count, running_count)
    return kind


def test_a_short_queue_on_an_idle_cluster_gets_a_full_pass_after_each_change():
    timer = PassTimer()
    for _ in range(3):
        timer.record_change()
        assert run_pass(timer, 0, SHORT_QUEUE_LENGTH, 0) == "full"
        assert timer.get_next_time() == POLL_SECONDS


def test_changes_share_a_quick_pass_and_a_full_one_follows_when_they_stop():
    timer = PassTimer()
    kinds = []
    for now in (0, 0.01, 0.04, 0.05):
        timer.record_change()
        kinds.append(run_pass(timer, now))
    assert kinds == ["quick", None, None, "quick"]
    assert [run_pass(timer, now) for now in (0.39, 0.41, 5.4, 5.42)] == [None, "full", None, "full"]


@pytest.mark.parametrize(
    ("pending_count", "expected"), [(10, [5, 11, 17]), (1_000_000, [30, 61, 92])]
)
def test_continuous_changes_do_not_starve_the_full_pass(pending_count, expected):
    timer = PassTimer()
    full_times = []
    for now in range(100):
        timer.record_change()
        if run_pass(timer, now, pending_count, 1_000_000) == "full":
            full_times.append(now)
    assert full_times[:3] == expected
