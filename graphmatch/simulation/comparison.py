"""`replay`: reads a trace, and runs it once for each combination of the settings to compare."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

from graphmatch.api import Cluster, connect
from graphmatch.model.decisions import Backfill, get_reservation_limit
from graphmatch.model.errors import InputError, Position
from graphmatch.model.protocols import ClusterOperations
from graphmatch.model.resources import Inventory
from graphmatch.readers import read_cluster
from graphmatch.search.policies import get_policy
from graphmatch.simulation.machines import build_header_inventory, open_databases
from graphmatch.simulation.quota_rules import (
    NO_QUOTA,
    STORED_QUOTAS,
    QuotaRule,
    convert_stored_quota,
    parse_quota_rules,
    require_known_owners,
)
from graphmatch.simulation.results import Replay
from graphmatch.simulation.runs import RunSettings
from graphmatch.simulation.trace import Trace
from graphmatch.simulation.trace_files import read_trace_file
from graphmatch.simulation.workers import simulate_runs
lazy from graphmatch.simulation.history import read_history

type ClusterSource = ClusterOperations | Path | str | Mapping[str, Any] | Inventory
type OneOrMore[T] = T | Sequence[T]

LOADED, HEADER = "loaded", "header"
MAX_CLUSTERS, MAX_RUNS = 8, 64  # each cluster from a file has a server of its own


class _Machine(NamedTuple):
    name: str
    source: Cluster | Inventory


def replay(
    trace: Path | str | ClusterOperations,
    *,
    cluster: OneOrMore[ClusterSource] | None = None,
    backfill: OneOrMore[Backfill] = "easy",
    policy: OneOrMore[str] | None = None,
    quota: OneOrMore[str] | None = None,
    feedback: bool = False,
    timezone: str | None = None,
    save: Path | str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Replay:
    """Replay `trace` in simulated time. No stored cluster is changed.

    `trace` is an SWF or sacct file, or a connection whose stored history is replayed. `cluster` is
    a connection, anything that `load` takes, "loaded" (the cluster of `connect()`) or "header" (the
    trace's). It defaults to the trace's own machine, or else to "loaded". `quota` is text such as
    "ada,bob:gpu=16" or "*:gpu=8", "none", or "stored", which is the default beside a loaded
    cluster. A list for `cluster`, `backfill`, `policy` or `quota` gives a run for each combination.

    With `feedback`, users submit a job only after their earlier ones have ended. `timezone` is that
    of sacct's dates. `save` is the path of a backup of the run; several runs get `-1`, `-2`, …
    before its suffix. `progress` is called with the numbers of the done and of all jobs.
    """
    backfills: list[Backfill] = list(dict.fromkeys(_list_values(backfill))) or ["easy"]
    policies: list[str | None] = list(dict.fromkeys(_list_values(policy))) or [None]
    quotas = {text: parse_quota_rules(text) for text in _list_values(quota)}
    sources = _list_values(cluster)
    for value in backfills:
        get_reservation_limit(value)
    for name in policies:
        get_policy(name)
    run_count = math.prod(len(each) or 1 for each in (sources, backfills, policies, quotas))
    if len(sources) > MAX_CLUSTERS or run_count > MAX_RUNS:
        raise InputError(f"a replay compares at most {MAX_CLUSTERS} clusters and {MAX_RUNS} runs.")
    backup_paths = _list_backup_paths(save, run_count)
    with ExitStack() as stack:
        connect_default = cache(lambda: stack.enter_context(connect()))
        if isinstance(trace, ClusterOperations):
            workload, sources = read_history(trace), sources or [trace]
        else:
            workload = read_trace_file(trace, timezone)
            sources = sources or [HEADER if workload.core_count or workload.node_count else LOADED]
        require_known_owners(chain.from_iterable(quotas.values()), workload.list_users())
        sources = [connect_default() if source == LOADED else source for source in sources]
        connections = [each for each in (*sources, trace) if isinstance(each, ClusterOperations)]
        if STORED_QUOTAS in quotas or (connections and not quotas):
            stored = (connections[0] if connections else connect_default()).quotas()
            name = STORED_QUOTAS if stored or quotas else NO_QUOTA
            quotas[name] = tuple(map(convert_stored_quota, stored))
        machines = [_read_machine(source, workload) for source in sources]
        configs = stack.enter_context(open_databases([machine.source for machine in machines]))
        databases = dict(zip(_number_repeats(m.name for m in machines), configs, strict=True))
        runs = _combine_settings(list(databases), backfills, policies, quotas or {NO_QUOTA: ()})
        tasks = [
            (replace(run, feedback=feedback, backup_path=path), databases[run.cluster_name])
            for run, path in zip(runs, backup_paths, strict=True)
        ]
        return Replay(workload, simulate_runs(workload, tasks, progress))


def _combine_settings(
    cluster_names: Sequence[str],
    backfills: Sequence[Backfill],
    policies: Sequence[str | None],
    quotas: Mapping[str, tuple[QuotaRule, ...]],
) -> Iterator[RunSettings]:
    """Yield each combination, named after the settings that differ, or else its backfill."""
    for values in product(cluster_names, backfills, policies, quotas):
        cluster_name, backfill, policy, quota_name = values
        labels = (
            (cluster_name, cluster_names),
            (str(backfill), backfills),
            (str(policy), policies),
            ("no quota" if quota_name == NO_QUOTA else quota_name, quotas),
        )
        name = " ".join(label for label, choices in labels if len(choices) > 1)
        yield RunSettings(name or str(backfill), *values, quotas[quota_name])


def _list_values(values: Any) -> list[Any]:
    if isinstance(values, list | tuple):
        return list(values)
    return [] if values is None else [values]


def _read_machine(source: ClusterSource, trace: Trace) -> _Machine:
    if isinstance(source, Cluster):
        return _Machine(LOADED, source)
    if isinstance(source, ClusterOperations):  # a service's database is out of reach
        return _Machine(LOADED, source.inventory())
    if source == HEADER:
        return _Machine(HEADER, build_header_inventory(trace))
    name = Path(source).name if isinstance(source, Path | str) else "cluster"
    inventory = read_cluster(source)
    trace.warnings += [f"{name}: {warning}" for warning in inventory.warnings]
    return _Machine(name, inventory)


def _number_repeats(names: Iterable[str]) -> list[str]:
    """Return `names` with " (2)", " (3)", … after each repeat."""
    counts, numbered = Counter[str](), []
    for name in names:
        counts[name] += 1
        numbered.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return numbered


def _list_backup_paths(save: Path | str | None, run_count: int) -> Sequence[Path | None]:
    if save is None:
        return [None] * run_count
    path = Path(save).absolute()
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a directory" if path.is_dir() else "its directory does not exist"
        raise InputError(f"cannot write a backup: {cause}.", Position(str(save)))
    if run_count == 1:
        return [path]
    return [path.with_stem(f"{path.stem}-{number}") for number in range(1, run_count + 1)]
