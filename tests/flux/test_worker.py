"""The worker as a process, and the files that Flux and its users run."""

import ast
import json
import subprocess
import sys

from graphmatch.flux.loader import MODULE_PATH
from graphmatch.flux.settings import Settings
from tests.flux.documents import make_jobspec, make_r

COMMAND = [sys.executable, "-m", "graphmatch.flux.worker"]


def test_the_worker_answers_on_its_pipes_and_releases_before_it_ends(cluster):
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, "backfill=2"], stdin=pipe, stdout=pipe, text=True) as worker:

        def send(**message):
            print(json.dumps(message), file=worker.stdin, flush=True)

        send(type="hello", instance="test", R=make_r(), jobs=[])
        send(type="alloc", id=1, name="f2", userid=0, priority=1, jobspec=make_jobspec(), serial=7)
        replies = [json.loads(worker.stdout.readline()) for _ in range(3)]
        assert [reply.get("status") for reply in replies] == ["starting", "ready", None]
        assert (replies[2]["type"], replies[2]["serial"]) == ("start", 7)
        send(type="free", id=1, ranks=None)
        worker.communicate()
    assert (worker.returncode, cluster.job("flux-test-f2").state) == (0, "released")


def test_the_worker_reports_an_invalid_argument():
    result = subprocess.run([*COMMAND, "backfil=easy"], input="", capture_output=True, text=True)
    assert 'Did you mean "backfill"' in json.loads(result.stdout)["status"]


def test_settings_survive_being_split_at_spaces():
    settings = Settings("3", "spread", "/my site/100%.yaml", "https://a:1,https://b:2")
    assert Settings.from_arguments(" ".join(settings.to_arguments()).split()) == settings


def test_the_broker_module_needs_neither_a_recent_python_nor_graphmatch():
    tree = ast.parse(MODULE_PATH.read_text(), feature_version=(3, 7))
    imported = {
        name.partition(".")[0]
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in (
            [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
        )
    }
    assert imported - sys.stdlib_module_names == {"flux"}
