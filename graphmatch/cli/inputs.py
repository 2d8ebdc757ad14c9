"""Resolves command line arguments to files, standard input, request text or Slurm's options."""

import re
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from graphmatch.formats.documents import (
    MAX_BYTES,
    decode_text,
    describe_value,
    normalize_newlines,
    read_text,
)
from graphmatch.model.errors import InputError, Position, format_suggestion
lazy from graphmatch.jobspecs.slurm import OPTIONS
lazy from graphmatch.jobspecs.slurm.arguments import is_slurm_request, read_arguments

STDIN_NAME = "standard input"
_REQUEST_ARGUMENT = typer.Argument(
    metavar="REQUEST",
    help="A file, `-`, request text such as `node=2`, or Slurm's options such as `-N2 -t 1h`.",
)
RequestArguments = Annotated[list[str], _REQUEST_ARGUMENT]
OptionalRequestArguments = Annotated[list[str] | None, _REQUEST_ARGUMENT]

_OPTION = re.compile(r"--?[A-Za-z]")
_FILE_NAME = re.compile(r"[./~]\S*|[^\n=:;{(\[]*\.\w+")
_SCRIPT_HEADER = re.compile(r"\A(?:(?i:#SBATCH)(?:.*\\[ \t]*\n)*+.*\n|[^\S\n]*(?:#.*)?\n)*+")
_PLAIN_WORD = re.compile(r"[^\s=:;{(\[]+")


def read_stdin(decode: Callable[[bytes, str], str] = decode_text) -> str:
    if sys.stdin is None:
        raise InputError("it is closed.", Position(STDIN_NAME))
    return decode(sys.stdin.buffer.read(MAX_BYTES + 1), STDIN_NAME)


def read_source(argument: str) -> tuple[str, str]:
    """Return the text of the file `argument` (`-` is standard input) and its name for errors."""
    return (read_stdin(), STDIN_NAME) if argument == "-" else (read_text(argument), argument)


def is_file(argument: str) -> bool:
    """Return whether `argument` is the path of a file or of a pipe, such as a shell's `<(...)`."""
    try:
        return Path(argument).exists() and not Path(argument).is_dir()
    except OSError:  # request text may exceed the maximum file name length
        return False


def resolve_requests(arguments: Sequence[str], context: typer.Context) -> list[Path | str]:
    """Return one request per argument, or a single request if `arguments` has Slurm's options."""
    if any(_OPTION.match(argument) for argument in arguments):
        return [_build_slurm_request(list(arguments), context)]
    if arguments.count("-") > 1:
        raise InputError("standard input can be read only once.")
    return [_resolve_request(argument) for argument in arguments]


def resolve_single_request(arguments: Sequence[str], context: typer.Context) -> Path | str:
    """Return the request in `arguments`. Raise InputError if there is more than one."""
    requests = resolve_requests(arguments, context)
    if requests[1:]:
        raise InputError("this takes one request. Put quotes around text that has spaces.")
    return requests[0]


def is_possible_file_name(request: Path | str) -> bool:
    """Return whether `request` is a single word, and so may be a mistyped file name."""
    return isinstance(request, str) and request[:1] != "-" and bool(_PLAIN_WORD.fullmatch(request))


def _resolve_request(argument: str) -> Path | str:
    """Return a Path if `argument` is or resembles a file name, and request text otherwise."""
    if argument == "-":
        return read_stdin()
    directory = (
        is_possible_file_name(argument) and len(argument) < 255 and argument.rpartition("/")[0]
    )
    if (
        is_file(argument)
        or _FILE_NAME.fullmatch(argument)
        or (directory and Path(directory).is_dir())
    ):
        return Path(argument)
    return argument


def _build_slurm_request(arguments: list[str], context: typer.Context) -> str:
    """Return request text for Slurm's options, with a batch script before or after them or none."""
    if len(arguments) == 1 and " " in arguments[0]:  # all options in one quoted argument
        return arguments[0]
    _reject_unknown_options(arguments, context)
    if not _OPTION.match(arguments[0]):
        return _append_script_options(arguments[0], arguments[1:])
    if is_file(arguments[-1]) and _are_options_complete(arguments[:-1]):
        return _append_script_options(arguments[-1], arguments[:-1])
    return _join_arguments(arguments)


def _join_arguments(arguments: list[str]) -> str:
    return shlex.join(re.sub(r"[\r\n]", " ", argument) for argument in arguments)


def _reject_unknown_options(arguments: list[str], context: typer.Context) -> None:
    """Raise InputError for a long option in `arguments` that is no prefix of a Slurm option.

    The check is here because the Slurm parser cannot suggest the command's own options.
    """
    slurm_flags = [f"--{option.name}" for option in OPTIONS]
    command_flags = [
        flag for parameter in context.command.params for flag in parameter.opts if flag[0] == "-"
    ]
    for flag in (argument.partition("=")[0] for argument in arguments if argument.startswith("--")):
        if not any(slurm_flag.startswith(flag.lower()) for slurm_flag in slurm_flags):
            raise InputError(
                f"unknown option {describe_value(flag)}."
                f"{format_suggestion(flag, command_flags + slurm_flags)}"
            )


def _are_options_complete(options: list[str]) -> bool:
    """Return False if the last of `options` still requires a value, as `-o` in `-o job.out`."""
    try:
        read_arguments(_join_arguments(options), "request")
    except InputError as error:
        return "needs a value" not in error.message
    return True


def _append_script_options(argument: str, options: list[str]) -> str:
    """Return the #SBATCH header of the script `argument`, followed by `options`.

    Later options take precedence, so `options` override the script, as with sbatch.
    """
    source = _resolve_request(argument)
    script = normalize_newlines(read_text(source) if isinstance(source, Path) else source)
    if not is_slurm_request(script):
        raise InputError(
            "Slurm's options go alone or with one batch script, "
            f"and {describe_value(argument)} is not one."
        )
    header = _SCRIPT_HEADER.findall(script + "\n")[0]
    text = f"{header}#SBATCH {_join_arguments(options)}"
    if len(read_arguments(text, argument)) > 1:
        raise InputError(
            "options cannot be added to a job of several components.", Position(argument)
        )
    return text
