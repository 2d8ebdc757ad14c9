"""Dry runs give the verdicts and the totals that a real slurmctld gave."""

import re
from pathlib import Path

import pytest

from benchmarks.slurm_comparison.answers import Answer, DryRunner, NodeShare, compare_answers
from benchmarks.slurm_comparison.option_sets import SITES

SECTIONS = re.findall(
    r"^\[(\w+) ([\w-]+)\]\n((?:.+\n)+)",
    Path(__file__).with_name("recorded_answers.txt").read_text(),
    re.MULTILINE,
)


def parse_answer(text):
    shares = {
        name: NodeShare(*map(int, amounts.split("/")))
        for name, amounts in re.findall(r"(\w+):(\S+)", text)
    }
    return Answer("started", shares) if shares else Answer(text)


@pytest.mark.parametrize(
    ("site_name", "state", "lines"),
    SECTIONS,
    ids=[f"{name}-{state}" for name, state, _ in SECTIONS],
)
def test_answers_equal_those_of_slurmctld(cluster, site_name, state, lines):
    (site,) = (site for site in SITES if site.name == site_name)
    cluster.load(site.directory / "slurm.conf")
    for options in site.running_jobs if state == "part-used" else ():
        cluster.allocate(options, owner="root")
    runner, differences = DryRunner(cluster), []
    for options, expected in (line.split(" => ") for line in lines.splitlines()):
        actual = runner.get_answer(options)
        if compare_answers(parse_answer(expected), actual) != "none":
            differences.append(f"{options}: expected {expected}, got {actual}")
    assert not differences, "\n".join(differences)
