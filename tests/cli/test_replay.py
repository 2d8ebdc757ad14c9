"""The `replay` command. Only the manual's example starts a temporary server."""

import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_manuals_example_prints_what_the_page_says(cluster, run_cli, tmp_path, monkeypatch):
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    (tmp_path / "temporary").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    page = (ROOT / "docs" / "replay.md").read_text(encoding="utf-8")
    session = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    for line, expected in re.findall(r"\$ (.*)\n([^$]*)", session):
        if line.startswith("graphmatch "):
            output = run_cli(line.removeprefix("graphmatch ")).stdout
            assert re.fullmatch(re.escape(expected).replace("…", ".*"), output, re.DOTALL), output
        else:
            subprocess.run(line, shell=True, check=True)
    assert len((tmp_path / "results" / "jobs.csv").read_text().splitlines()) == 1 + 2 * 273
    assert list((tmp_path / "temporary").iterdir()) == []
    assert [event.kind for event in cluster.events()] == ["loaded"]


def test_json_and_history(small, run_cli):
    small.release(small.allocate("node=4", now=0), now=60)
    document = run_cli("replay --history --backfill 2 --policy first --json").json
    (run,) = document["runs"]
    assert (document["trace"], run["backfill"], run["policy"]) == ("history", 2, "first")
    assert (run["jobs"], run["makespan"], run["utilization"]["node"]) == (1, 60, 0.5)
    assert "either a trace file or --history" in run_cli("replay", status=2).stderr


def test_an_error_in_a_parallel_run_is_reported(cluster, run_cli):
    line = "replay fixtures/traces/week.sacct --backfill easy --backfill fcfs --json"
    assert run_cli(line, status=2).json["code"] == "no-cluster"
