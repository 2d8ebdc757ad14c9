"""Properties of the explanations of random refusals on random, part-used clusters."""

import os
import random
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import pytest

from graphmatch import NoMatch
from graphmatch.operations.base_view import build_base_view
from graphmatch.operations.forks import run_on_fork
from graphmatch.operations.matching import RequestMatcher
from graphmatch.search.solver import StepBudget

CLUSTER_COUNT = int(os.environ.get("GRAPHMATCH_CAMPAIGN", "100")) // 50


class Case(NamedTuple):
    request: dict
    types: set[str]  # of the resources that it asks for
    model: str | None  # of the only GPUs that it can use


def build_cluster(seed, enlarged_types=()):
    """Return the cluster of `seed`, with much more of each of `enlarged_types` everywhere."""
    rng = random.Random(seed)

    def get_amount(resource_type, amount):
        return amount + (100 * amount or 100) if resource_type in enlarged_types else amount

    def build_node(name, core_count, gpu_counts, memory_size):
        extra_count = 12 * ("gpu" in enlarged_types)
        gpus = [
            {"type": "gpu", "names": f"{model}[1-{count}]", "properties": {"model": model}}
            for model, count in zip("ab", (each + extra_count for each in gpu_counts), strict=True)
            if count
        ]
        cores = {"type": "core", "count": core_count + 40 * ("core" in enlarged_types)}
        memory = {"type": "memory", "size": get_amount("memory", memory_size)}
        return {"type": "node", "name": name, "contains": [cores, *gpus, memory]}

    resources, links = [], []
    for rack in range(2):
        shapes = [
            (
                rng.choice([4, 8]),
                (rng.choice([0, 0, 2]), rng.choice([0, 0, 1])),
                rng.choice([8, 16]),
            )
            for _ in range(3)
        ]
        nodes = [build_node(f"n{rack}-{index}", *shape) for index, shape in enumerate(shapes)]
        if "node" in enlarged_types:
            nodes += [build_node(f"x{rack}-{index}", 8, (2, 2), 16) for index in range(4)]
        resources += [
            {"type": "rack", "name": f"rack{rack}", "contains": nodes},
            {"type": "switch", "name": f"leaf{rack}"},
            {"type": "power", "name": f"pdu{rack}", "size": get_amount("power", 12)},
        ]
        links += [f"(leaf{rack})-[has-a]->({node['name']})" for node in nodes]
        links += [f"(rack{rack})-[uses]->(pdu{rack})", f"(pdu{rack})-[uses]->(feed)"]
    resources += [
        {"type": "power", "name": "feed", "size": get_amount("power", 20)},
        {"type": "license", "name": "solver", "size": get_amount("license", 8)},
    ]
    return {"resources": resources, "links": links}


def generate_case(rng, scale):
    model = rng.choice([None, "a", "b"])
    parts = {
        "core": f"(:Core {{count: {rng.randint(1, 2 * scale)}}})",
        "gpu": f'(:Gpu {{model: "{model}"}})' if model else "(:Gpu)",
        "memory": f"(:Memory {{count: {rng.randint(1, 4 * scale)}}})",
    }
    types = rng.sample(list(parts), rng.randint(1, 2))
    count, form = rng.randint(1, scale), rng.choice(["slot", "slot", "shared", "shared", "whole"])
    if form == "whole" and rng.random() < scale / 3:
        head, types = f"(n:Node {{count: {count}}})", ["node"]
    else:
        head = f"(n:{'Slot' if form == 'slot' else 'Node'} {{count: {count}}})"
    paths = [rng.choice(["", "", "(:Switch)-[has-a]->", "(:Rack)-[has-a]->"]) + head]
    paths += [f"(n)-[has-a]->{parts[name]}" for name in types if name in parts]
    if form != "slot" and (pool_type := rng.choice([None, "power", "license"])):
        paths.append(f"(n)-[uses]->(:{pool_type} {{count: {rng.randint(1, scale + 2)}}})")
        types.append(pool_type)
    system = {"duration": rng.choice([60, 120])}
    request = {"resources": ", ".join(paths), "attributes": {"system": system}}
    return Case(request, set(types), model)


def fits_without(cluster, case, job_ids):
    """Return whether the request of `case` would fit now if `job_ids` were released."""

    def match_request(uow):
        view = replace(build_base_view(uow, None), ignored=frozenset(job_ids))
        request = cluster.order(case.request).request
        return RequestMatcher(uow, request, None, view, StepBudget()).match_at(0) is not None

    return run_on_fork(cluster._transactions, match_request, 0)


def is_usable(case, resource):
    """Return whether `resource` is, contains or is inside something that `case` could use."""
    if resource.type == "gpu" and "node" not in case.types:
        return "gpu" in case.types and case.model in (None, resource.properties["model"])
    is_in_node = resource.type in ("node", "core", "gpu", "memory")
    return resource.type in case.types | {"node"} or ("node" in case.types and is_in_node)


def check_named_jobs(cluster, case, shortfall, resources, jobs):
    assert shortfall.jobs
    for job_id in shortfall.jobs:
        assert any(is_usable(case, resources[hold.path]) for hold in jobs[job_id].holds), job_id
    if len(shortfall.short) == 1 and len(case.types) == 1:
        assert fits_without(cluster, case, shortfall.jobs)
        if any(fits_without(cluster, case, [job_id]) for job_id in shortfall.jobs[1:]):
            assert fits_without(cluster, case, shortfall.jobs[:1])
    assert shortfall.after
    assert {jobs[job_id].end for job_id in shortfall.after} == {shortfall.earliest}


@pytest.mark.parametrize("seed", range(CLUSTER_COUNT))
def test_named_jobs_hold_what_is_wanted_and_more_of_the_blamed_resource_helps(cluster, seed):
    rng = random.Random(seed)
    running_requests = [generate_case(rng, 1).request for _ in range(14)]

    def load_part_used_cluster():
        cluster.reset()
        cluster.load(build_cluster(seed))
        cluster.allocate_many(running_requests, now=0)

    load_part_used_cluster()
    jobs = {job.id: job for job in cluster.jobs()}
    resources = {resource.path: resource for resource in cluster.inventory().resources}
    cases = [generate_case(rng, 3) for _ in range(50)]
    results = cluster.allocate_many([case.request for case in cases], dry_run=True, now=0)
    refusals_by_blame = defaultdict(list)
    for case, result in zip(cases, results, strict=True):
        if isinstance(result, NoMatch):
            print(case.request, result)
            if result.reason == "busy":
                check_named_jobs(cluster, case, result.shortfall, resources, jobs)
            refusals_by_blame[frozenset(result.shortfall.short)].append((case, result.shortfall))
    refusals_by_blame.pop(frozenset(), None)  # only wants that compete; no single one is short
    assert len(refusals_by_blame) >= 2
    for blamed_types, refusals in refusals_by_blame.items():
        load_part_used_cluster()
        cluster.load(build_cluster(seed, blamed_types))
        for case, before in refusals:
            (result,) = cluster.allocate_many([case.request], dry_run=True, now=0)
            if isinstance(result, NoMatch):
                after = result.shortfall
                is_other_cause = after.short and blamed_types.isdisjoint(after.short)
                assert is_other_cause or after.available > before.available, (case, before, after)
