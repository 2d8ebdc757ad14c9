"""Loading, statuses, audits, backups and tokens."""

import io
import sys
from pathlib import Path

import neo4j
import pytest

from graphmatch.cli import main

SMALL = "fixtures/clusters/small.yaml"
SNAPSHOT = " ".join(f"fixtures/slurm/{name}.txt" for name in ("nodes", "jobs", "reservations"))


def test_load_summarizes_by_type(cluster, run_cli):
    assert "graphmatch load FILE" in run_cli("show", status=2).stderr
    assert "nothing was changed" in run_cli(f"load {SMALL} --dry-run").stdout
    assert run_cli("allocate core --json", status=2).json["code"] == "no-cluster"
    output = run_cli(f"load {SMALL}").stdout
    assert ["core", "128"] in map(str.split, output.splitlines())
    assert output.endswith("Loaded 191 resources.\n")
    assert "No resource or link differs." in run_cli(f"load {SMALL}").stdout


def test_a_dry_run_shows_the_difference(small, run_cli):
    text = Path(SMALL).read_text().replace("name: matlab", "name: ansys").replace("20000", "900")
    before = small.inventory()
    lines = run_cli("load - --dry-run", stdin=text).stdout.splitlines()
    assert {"  + /ansys", "  - /matlab", "  ~ /pdu0"} <= set(lines)
    assert small.inventory() == before


def test_load_repeats_a_machine_over_hosts(cluster, run_cli):
    report = run_cli("load tests/readers/samples/machine.xml --hosts n[1-3] --json").json
    assert report["counts"]["node"] == 3


def test_an_error_has_its_position(cluster, run_cli):
    error = run_cli("load - --json", stdin="resources:\n  - {type: node, cont: 2}\n", status=2).json
    assert error["code"] == "bad-input"
    assert error["position"] == {"source": "standard input", "line": 2, "column": 18}


def test_sync(cluster, run_cli):
    run_cli("load fixtures/slurm/slurm.conf")
    options = f"{SNAPSHOT} --timezone UTC --now 2025-01-01T00:00"
    planned = run_cli(f"sync {options} --dry-run --json").json
    assert planned["adopted"]
    assert cluster.jobs() == []
    assert f"jobs adopted: {', '.join(planned['adopted'])}\n" in run_cli(f"sync {options}").stdout
    assert "adopted" not in run_cli(f"sync {options}").stdout
    assert "standard input" in run_cli("sync -", status=2).stderr


@pytest.mark.parametrize(("user_input", "status"), [("y\n", 0), ("\n", 1), ("no\n", 1)])
def test_reset_prompts_for_confirmation(small, monkeypatch, user_input, status):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    small.allocate("core")
    monkeypatch.setattr(sys, "stdin", Terminal(user_input))
    assert main(["reset"]) == status
    assert len(small.jobs()) == status


def test_reset_without_a_terminal_needs_yes(small, run_cli):
    small.allocate("core")
    assert "--yes" in run_cli("reset", stdin="y\n", status=2).stderr
    assert len(small.jobs()) == 1
    run_cli("reset --yes")
    assert small.jobs() == []


def test_status(small, run_cli):
    run_cli("adopt a node1")
    change = run_cli("status node[0-1] node7 drained --json").json
    assert (len(change["resources"]), change["hit"]) == (3, ["a"])
    assert run_cli("status up node7").stdout == "Set 1 resource up\n  /cluster_X/rack1/node7\n"
    assert "rack1/node[4-7]" in run_cli("status '(switch1)-[has-a]->(n:Node)' down").stdout
    assert 'Did you mean "drained"?' in run_cli("status node0 drain", status=2).stderr
    assert "and then a status" in run_cli("status node0", status=2).stderr


def test_maintain(small, run_cli):
    run_cli("adopt a node1 --now 0")
    document = run_cli("maintain rack0 --start +1h --duration 2h --id m --now 0 --json").json
    assert (document["window"]["start"], document["window"]["end"]) == (3600, 10800)
    assert document["collisions"] == ["a"]
    assert run_cli("maintain node7 --end +1h --now 0").stdout.endswith("Collides with: no job\n")
    assert "maintenance" in run_cli("jobs").stdout


def test_check_reports_a_corrupt_counter(small, server, run_cli):
    assert run_cli("check").stdout == "No violations.\n"
    with neo4j.GraphDatabase.driver(server.uri, auth=(server.username, server.password)) as driver:
        driver.execute_query("MATCH (n:Node {name: 'node3'}) SET n.free_core = 1")
    assert "node3" in run_cli("check", status=1).stdout
    assert run_cli("check --json", status=1).json == [
        violation.to_dict() for violation in small.check()
    ]


def test_prune(small, run_cli):
    small.release(small.allocate("core", now=0), now=10)
    assert run_cli("prune 1d --now 20 --json").json["jobs"] == 0
    assert run_cli("prune 1d --now 100000").stdout.startswith("Removed 1 job, 1 hold, ")


def test_backup_round_trips_through_a_file_or_a_pipe(small, run_cli, tmp_path):
    job, file = small.allocate("core=3"), tmp_path / "backup.jsonl"
    assert run_cli("export --json", file).json["jobs"] == 1
    backup_text = run_cli("export -").stdout
    assert run_cli("import --json", file, status=2).json["code"] == "conflict"
    small.release(job)
    assert "191 resources" in run_cli("import --replace", file).stdout
    assert small.jobs() == [job]
    small.reset()
    run_cli("import -", stdin=backup_text)
    assert small.jobs() == [job]
    assert "missing" in run_cli("export", tmp_path / "missing" / "backup", status=2).stderr


def test_tokens(run_cli, tmp_path):
    token_options = "--tokens", tmp_path / "tokens"
    secret = run_cli("token add ann --role submit", *token_options).stdout.strip()
    assert secret.startswith("gm_")
    assert run_cli("token list --json", *token_options).json == [{"name": "ann", "role": "submit"}]
    run_cli("token remove ann", *token_options)
    assert "ann" in run_cli("token remove ann", *token_options, status=2).stderr
