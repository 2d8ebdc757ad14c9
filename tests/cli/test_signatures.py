"""The released names of every command, argument and option.

Typer derives an option's flag from its parameter's name, so renaming a parameter can change it.
"""

from graphmatch.cli.commands import build_root_command

EXPECTED_SIGNATURES = {
    "": "--version",
    "demo": "--json",
    "tutorial": "LESSON ANSWER --list --json",
    "load": "FILE --hosts --overlay --dry-run --json",
    "sync": "FILE --timezone --partial --dry-run --now --json",
    "reset": "--yes/-y --json",
    "status": "RESOURCE|STATUS --now --json",
    "maintain": "RESOURCE --start --end --duration --id --owner --now --json",
    "allocate": "REQUEST --id --owner --policy --within --lease --dry-run --parsable --now --json",
    "reserve": (
        "REQUEST --start --id --owner --policy --within --lease --dry-run --parsable --now --json"
    ),
    "adopt": "JOB HOLD --start --end --owner --now --json",
    "start": "JOB --now --json",
    "extend": "JOB DURATION --now --json",
    "set-end": "JOB TIME --force --now --json",
    "renew": "JOB --now --json",
    "grow": "JOB MORE --now --json",
    "shrink": "JOB RESOURCE --final --now --json",
    "replace": "JOB RESOURCE --now --json",
    "release": "JOB --now --json",
    "jobs": "--all/-a --state --pending --owner --after --limit --json",
    "events": "--after --follow/-f --limit --json",
    "show": "JOB --format --json",
    "explain": "REQUEST --job --start --policy --within --cypher/--no-cypher --now --json",
    "find": "PATTERN --at --format --column --limit --now --json",
    "query": "QUERY NAME=VALUE --format --column --limit --max-rows --timeout --json",
    "replay": (
        "TRACE --history --cluster --backfill --policy --quota --feedback --timezone --output "
        "--save --json"
    ),
    "check": "--json",
    "prune": "AGE --now --json",
    "export": "FILE --json",
    "import": "FILE --replace --json",
    "serve": "--host --port --certificate --key --open --tokens --log-level --json",
    "db": "",
    "db start": "--json",
    "db stop": "--json",
    "db status": "--json",
    "db url": "--password --json",
    "flux": "",
    "flux load": "--backfill --policy --cluster --url --queue-depth --json",
    "quota": "",
    "quota set": "NAME TYPE=AMOUNT --owner --json",
    "quota list": "--json",
    "quota remove": "NAME --json",
    "token": "",
    "token add": "NAME --role --tokens --json",
    "token list": "--tokens --json",
    "token remove": "NAME --tokens --json",
}


def format_parameter(parameter):
    if parameter.param_type_name == "argument":
        return parameter.metavar
    return "/".join(parameter.opts + parameter.secondary_opts)


def iter_signatures(command, command_path=""):
    yield command_path, " ".join(map(format_parameter, command.params))
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from iter_signatures(subcommand, f"{command_path} {name}".strip())


def test_commands_and_options_keep_their_names():
    assert dict(iter_signatures(build_root_command(""))) == EXPECTED_SIGNATURES
