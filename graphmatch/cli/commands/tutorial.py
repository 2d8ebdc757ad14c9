"""The `tutorial` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.markdown import Markdown

from graphmatch.cli.inputs import resolve_single_request
from graphmatch.cli.options import Json
from graphmatch.cli.output import (
    EXIT_REFUSED,
    print_json,
    print_result,
    print_stdout,
    report_error,
    show_progress,
)
from graphmatch.model.errors import InputError
from graphmatch.writers.tables import format_table
lazy from graphmatch.cli.console import create_console
lazy from graphmatch.cli.display import draw_outcome
lazy from graphmatch.tutorial import Lesson, Sandbox, get_lesson, load_lessons

_PROMPT_COMMANDS = ("hint", "solution", "skip", "quit")
_INSTRUCTIONS = (
    "Type your answer, and end it with an empty line. Or type hint, solution, skip or quit."
)


def run_tutorial(
    context: typer.Context,
    lesson_number: Annotated[
        int | None, typer.Argument(metavar="LESSON", help="The lesson's number.")
    ] = None,
    answer_source: Annotated[
        str | None, typer.Argument(metavar="ANSWER", help="To check: a file, `-` or text.")
    ] = None,
    list_only: Annotated[bool, typer.Option("--list", help="List the lessons.")] = False,
    json: Json = False,
) -> None:
    """Learn the link model in short lessons, on a practice cluster.

    On a terminal it goes from lesson to lesson. Otherwise it lists them, or prints one.
    """
    is_interactive = bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and not json)
    if list_only or (lesson_number is None and not is_interactive):
        titles = [{"number": entry.number, "title": entry.title} for entry in load_lessons()]
        print_result(
            json,
            titles,
            *format_table(("lesson", "title"), (list(title.values()) for title in titles)),
        )
        return
    first_lesson = get_lesson(1 if lesson_number is None else lesson_number)
    with Sandbox() as sandbox:
        if answer_source is not None:
            if not _check_answer(
                sandbox, first_lesson, resolve_single_request([answer_source], context), json
            ):
                raise typer.Exit(EXIT_REFUSED)
        elif is_interactive:
            if all(
                _run_lesson(sandbox, next_lesson)
                for next_lesson in load_lessons()
                if next_lesson.number >= first_lesson.number
            ):
                print_stdout("", "That was the last lesson.")
        elif json:
            print_json(first_lesson._asdict())
        else:
            _print_lesson(first_lesson)
            print_stdout(
                f"Check your answer with `graphmatch tutorial {first_lesson.number} FILE`."
            )


def _run_lesson(sandbox: Sandbox, lesson: Lesson) -> bool:
    """Prompt until `lesson` is solved or skipped (return True) or the user quits (return False)."""
    _print_lesson(lesson)
    while True:
        print_stdout(_INSTRUCTIONS)
        match text := _read_answer():
            case "hint":
                _print_markdown(lesson.hint)
            case "solution":
                print_stdout(lesson.solution.strip(), "")
            case "skip":
                return True
            case "quit":
                print_stdout(f"To go on from here: graphmatch tutorial {lesson.number}")
                return False
            case _:
                try:
                    if _check_answer(sandbox, lesson, text, as_json=False):
                        return _read_line("\nPress Enter to go on. ") != "quit"
                except InputError as error:
                    report_error(error, as_json=False)
                print_stdout("")


def _read_answer() -> str:
    """Read lines up to an empty one and return them, or return one of `_PROMPT_COMMANDS`."""
    lines: list[str] = []
    while (line := _read_line("| " if lines else "> ")).strip() or not lines:
        if line.strip().lower() in _PROMPT_COMMANDS:
            return line.strip().lower()
        lines += [line] if line.strip() else []
    return "\n".join(lines)


def _read_line(prompt: str) -> str:
    """Return one line of input, or "quit" at end of file."""
    try:
        return input(prompt)
    except EOFError:
        print_stdout("")
        return "quit"


def _check_answer(sandbox: Sandbox, lesson: Lesson, request: Path | str, as_json: bool) -> bool:
    """Grade `request` as an answer to `lesson`, print the verdict, and return whether it passed."""
    with show_progress("Matching it on the practice cluster"):
        verdict = sandbox.check(lesson.number, request)
    if as_json:
        print_json(verdict.to_dict())
        return verdict.passed
    if verdict.explanation.job:
        with sandbox.use_cluster() as cluster:
            draw_outcome(cluster, verdict.explanation)
    print_stdout("", str(verdict))
    return verdict.passed


def _print_lesson(lesson: Lesson) -> None:
    _print_markdown(
        f"## {lesson.number}. {lesson.title}\n\n{lesson.text}\n\n**Try it.** {lesson.task}"
    )


def _print_markdown(text: str) -> None:
    console = create_console()
    width = max(80, min(console.width, 100))  # the lessons' diagrams must not wrap
    console.width = width
    console.print(Markdown(text, code_theme="ansi_dark", hyperlinks=False), "")
