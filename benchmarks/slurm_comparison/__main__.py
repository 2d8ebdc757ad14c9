"""Print each of 300 random option sets on which graphmatch differs from slurmctld."""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import NamedTuple

import graphmatch
from benchmarks.slurm_comparison.answers import Answer, Difference, DryRunner, compare_answers
from benchmarks.slurm_comparison.controller import start_controller
from benchmarks.slurm_comparison.option_sets import SITES, Site, generate_option_sets
from benchmarks.timing import use_temporary_home


class Recording(NamedTuple):
    site: Site
    jobs_text: str  # the output of `scontrol -d show job`, or "" if the site is idle
    answers: dict[str, Answer]  # by options


def record_answers(site: Site, is_part_used: bool, option_sets: list[str]) -> Recording:
    with start_controller(site.directory) as controller:
        for options in site.running_jobs if is_part_used else ():
            if controller.submit_job(options)[1].verdict != "started":
                raise RuntimeError(f"slurmctld did not start {options!r} on {site.name}.")
        jobs_text = controller.run_command("scontrol", "-d", "show", "job").stdout
        answers = {options: controller.get_answer(options) for options in option_sets}
    return Recording(site, jobs_text if is_part_used else "", answers)


def record_all_answers(seed: int) -> list[Recording]:
    """Ask one controller for each site and state. They mostly sleep, so they run together."""
    rng = Random(seed)
    with ThreadPoolExecutor(2 * len(SITES)) as pool:
        futures = [
            pool.submit(record_answers, site, is_part_used, generate_option_sets(rng, site))
            for site in SITES
            for is_part_used in (False, True)
        ]
    return [future.result() for future in futures]


def iter_differences(cluster: graphmatch.Cluster, recording: Recording) -> Iterator[Difference]:
    """Reset `cluster` to the state of `recording`, and compare and print each answer."""
    cluster.reset()
    cluster.load(recording.site.directory / "slurm.conf")
    if recording.jobs_text:
        with tempfile.TemporaryDirectory() as directory:
            (jobs_file := Path(directory, "jobs.txt")).write_text(recording.jobs_text)
            cluster.sync([jobs_file])
    runner, state = DryRunner(cluster), "part-used" if recording.jobs_text else "idle"
    for options, expected in recording.answers.items():
        actual = runner.get_answer(options)
        yield (difference := compare_answers(expected, actual))
        if difference != "none":
            print(f"{difference}: {recording.site.name}, {state}: {options}")
            print(f"  slurmctld  {expected}\n  graphmatch {actual}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    recordings = record_all_answers(parser.parse_args().seed)
    with use_temporary_home(), graphmatch.connect() as cluster:
        counts = Counter(each for item in recordings for each in iter_differences(cluster, item))
    print(", ".join(f"{difference}: {count}" for difference, count in counts.most_common()))


if __name__ == "__main__":
    main()
