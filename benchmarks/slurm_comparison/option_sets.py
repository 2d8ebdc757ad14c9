"""The made-up sites of the comparison, and random sbatch options for each."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple


class Site(NamedTuple):
    name: str
    case_count: int  # when idle, and as many when part-used
    partitions: Sequence[str]  # repeated to weight the choice; "cpu" is the default partition
    nodes: Sequence[str]  # for --nodelist and --exclude
    running_jobs: Sequence[str]  # the options of the jobs that make it part-used
    extra_options: Sequence[str] = ()

    @property
    def directory(self) -> Path:
        return Path(__file__).parent / "sites" / self.name


SITES = (
    Site(
        "weights",
        60,
        ["cpu"] * 4 + ["gpu"] * 3 + ["fed", "fed", "cap", "lim"],
        ["s2", "s4", "l2"],
        [
            *("-w s1 -n7", "-w s2 -n2 --mem=20000", "-w s3 --exclusive", "-w l1 -n19 -L solver:4"),
            *("-p gpu -w g1 --gres=gpu:3 -n2", "-p gpu -w g2 --gres=gpu:1 -n11"),
        ],
        ["-L solver:3"],
    ),
    Site(
        "threads",
        40,
        ["cpu"] * 3 + ["gpu", "gpu", "cap"],
        ["t2", "t3", "q2"],
        ["-w t1 -n9", "-w t2 -n2 --mem=14000", "-w q1 -n13", "-p gpu -w g1 --gres=gpu:2 -n6"],
    ),
    Site(
        "switches",
        30,
        ["cpu"] * 4 + ["whole", "cap"],
        ["a3", "a5", "b2"],
        ["-w a1 -n6 --mem=4000", "-w a2", "-w a5 -n11 --mem-per-cpu=500", "-w b1 -n3 --mem=30000"],
        ["--switches=1", "--switches=2"] * 2,
    ),
    Site(
        "cores",
        20,
        ["cpu", "cpu", "gpu"],
        ["d1", "d2", "g2"],
        ["-w d1 -n7", "-w d3 -n2", "-w g1 --gres=gpu:1 -n4"],
    ),
)
_OTHER_OPTIONS = (
    *["--exclusive"] * 3,
    *["--hint=nomultithread"] * 2,
    *("--ntasks-per-core=1", "--threads-per-core=2", "--mincpus=3", "--mincpus=6", "--spread-job"),
    *("-O", "--use-min-nodes", "--ntasks-per-socket=2", "--ntasks-per-socket=4", "--contiguous"),
    *("--sockets-per-node=2", "-m cyclic", "--exclusive=user", "-t 30 --time-min=5"),
)
_FEATURE_OPTIONS = ("-C new", "-C old", "--prefer=new", "-C new*1", "-C [old|new]")


def generate_option_sets(rng: Random, site: Site) -> list[str]:
    """Return `site.case_count` distinct option sets."""
    option_sets: set[str] = set()
    while len(option_sets) < site.case_count:
        option_sets.add(" ".join(_generate_options(rng, site)) or "-n1")
    return sorted(option_sets)


def _generate_options(rng: Random, site: Site) -> list[str]:
    choose = rng.choice
    partition = choose(site.partitions)
    options = [] if partition == "cpu" else [f"-p {partition}"]
    options += _generate_size(rng)
    has_tasks = any("-n" in option for option in options)
    has_task_cpus = rng.random() < 0.35
    options += [f"-c{choose([2, 2, 3, 4, 5])}"] * has_task_cpus
    has_gpus = partition in ("gpu", "fed") and rng.random() < 0.9
    if has_gpus:
        per_node = [f"--gres=gpu:{choose([1, 2, 3])}", f"--gpus-per-node={choose([1, 2])}"]
        per_job = [f"-G{choose([2, 3, 4, 5, 6, 9])}"] * 2
        options.append(choose(per_node + per_job + ["--gpus-per-task=1"] * has_tasks))
        if not has_task_cpus and rng.random() < 0.25:
            options.append(f"--cpus-per-gpu={choose([2, 3, 4])}")
    if rng.random() < 0.6:
        per_node = [f"--mem={choose(['1G', 3000, 6000, 15000, 22000])}"] * 3
        per_cpu = [f"--mem-per-cpu={choose([200, 700, '1G', 2500])}"] * 3
        options.append(
            choose([*per_node, *per_cpu, "--mem=0", *["--mem-per-gpu=8G"] * 2 * has_gpus])
        )
    others = list(_OTHER_OPTIONS)
    if partition == "cpu":
        others += [*_FEATURE_OPTIONS, *site.extra_options]
        others += [f"{flag} {choose(site.nodes)}" for flag in ("-w", "-w", "-x")]
    return options + list(dict.fromkeys(rng.choices(others, k=choose([0, 1, 1, 1, 2]))))


def _generate_size(rng: Random) -> list[str]:
    nodes, tasks_per_node = rng.choice([1, 2, 2, 3, 4]), rng.choice([2, 3, 4, 6, 8])
    tasks = nodes * tasks_per_node
    return rng.choice(
        [
            *[[f"-n{rng.choice([2, 3, 5, 8, 12, 17, 24, 31, 40, 64])}"]] * 3,
            *[[f"-N{nodes}", f"-n{tasks + rng.choice([0, 0, 1, 3])}"]] * 2,
            *[[f"-N{nodes}", f"--ntasks-per-node={tasks_per_node}"]] * 2,
            [f"-n{tasks}", f"--ntasks-per-node={tasks_per_node}"],
            [f"-N{nodes}-{nodes + 1}", f"-n{rng.choice([6, 10, 20, 30])}"],
            [f"-N{nodes}-{nodes + 2}"],
            [f"-N{nodes}"],
            [],
        ]
    )
