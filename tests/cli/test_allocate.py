"""Every request form that the command line accepts, and the commands that modify jobs."""

import pytest

JOB_FILE = "fixtures/jobs/01-cores-anywhere.yaml"
SCRIPT = "#!/bin/sh\n#SBATCH -n4 \\\n  -c2\n\n#SBATCH -t 10\necho hello\n#SBATCH -n9\n"


def list_held_paths(job, resource_type):
    return [hold["path"] for hold in job["holds"] if hold["type"] == resource_type]


def test_json_output_equals_job_to_dict(small, run_cli):
    job = run_cli(f"allocate {JOB_FILE} --id a --owner ann --policy spread --json").json
    assert job == small.job("a").to_dict() == run_cli("show a --json").json
    assert (job["owner"], job["policy"], len(job["holds"])) == ("ann", "spread", 10)
    assert run_cli(f"--json allocate {JOB_FILE} --id a --owner ann").json == job


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        ("core=3", ""),
        ("'{tasks: 3, rspec: Core}'", ""),
        ("'(:Core {count: 3})'", ""),
        ("-n3", ""),
        ("'-n 3 -t 1h'", ""),
        ("--ntasks 3 -t1h -J 'a #1 \"job\"' --comment=it\\'s", ""),
        ("-", "\ufefftasks: 3\r\nrspec: Core\r\n"),
        ("-", "#!/bin/sh\n#SBATCH -n3\n"),
    ],
)
def test_forms_of_a_request(small, run_cli, arguments, stdin):
    assert (
        len(list_held_paths(run_cli(f"allocate {arguments} --json", stdin=stdin).json, "core")) == 3
    )


def test_slurm_options_mix_with_command_options(cluster, run_cli):
    run_cli("load fixtures/slurm/slurm.conf")
    options = "-N2 --owner ann -n4 -c2 --gpus-per-task 1 --json --mem 32G -t1h -p gpu -L matlab:2"
    job = run_cli(f"allocate {options} -J 'two words'").json
    assert (job["owner"], job["end"] - job["start"]) == ("ann", pytest.approx(3600))
    assert [
        len(list_held_paths(job, resource_type)) for resource_type in ("gpu", "memory", "license")
    ] == [4, 2, 1]
    assert job["attributes"]["user"]["slurm"]["job-name"] == "two words"
    assert run_cli("allocate fixtures/slurm/train.sbatch --dry-run --json").json["holds"]


def test_options_override_a_script(small, run_cli, tmp_path):
    script = tmp_path / "job.sh"
    script.write_text(SCRIPT)
    for arguments, core_count in ((f"{script}", 8), (f"-n3 {script}", 6), (f"{script} -n 1", 2)):
        job = run_cli(f"allocate {arguments} --json --dry-run --now 0").json
        assert (len(list_held_paths(job, "core")), job["end"]) == (core_count, 600)
    job_with_output_file = run_cli(f"allocate -n1 -o {script} --json").json
    assert (len(list_held_paths(job_with_output_file, "core")), job_with_output_file["end"]) == (
        1,
        None,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("jbo.yaml", "jbo.yaml: cannot read it: no such file"),
        ("fixtures/jobs/nothing", "cannot read it: no such file"),
        ("./core", "cannot read it"),
        (f"{JOB_FILE} --dryrun", 'Did you mean "--dry-run"?'),
        ("-N2 --exlusive", 'Did you mean "--exclusive"?'),
        ("-N2 --segment=2", "--segment: it would change the match"),
        (f"-N2 {JOB_FILE}", "alone or with one batch script"),
        (f"{JOB_FILE} {JOB_FILE} --id a", "--id names one job"),
        (f"{JOB_FILE} '{{rspec: Core, tsks: 2}}'", 'Did you mean "tasks"?'),
        (f"{JOB_FILE} --now soon", '"soon" is not a time'),
        ("- -", "only once"),
        ("", "Missing argument"),
    ],
)
def test_bad_input_allocates_nothing(small, run_cli, arguments, message):
    result = run_cli(f"allocate {arguments}", status=2)
    assert message in result.stderr
    assert (result.stdout, small.jobs()) == ("", [])


def test_a_bare_word_may_be_a_mistyped_file(small, run_cli):
    assert 'There is no file "myjob"' in run_cli("allocate myjob", status=1).stderr
    assert "no file" not in run_cli("allocate node=9", status=1).stderr


