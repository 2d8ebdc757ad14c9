"""Runs constructed cases as dry runs, and summarizes their verdicts and times."""

import json
import time
from collections import Counter, defaultdict
from math import ceil
from random import Random
from typing import NamedTuple

from graphmatch import GraphmatchError, NoMatch
from tests.constructed import packing_families, part_families, topology_families, total_families
from tests.constructed.checks import check_availability

FAMILIES = {
    "mixed_groups": packing_families.construct_mixed_groups,
    "gpu_groups": packing_families.construct_gpu_groups,
    "socket_groups": packing_families.construct_socket_groups,
    "node_groups": packing_families.construct_node_groups,
    "power_bound": packing_families.construct_power_bound,
    "shared_pools": packing_families.construct_shared_pools,
    "racks_and_switches": topology_families.construct_racks_and_switches,
    "switches_and_power": topology_families.construct_switches_and_power,
    "uneven_totals": total_families.construct_uneven_totals,
    "gpu_totals": total_families.construct_gpu_totals,
    "at_most_k_switches": total_families.construct_at_most_k_switches,
    "threads": part_families.construct_threads,
    "part_comparisons": part_families.construct_part_comparisons,
    "node_comparisons": topology_families.construct_node_comparisons,
}
POLICIES = ("pack", "first", "spread", "near")
_REFUSALS = ("busy", "down", "impossible")


class Outcome(NamedTuple):
    family: str
    node_count: int
    is_feasible: bool
    verdict: str
    seconds: float
    fault: str | None


def construct_case(site, family, index):
    """Return case number `index` of `family` on `site`, and the policy to match it with."""
    rng = Random(f"{site.name}/{family}/{index}")
    return FAMILIES[family](site, rng), rng.choice(POLICIES)


def run_case(cluster, site, family, index):
    """Return the outcomes of the feasible and the infeasible request of one case."""
    case, policy = construct_case(site, family, index)
    outcomes = []
    for is_feasible, request in ((True, case.feasible_request), (False, case.infeasible_request)):
        start_time = time.perf_counter()
        try:
            job, verdict = cluster.allocate(request, policy=policy, dry_run=True), "granted"
        except GraphmatchError as error:
            verdict = error.reason if isinstance(error, NoMatch) else repr(error)
        seconds = time.perf_counter() - start_time
        fault = None
        if verdict not in (("granted",) if is_feasible else _REFUSALS):
            fault = f"{'feasible' if is_feasible else 'infeasible'}, but {verdict}"
        elif is_feasible:
            fault = find_job_fault(site, case, job)
        if fault:
            fault = f"{site.name} {family} {index}, {policy}: {fault}: {json.dumps(request)}"
        outcomes.append(Outcome(family, len(site.nodes), is_feasible, verdict, seconds, fault))
    return outcomes


def find_job_fault(site, case, job):
    """Return the reason why `job` does not satisfy `case` on `site`, or None."""
    try:
        check_availability(site, job)
        case.check_job(job)
    except AssertionError as error:
        return f"invalid job ({error})"
    return None


def format_summary(outcomes):
    """Return the counts of verdicts, and tables of times by family and by cluster size."""
    lines = []
    for title, is_feasible in (("Feasible", True), ("Infeasible", False)):
        selected = [outcome for outcome in outcomes if outcome.is_feasible == is_feasible]
        verdicts = Counter(outcome.verdict for outcome in selected).most_common()
        lines += ["", f"{title}: " + ", ".join(f"{count} {name}" for name, count in verdicts)]
        columns = ("cases", "faults", "< 1 s", "p50 ms", "p90 ms", "p99 ms", "max ms")
        lines.append(_format_row("", columns))
        rows = defaultdict(list)
        for get_row_name in (
            lambda o: o.family,
            lambda o: f"{o.node_count:,} nodes",
            lambda _: "all",
        ):
            for outcome in selected:
                rows[get_row_name(outcome)].append(outcome)
        lines += [_format_row(name, _compute_statistics(row)) for name, row in rows.items()]
    return "\n".join(lines)


def _compute_statistics(outcomes):
    times = sorted(outcome.seconds for outcome in outcomes)
    return (
        len(outcomes),
        sum(outcome.fault is not None for outcome in outcomes),
        sum(seconds < 1 for seconds in times),
        *(round(1000 * times[ceil(share * len(times)) - 1]) for share in (0.5, 0.9, 0.99, 1)),
    )


def _format_row(name, cells):
    return f"{name:<20}" + "".join(f"{cell:>8}" for cell in cells)
