"""The programs in the manual."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.service.harness import wait_until

PAGE = Path(__file__).parents[2] / "docs" / "service.md"
FIRST, SCHEDULER = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


def make_node_request(count, duration):
    return {"tasks": count, "rspec": "Node", "duration": duration}


def test_the_first_program(small, service, monkeypatch, capsys):
    monkeypatch.setenv("GRAPHMATCH_TOKEN", service.tokens["submit"])
    exec(FIRST.replace("http://127.0.0.1:8474", service.url), {})
    assert "node0" in capsys.readouterr().out
    assert [job.state for job in small.jobs()] == ["released"]


def test_scheduler_backfills_without_delaying_the_queue_head(small, service):
    names, started = {}, []
    exec(SCHEDULER, names)
    queue = {
        "first": make_node_request(6, "1h"),
        "wide": make_node_request(8, "1h"),
        "huge": make_node_request(9, "1h"),
        "long": make_node_request(2, "2h"),  # it fits now, but would delay "wide"
        "short": make_node_request(2, "30m"),
    }
    with service.client("submit") as client, ThreadPoolExecutor(1) as pool:
        finished = pool.submit(names["run_queue"], client, queue, lambda j: started.append(j.id))
        wait_until(lambda: len(started) == 2)
        assert started == ["first", "short"]
        small.release("short")
        small.release("first")
        wait_until(lambda: len(started) == 3)
        small.release("wide")
        assert [(d.id, d.reason) for d in finished.result()] == [("huge", "impossible")]
    assert started == ["first", "short", "wide", "long"]