def test_a_refusal_reports_reason_and_shortfall(small, run_cli):
    run_cli("allocate node=8 --id big")
    assert run_cli("allocate core", status=1).stderr.startswith("Refused: busy.")
    refusal = run_cli("allocate core --json", status=1).json
    assert (refusal["code"], refusal["reason"]) == ("no-match", "busy")
    assert refusal["shortfall"]["jobs"] == ["big"]


def test_several_requests_are_a_batch(small, run_cli):
    results = run_cli("allocate node=5 node=5 node=3 --json", status=1).json
    assert [result.get("state") or result["reason"] for result in results] == [
        *("allocated", "busy", "allocated")
    ]
    assert run_cli("allocate core node", status=1).stderr.count(": Refused: busy.") == 2


def test_a_dry_run_and_a_parsable_id(small, run_cli):
    assert "would be allocated: 2 nodes" in run_cli("allocate node=2 --dry-run").stdout
    assert small.jobs() == []
    assert run_cli("allocate -N1 --parsable").stdout == f"{small.jobs()[0].id}\n"


def test_a_reservation_is_started_extended_and_released(small, run_cli):
    run_cli("allocate -N8 --exclusive -t 1h --id a --now 0")
    assert run_cli("reserve -N1 -t 1h --id b --now 0 --json").json["start"] == 3600
    assert run_cli("reserve -N1 -t 1h --id c --start +5h --now 0 --json").json["start"] == 18000
    assert "Refused: busy" in run_cli("start b --now 60", status=1).stderr
    assert run_cli("release a c").stdout == "a released\nc released\n"
    assert run_cli("start b --now 60 --json").json["state"] == "allocated"
    end = small.job("b").end
    assert run_cli("extend b 90m --now 70 --json").json["end"] == end + 5400
    assert run_cli("extend b -1h --now 70 --json").json["end"] == end + 1800
    assert run_cli("release b --json").json["state"] == "released"
    assert run_cli("release nobody --json", status=2).json["code"] == "unknown-job"


def test_leases_and_nesting(small, run_cli):
    run_cli("allocate node --lease 10m --id a --now 0")
    assert run_cli("renew a --now 100 --json").json["expires"] == 700
    nested_job = run_cli("allocate core --within a --now 100 --json").json
    assert nested_job["parent"] == "a"
    assert nested_job["holds"][0]["path"].startswith(small.job("a").holds[0].path)


def test_grow_shrink_and_replace(small, run_cli):
    run_cli("allocate node=2 --id a")
    nodes = list_held_paths(run_cli("grow a node=2 --json").json, "node")
    assert len(nodes) == 4
    assert list_held_paths(run_cli("shrink a --json", nodes[3]).json, "node") == nodes[:3]
    assert run_cli("status", nodes[0], "DOWN").stdout.endswith("Jobs hit: a\n")
    nodes_after = list_held_paths(run_cli("replace a --json", nodes[0]).json, "node")
    assert len(nodes_after) == 3
    assert nodes[0] not in nodes_after


def test_a_job_grows_by_a_number(small, run_cli):
    run_cli("allocate node=2-8 --id a")
    run_cli("shrink a node[2-7]")
    assert len(run_cli("grow a 3 --json").json["holds"]) == 5
    assert "above 0" in run_cli("grow a -1", status=2).stderr


def test_adopt_accepts_names_a_job_document_or_r(small, run_cli, tmp_path):
    job = run_cli("adopt a node[0-1] matlab=2 --end +1h --now 0 --json").json
    assert {hold["path"]: hold["amount"] for hold in job["holds"]} == {
        **{"/matlab": 2, "/cluster_X/rack0/node0": 1, "/cluster_X/rack0/node1": 1}
    }
    r_text, document = run_cli("show a --format r").stdout, run_cli("show a --json").stdout
    assert "Refused: busy" in run_cli("adopt b node1 --now 0", status=1).stderr
    run_cli("release a")
    (tmp_path / "a.json").write_text(document)
    assert run_cli("adopt c --now 0 --json", tmp_path / "a.json").json["holds"] == job["holds"]
    run_cli("release c")
    assert list_held_paths(
        run_cli("adopt d - --now 0 --json", stdin=r_text).json, "node"
    ) == list_held_paths(job, "node")


def test_explain_allocates_nothing(small, run_cli):
    output = run_cli("explain node=2/core=3").stdout
    assert output.index("└─ node × 2") < output.index("MATCH (a:Anchor)") < output.index("would be")
    refused = run_cli("explain node=9 --no-cypher", status=1).stdout
    assert "Refused: impossible" in refused
    assert "MATCH" not in refused
    assert run_cli("explain -N2 --json").json.keys() >= {"tree", "cypher", "job", "refusal"}
    assert small.jobs() == []
