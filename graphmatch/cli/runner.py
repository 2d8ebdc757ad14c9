"""Runs a command, and converts its exceptions to an error message and an exit status."""

import io
import sys
from itertools import takewhile

import typer

from graphmatch.cli.commands import COMMAND_GROUPS, build_root_command
from graphmatch.cli.output import EXIT_SUCCESS, report_error
from graphmatch.model.errors import GraphmatchError, InputError, Position


class UsageError(InputError):
    code = "usage"


def run_command(arguments: list[str]) -> int:
    """Run the command in `arguments`, report any expected error, and return the exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    options = list(takewhile(lambda argument: argument != "--", arguments))
    as_json = "--json" in options
    try:
        _invoke_command(_normalize_arguments(options) + arguments[len(options) :])
    except typer.Exit as exit_request:
        return exit_request.exit_code
    except typer.Abort:
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f"\nTry `{context.command_path} --help`." if context and not as_json else ""
        return report_error(UsageError(error.format_message() + hint), as_json)
    except GraphmatchError as error:
        return report_error(error, as_json)
    except OSError as error:
        if not error.filename:
            raise
        return report_error(
            InputError(f"{error.strerror}.", Position(str(error.filename))), as_json
        )
    return EXIT_SUCCESS


def _normalize_arguments(arguments: list[str]) -> list[str]:
    """Move a leading `--json` to the end, and rewrite each form of help request to `--help`.

    `-h` is not registered with Typer, which would otherwise find it inside Slurm's `-t1h`.
    """
    if arguments[:1] == ["--json"]:
        arguments = [*arguments[1:], "--json"]
    if arguments[:1] == ["help"] or " ".join(arguments) in ("", *COMMAND_GROUPS):
        arguments = [*(argument for argument in arguments if argument != "help"), "--help"]
    return ["--help" if argument == "-h" else argument for argument in arguments]


def _invoke_command(arguments: list[str]) -> None:
    try:
        "".join(arguments).encode()
    except UnicodeEncodeError:
        raise UsageError("an argument is not UTF-8 text.") from None
    command = build_root_command(arguments[0])
    with command.make_context("graphmatch", arguments) as context:
        command.invoke(context)
