"""The manual's examples run, and its links resolve."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import graphmatch

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DOCTEST_OPTIONS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def parametrize_pages(language):
    pages = [page for page in PAGES if extract_code_blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    monkeypatch.chdir(tmp_path)


@parametrize_pages("pycon")
def test_doctests_pass(page, site):
    namespace = {"cluster": site, "graphmatch": graphmatch}
    text = "\n".join(extract_code_blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, namespace, page.name, str(page), 0)
    report = []
    failed, attempted = doctest.DocTestRunner(optionflags=DOCTEST_OPTIONS).run(
        examples, out=report.append
    )
    assert attempted
    assert not failed, "".join(report)


@parametrize_pages("cypher")
def test_cypher_examples_return_rows(page, site):
    site.allocate("slot=2/node/[core=4;gpu]", job_id="j42", owner="ada")
    for block in extract_code_blocks(page, "cypher"):
        assert site.query(block), block


def test_the_first_python_program(cluster, capsys):
    exec(extract_code_blocks(ROOT / "docs" / "python.md", "python")[0], {})
    assert capsys.readouterr().out.count("type='node'") == 2


def test_the_readmes_commands_and_program(cluster, capsys):
    *commands, stop = extract_code_blocks(PAGES[0], "sh")[1].splitlines()
    assert stop.startswith("graphmatch db stop")
    for command in commands:
        arguments = [sys.executable, "-m", *shlex.split(command, comments=True)]
        output = subprocess.run(arguments, check=True, capture_output=True, text=True).stdout
    assert output.count("/gpu0") >= 2
    assert [sum(len(slot.tasks) for slot in job.slots) for job in cluster.jobs()] == [8, 4]
    (program,) = extract_code_blocks(PAGES[0], "python")
    exec(program, {})
    assert capsys.readouterr().out.startswith(program.rpartition("# ")[2].strip())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
