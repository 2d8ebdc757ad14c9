"""The independent checks accept a valid job, and reject each kind of invalid one."""

from dataclasses import replace

import pytest

from graphmatch import Hold, Job, Slot
from tests.constructed.campaign import FAMILIES, construct_case, find_job_fault
from tests.constructed.cases import Case
from tests.constructed.checks import check_groups
from tests.constructed.part_families import can_assign_threads
from tests.constructed.shapes import Shape
from tests.constructed.sites import Site

SITE = Site(100, 0)
NODE, OTHER_NODE = [node for node in SITE.nodes if node.is_idle and node.kind.sockets == 1][:2]
CORES = [f"{NODE.path}/core{index}" for index in range(4)]
HELD_CORE = min(path for path in SITE.unavailable_paths if "core" in path)


def build_job(core_lists, memory=8, watts=20):
    """Return a job with one slot for each of `core_lists`, and these debits."""
    holds = [Hold(core, "core") for core in sorted(set().union(*core_lists))]
    holds.append(Hold(f"{NODE.path}/memory0", "memory", memory, False))
    holds += [Hold(pool, "power", watts, False) for pool in (NODE.pdu, SITE.feeds_by_pdu[NODE.pdu])]
    slots = [Slot("task", [rank], cores) for rank, cores in enumerate(core_lists)]
    return Job("job", "allocated", 0, None, holds, slots)


VALID_JOB = build_job([CORES[:2], CORES[2:]])


@pytest.mark.parametrize(
    ("job", "expected_fault"),
    [
        (VALID_JOB, None),
        (build_job([CORES[:2]]), "copies"),
        (build_job([CORES[:2], CORES[2:3]]), "has 1 cores"),
        (build_job([CORES[:2], CORES[1:3]]), "same resource"),
        (build_job([CORES[:2], [CORES[2], f"{OTHER_NODE.path}/core0"]]), "on 2 nodes"),
        (build_job([CORES[:2], [CORES[2], HELD_CORE]]), "not available"),
        (build_job([CORES[:2], CORES[2:]], memory=7), "debits"),
        (build_job([CORES[:2], CORES[2:]], memory=1000), "overdrawn"),
        (replace(VALID_JOB, holds=VALID_JOB.holds[1:]), "exclusive holds"),
        (replace(VALID_JOB, holds=VALID_JOB.holds[:-1]), "debits"),
    ],
)
def test_job_faults_are_found(job, expected_fault):
    groups = {"task": (Shape(cores=2, memory=4, watts=10), 2)}
    fault = find_job_fault(SITE, Case({}, {}, lambda job: check_groups(SITE, job, groups)), job)
    assert expected_fault in fault if expected_fault else fault is None


@pytest.mark.parametrize(
    ("core_lists", "expected"),
    [(["ab", "bc"], True), (["ab", "ab"], False), (["a", "bc"], False), (["abcd"], False)],
)
def test_tasks_of_three_threads_on_cores_of_two(core_lists, expected):
    assert can_assign_threads(core_lists, 3, 2) == expected


@pytest.mark.parametrize("family", FAMILIES)
def test_cases_depend_only_on_their_seed(family):
    (first, _), (second, _) = (construct_case(site, family, 0) for site in (SITE, Site(100, 0)))
    assert first[:2] == second[:2]
    assert first.feasible_request != first.infeasible_request
