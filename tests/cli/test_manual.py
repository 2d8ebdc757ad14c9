"""Runs the examples of a page in order. In their expected output, … matches any text."""

import re
from pathlib import Path

import pytest

from graphmatch.cli.commands import COMMANDS

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "cli.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["cli.md", "slurm.md", "routes.md"])
def test_the_examples_print_what_the_page_says(cluster, run_cli, name):
    page = (DOCS / name).read_text(encoding="utf-8")
    sessions = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    examples = re.findall(r"\$ graphmatch (.*?)(?: +# exit status (\d))?\n([^$]*)", sessions)
    assert len(examples) == sessions.count("$ graphmatch")
    for line, status, expected in examples:
        result = run_cli(line, status=int(status or 0))
        pattern = re.escape(expected).replace("…\\\n…\\\n", ".*").replace("…", ".*")
        assert re.fullmatch(
            pattern, (result.stdout + result.stderr).replace("\r", ""), re.DOTALL
        ), result


def test_every_command_is_listed():
    assert [name for name in COMMANDS if not re.search(rf"^\|.*`{name}\b", PAGE, re.M)] == []
