"""Cases that take exponential time with plain backtracking. The tests bound the step count."""

from collections import Counter

import pytest

from graphmatch.search import solver
from tests.search.helpers import build_nodes_yaml, get_verdict, load_resources, match_dry_run


def build_task_groups(*rspecs):
    return {"task-groups": [{"tasks": tasks, "rspec": rspec} for tasks, rspec in rspecs]}


def build_core_request(count, **fields):
    return {"type": "core", "count": count, **fields}


@pytest.mark.parametrize("gpu_count", [16, 32, 64])
@pytest.mark.parametrize(
    "shape",
    [
        "node/gpu={n}",
        "slot={n}/gpu",
        "slot={n}/[gpu;core]",
        "node/slot={n}/socket/gpu",
        "[slot={half}/gpu;slot={half}/[gpu;core]]",
    ],
)
def test_one_device_too_few(cluster, pop_step_count, shape, gpu_count):
    sockets = f"{{type: socket, count: {gpu_count - 1}, contains: [{{type: gpu}}]}}"
    load_resources(cluster, build_nodes_yaml(1, f"{sockets}, {{type: core, count: 99}}"))
    assert get_verdict(cluster, shape.format(n=gpu_count, half=gpu_count // 2)) == "impossible"
    assert pop_step_count() <= 40 * gpu_count


@pytest.mark.parametrize(("count", "expected"), [(8, "granted"), (9, "impossible")])
def test_distinct_groups_of_one_gpu_each(cluster, pop_step_count, count, expected):
    load_resources(cluster, build_nodes_yaml(1, "{type: gpu, count: 8}, {type: core, count: 64}"))
    request = build_task_groups(
        *((1, ["gpu", build_core_request(size + 1)]) for size in range(count))
    )
    assert get_verdict(cluster, request) == expected
    assert pop_step_count() <= 40 * count


def test_a_group_with_a_filter_gets_the_one_gpu_that_passes(cluster, pop_step_count):
    load_resources(cluster, build_nodes_yaml(1, "{type: gpu, count: 8}"))
    rspecs = [{"type": "gpu", "where": f"name in gpu[0-{last}]"} for last in range(7, -1, -1)]
    job = match_dry_run(cluster, build_task_groups(*((1, rspec) for rspec in rspecs)))
    assert [slot.resources for slot in job.slots] == [[f"/node0/gpu{7 - n}"] for n in range(8)]
    assert pop_step_count() <= 100 * 8


@pytest.mark.parametrize("are_identical", [True, False])
@pytest.mark.parametrize(("count", "expected"), [(500, "granted"), (513, "impossible")])
def test_hundreds_of_task_groups(cluster, pop_step_count, count, expected, are_identical):
    load_resources(
        cluster,
        build_nodes_yaml(32, "{type: core, count: 16}, {type: memory, size: 64000, unit: MB}"),
    )
    sizes = (1 if are_identical else 1 + index for index in range(count))
    request = build_task_groups(
        *((1, ["core", {"type": "memory", "count": size}]) for size in sizes)
    )
    assert get_verdict(cluster, request) == expected
    assert pop_step_count() <= 150 * count


@pytest.mark.parametrize("policy", ["pack", "first", "spread", "near"])
def test_a_thousand_slots_of_three_sizes_fill_every_core(cluster, pop_step_count, policy):
    load_resources(cluster, build_nodes_yaml(256, "{type: core, count: 32}"))
    # 232 nodes of 11 + 7 + 7 + 7 and 24 of 11 + 11 + 10. The largest first would waste cores.
    request = build_task_groups(
        (280, build_core_request(11)), (24, build_core_request(10)), (696, build_core_request(7))
    )
    job = match_dry_run(cluster, request, policy=policy)
    assert len(job.slots) == 1000
    assert set(Counter(hold.path.split("/")[1] for hold in job.holds).values()) == {32}
    assert pop_step_count() <= 100 * 1000


def test_slots_that_add_up_but_cannot_be_packed(cluster, pop_step_count):
    load_resources(cluster, build_nodes_yaml(256, "{type: core, count: 32}"))
    assert (
        get_verdict(
            cluster,
            build_task_groups(
                (281, build_core_request(11)),
                (23, build_core_request(9)),
                (696, build_core_request(7)),
            ),
        )
        != "undecided"
    )
    assert (
        get_verdict(
            cluster, build_task_groups((256, build_core_request(17)), (200, build_core_request(16)))
        )
        == "impossible"
    )
    assert pop_step_count() <= 200 * 1000


def test_reaching_the_step_limit_is_reported_as_undecided(cluster, monkeypatch):
    load_resources(cluster, build_nodes_yaml(2, "{type: core, count: 7}"))
    request = build_task_groups((2, build_core_request(3)), (4, build_core_request(2)))
    assert get_verdict(cluster, request) == "granted"
    monkeypatch.setattr(solver, "_COUNTING_STEPS", 0)
    monkeypatch.setattr("graphmatch.operations.allocate.STEP_LIMIT", 1)
    refusal = match_dry_run(cluster, request)
    assert refusal.reason == "undecided"
    assert "limit" in str(refusal)
    # Only the steps after the first backtrack count toward the limit.
    assert get_verdict(cluster, "slot=14/core") == "granted"
