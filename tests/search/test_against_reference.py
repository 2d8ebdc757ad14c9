"""The matcher agrees with the exact reference. GRAPHMATCH_CAMPAIGN=20000 runs that many cases."""

import os
from dataclasses import replace

import pytest

import graphmatch
from graphmatch import NoMatch
from graphmatch.model.plans import NEVER
from graphmatch.search.views import AvailabilityView
from tests.search import campaign
from tests.search.campaign import CASES_PER_CLUSTER, NOW, POLICIES

CASE_COUNT = int(os.environ.get("GRAPHMATCH_CAMPAIGN") or 500)


def test_verdicts_and_matches_agree_with_the_reference(cluster, capsys):
    statistics = campaign.CampaignStatistics()
    for seed in range(-(-CASE_COUNT // CASES_PER_CLUSTER)):
        campaign.run_cases(cluster, seed, statistics)
    with capsys.disabled():
        print(f"\n{statistics}")
    assert not statistics.mismatches, "\n".join(statistics.mismatches)
    assert len(statistics.shapes) >= 300
    assert CASE_COUNT / 4 <= statistics.verdicts["granted"] <= CASE_COUNT * 3 / 4
    assert set(statistics.verdicts) == {"granted", "busy", "down", "impossible"}


def summarize_results(order_results):
    results = (order_result.result for order_result in order_results)
    return [
        result.reason if isinstance(result, NoMatch) else result.to_dict() for result in results
    ]


def generate_orders(cluster, seed, order_count, **options):
    _, generator, rng = campaign.load_busy_cluster(cluster, seed)
    return [
        cluster.order(
            generator.generate_request(),
            policy=rng.choice(POLICIES),
            reserve=rng.random() < 0.3,
            **options,
        )
        for _ in range(order_count)
    ]


@pytest.mark.parametrize("seed", range(max(3, CASE_COUNT // 1000)))
def test_a_batch_equals_the_same_calls_made_singly(cluster, seed):
    batch_results = summarize_results(cluster.submit(generate_orders(cluster, seed, 20), now=NOW))
    singly = [cluster.submit([order], now=NOW)[0] for order in generate_orders(cluster, seed, 20)]
    assert summarize_results(singly) == batch_results


@pytest.mark.parametrize("seed", range(max(2, CASE_COUNT // 1000)))
def test_free_counts_only_save_work(cluster, seed, monkeypatch):
    """Ignoring the free counts changes no result in any view: current, future, idle or nested."""
    orders = generate_orders(cluster, seed, 30, dry_run=True)
    orders += [replace(order, reserve=True, start=70) for order in orders]
    for parent in cluster.jobs("allocated")[:1]:
        orders += [replace(order, within=parent.id, start=None) for order in orders[:30]]
    expected = summarize_results(cluster.submit(orders, now=10))
    monkeypatch.setattr(AvailabilityView, "horizon", NEVER)
    assert summarize_results(cluster.submit(orders, now=10)) == expected


def test_nodes_with_nothing_free_still_count_when_idle_later_or_nested(small):
    parent = small.allocate({"tasks": 8, "rspec": "Node", "duration": 100}, now=0)
    assert small.query("MATCH (n:Node) RETURN sum(n.free_core) AS free") == [{"free": 0}]
    request = {"tasks": 8, "rspec": {"type": "Core", "count": 16}, "duration": 10}
    assert small.allocate_many([request], now=0)[0].reason == "busy"
    assert small.reserve(request, now=0).start == 100
    assert len(small.allocate(request, within=parent, now=0).holds) == 128


@pytest.mark.parametrize("seed", range(max(2, CASE_COUNT // 1000)))
def test_pages_from_cypher_give_the_results_of_a_snapshot(cluster, seed):
    """A connection's first call fetches pages, while a batch of dry runs uses a snapshot."""
    orders = generate_orders(cluster, seed, 30, dry_run=True)
    results = []
    for order in orders:
        with graphmatch.connect() as new_connection:
            results += new_connection.submit([order], now=10)
            summarize_results(results[-1:])
    assert summarize_results(results) == summarize_results(cluster.submit(orders, now=10))
