"""Feasible cases are granted, and their infeasible variants refused; none is `undecided`.

GRAPHMATCH_CAMPAIGN=1000 runs at least that many cases, on 100 to 10,000 nodes.
"""

import os
from math import ceil

import pytest

from tests.constructed.campaign import FAMILIES, format_summary, run_case
from tests.constructed.sites import Site

# The relative number of cases for each (node count, seed).
_CAMPAIGN_WEIGHTS = {
    **{(100, seed): 8 for seed in range(4)},
    **{(300, seed): 13 for seed in range(2)},
    **{(1_000, seed): 5 for seed in range(2)},
    (3_000, 1): 3,
    (10_000, 0): 1,
}


def _plan_sites(case_count):
    """Return the node count, the seed and the number of cases per family of each site."""
    if not case_count:
        return [(100, 0, 2), (300, 1, 1)]
    cases_per_weight = case_count / (len(FAMILIES) * sum(_CAMPAIGN_WEIGHTS.values()))
    return [(*key, ceil(weight * cases_per_weight)) for key, weight in _CAMPAIGN_WEIGHTS.items()]


_CASE_COUNT = int(os.environ.get("GRAPHMATCH_CAMPAIGN") or 0)


@pytest.fixture(scope="module")
def outcomes(pytestconfig):
    """The outcomes of all tests. A campaign prints their summary at the end."""
    collected_outcomes = []
    yield collected_outcomes
    if _CASE_COUNT:
        with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
            print(format_summary(collected_outcomes))


@pytest.fixture(
    scope="module", params=_plan_sites(_CASE_COUNT), ids=lambda plan: "{}nodes{}".format(*plan)
)
def site_and_case_count(request, _connection):
    node_count, seed, case_count = request.param
    site = Site(node_count, seed)
    site.load_into(_connection)
    return site, case_count


@pytest.mark.parametrize("family", FAMILIES)
def test_verdicts_follow_from_the_construction(_connection, site_and_case_count, outcomes, family):
    site, case_count = site_and_case_count
    family_outcomes = [
        outcome
        for index in range(case_count)
        for outcome in run_case(_connection, site, family, index)
    ]
    outcomes += family_outcomes
    faults = [outcome.fault for outcome in family_outcomes if outcome.fault]
    assert not faults, "\n".join(faults)
