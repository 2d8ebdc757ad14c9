"""Differential testing of the matcher against the reference. Each seed generates one cluster."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import batched, chain
from math import inf
from random import Random
from unittest.mock import patch

from graphmatch import Job, NoMatch
from graphmatch.search.solver import Solver
from tests.reference import Reference
from tests.search.random_clusters import generate_cluster, generate_holds
from tests.search.random_requests import RequestGenerator

POLICIES = ("pack", "first", "spread", "near")
CASES_PER_CLUSTER = 100
NOW = 50
_NESTED_CASES_PER_CLUSTER = 20
_FORM_PATTERNS = {
    "spares": '"spares"',
    "work": '"work"',
    "total": '"total"',
    "at most k switches": r'"switch", "count": "1-\d".*"total"',
    "threads": '"thread"',
    "comparison": r"= \w+\.[a-z]",
    "at-least": '"at-least"',
    "contiguous": '"contiguous"',
    "all": '"all"',
}


@dataclass
class CampaignStatistics:
    verdicts: Counter = field(default_factory=Counter)
    verdicts_by_form: dict = field(default_factory=lambda: defaultdict(Counter))
    shapes: set = field(default_factory=set)
    mismatches: list = field(default_factory=list)

    def __str__(self):
        verdicts = ", ".join(f"{count} {verdict}" for verdict, count in self.verdicts.items())
        forms = ", ".join(
            f"{form} {verdicts['granted']}/{verdicts.total()}"
            for form, verdicts in sorted(self.verdicts_by_form.items())
        )
        return (
            f"{self.verdicts.total()} cases from {len(self.shapes)} shapes, each under "
            f"{len(POLICIES)} policies: {verdicts}; {len(self.mismatches)} mismatches\n"
            f"Granted, of the cases with each form: {forms}"
        )


def load_busy_cluster(cluster, seed):
    """Load a random cluster with running, overrunning and reserved jobs.

    Return its inventory, a request generator for it, and the random number generator.
    """
    rng = Random(seed)
    inventory = generate_cluster(rng)
    generator = RequestGenerator(rng, inventory)
    cluster.reset()
    cluster.load(inventory)
    _book_random_jobs(cluster, generator, rng, rng.choice([0, 2, 4, 6, 8]))
    return inventory, generator, rng


def _book_random_jobs(cluster, generator, rng, order_count, parent=None):
    options = {"reserve": True, "within": parent, "policy": "spread", "now": 0}
    starts = [rng.choice([0, 0, 0, 60, 100]) for _ in range(order_count)]
    orders = [
        cluster.order(generator.generate_request(), start=start, **options) for start in starts
    ]
    cluster.submit(orders, now=0)


def load_parent_job(cluster, inventory, rng):
    """Replace all jobs by a random parent job that has running and reserved children.

    In some cases the parent is itself nested. Return it and a request generator for it.
    """
    cluster.release_many([job for job in cluster.jobs() if job.state != "released"], now=0)
    end = rng.choice([None, 100, 160, 300])
    parent = cluster.adopt("parent", generate_holds(rng, inventory), end=end, now=0)
    generator = RequestGenerator(rng, inventory, parent)
    if rng.random() < 0.25:
        request = {"tasks": "1+", "rspec": rng.choice(["core", "socket", "node"])}
        if isinstance(child := cluster.allocate_many([request], within=parent, now=0)[0], Job):
            parent, generator = child, RequestGenerator(rng, inventory, child)
    _book_random_jobs(cluster, generator, rng, rng.randint(1, 4), parent)
    return parent, generator


def run_cases(cluster, seed, statistics):
    """Match the cases of `seed`: most on the whole cluster, and the rest within a parent job."""
    inventory, generator, rng = load_busy_cluster(cluster, seed)
    top_level_indexes = range(CASES_PER_CLUSTER - _NESTED_CASES_PER_CLUSTER)
    reference = Reference(inventory, cluster.jobs())
    cases = {f"{seed}/{index}": _generate_case(generator, rng) for index in top_level_indexes}
    compare_cases(cluster, reference, cases, statistics)
    parent, generator = load_parent_job(cluster, inventory, rng)
    nested_indexes = range(len(top_level_indexes), CASES_PER_CLUSTER)
    cases = {f"{seed}/{index}": _generate_case(generator, rng) for index in nested_indexes}
    compare_cases(cluster, Reference(inventory, cluster.jobs(), parent), cases, statistics)


def _generate_case(generator, rng):
    return generator.generate_request(), rng.choice([NOW, NOW, 70])


def compare_cases(cluster, reference, cases, statistics):
    """Match `cases`, which maps names to (request, start), under every policy and by counting.

    Record the outcomes in `statistics`.
    """
    options = {"dry_run": True, "reserve": True, "within": reference.parent, "now": NOW}
    orders = [cluster.order(request, start=start, **options) for request, start in cases.values()]
    results_by_run = {
        policy: _submit_orders(cluster, [replace(order, policy=policy) for order in orders])
        for policy in POLICIES
    }
    with patch.object(Solver, "solve", _solve_by_counting_first):
        results_by_run["counting first"] = _submit_orders(cluster, orders)
    for index, ((name, (document, start)), order) in enumerate(
        zip(cases.items(), orders, strict=True)
    ):
        results = {run: run_results[index] for run, run_results in results_by_run.items()}
        verdict, faults = compare_results(reference, order.request, start, results)
        statistics.verdicts[verdict] += 1
        text = json.dumps(document)
        statistics.shapes.add(re.sub(r"\d+", "", text))
        forms = [form for form, pattern in _FORM_PATTERNS.items() if re.search(pattern, text)]
        for form in forms + ["nested"] * bool(reference.parent):
            statistics.verdicts_by_form[form][verdict] += 1
        if faults:
            statistics.mismatches.append(f"{name}: {faults[0]}: {text}")


def _submit_orders(cluster, orders):
    batches = (cluster.submit(batch, now=NOW) for batch in batched(orders, 40, strict=False))
    return [order_result.result for order_result in chain.from_iterable(batches)]


def _solve_by_counting_first(solver, view, counts, *arguments, _solve=Solver.solve):
    """Use the integer program before the greedy pass, which decides most small requests."""
    result = solver._solve_by_counting(view, counts)
    solver.budget.stop_at = inf
    if result == "undecided":
        return _solve(solver, view, counts, *arguments)
    return None if result == "infeasible" else result


def compare_results(reference: Reference, request, start, results):
    """Return the reference's verdict on `request`, and the faults in `results` (by policy)."""
    alternative = reference.find_fitting_alternative(request, start, NOW)
    verdict = "granted"
    if alternative is None:
        verdict = reference.find_refusal_reason(request, start, NOW)
    faults, verified_matches = [], []
    for policy, result in results.items():
        if isinstance(result, NoMatch):
            policy_faults = [] if result.reason == verdict else [f"{result.reason}, not {verdict}"]
        elif not isinstance(result, Job):
            policy_faults = [repr(result)]
        elif result.alternative != alternative:
            policy_faults = [f"alternative {result.alternative}, not {alternative} ({verdict})"]
        elif (
            match := (result.holds, result.slots, result.ranges, result.spares, result.end)
        ) not in verified_matches:
            policy_faults = reference.find_faults(request, result, NOW)
            policy_faults = policy_faults or reference.find_undersized_ranges(request, result, NOW)
            verified_matches.append(match)
        else:
            policy_faults = []
        faults += [f"{policy}: {fault}" for fault in policy_faults]
    return verdict, faults
