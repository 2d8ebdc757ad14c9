"""Parse a Slurm command line or batch script into one set of arguments per job component."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from graphmatch.formats import slurm_values
from graphmatch.formats.documents import describe_value, normalize_newlines
from graphmatch.jobspecs.recognition import SLURM_COMMANDS
from graphmatch.jobspecs.slurm.options import INHERITED_OPTIONS, MEMORY_OPTIONS, OPTIONS, Option
from graphmatch.model.errors import InputError, Position, format_suggestion

MAX_COMPONENTS = 128  # as in Slurm

_OPTIONS_BY_NAME = {option.name: option for option in OPTIONS}
_OPTIONS_BY_LETTER = {option.short: option for option in OPTIONS}
_SEPARATORS = (":", "hetjob", "packjob")
_REMEDIES = {"nodefile": "Use --nodelist.", "test-only": "Use a dry run."}

_DIRECTIVE = re.compile(r"#SBATCH(?![\w])")
_OPTION = re.compile(r"\s*--?[A-Za-z]")
_COMMAND = re.compile(rf"\s*({'|'.join(SLURM_COMMANDS)})(?=\s+-)")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\\.|[^\s"'\\#])++|\S""")
_QUOTING = re.compile(r""""([^"]*)"|'([^']*)'|\\(.)""")


class SlurmArgument(NamedTuple):
    option: Option
    value: str
    position: Position

    def make_error(self, message: str) -> InputError:
        return InputError(f"--{self.option.name}: {message}", self.position)


class SlurmArguments(dict[str, SlurmArgument]):
    """A component's arguments by long option name. The last occurrence wins, as in Slurm."""

    def parse_value[T](self, name: str, parser: Callable[[str], T]) -> T | None:
        """Return the value of option `name` converted by `parser`, or None if it is absent."""
        try:
            return parser(self[name].value) if name in self else None
        except InputError as error:
            raise self[name].make_error(error.message) from None

    def parse_count(self, name: str) -> int:
        """Return the value of option `name` as a count, or 0 if it is absent."""
        return self.parse_value(name, slurm_values.parse_count) or 0

    def make_error(self, names: Iterable[str], message: str) -> InputError:
        """Return an error at the first of the options `names` that is present, or at any option."""
        present = [self[name] for name in names if name in self]
        if present:
            return present[0].make_error(message)
        return InputError(message, next((argument.position for argument in self.values()), None))

    def check_mutually_exclusive(self, *names: str) -> None:
        """Raise InputError if more than one of the options `names` is present."""
        present = [self[name] for name in names if name in self]
        if present[1:]:
            raise present[1].make_error(f"it cannot be combined with --{present[0].option.name}.")


class _ShellWord(NamedTuple):
    text: str
    position: Position


def is_slurm_request(text: str) -> bool:
    """Return whether `text` is a batch script or starts with an option or a Slurm command."""
    text = text.removeprefix("\ufeff")
    for line in (match[0] for match in re.finditer(r"[^\r\n]+", text)):
        if _DIRECTIVE.match(line.upper()) or re.match(r"#!.*sh\b", line):
            return True
        if not _is_comment(line):
            return bool(_OPTION.match(line) or _COMMAND.match(line))
    return False


def read_arguments(text: str, source: str) -> list[SlurmArguments]:
    """Return the arguments of each job component in `text`. `source` names it in errors."""
    components = [SlurmArguments()]
    words = _split_words(normalize_newlines(text).split("\n"), source)
    command = None
    for index, word in enumerate(words):
        if not index and word.text in SLURM_COMMANDS:
            command = word.text
            continue
        if command and not (_OPTION.match(word.text) or word.text in _SEPARATORS):
            if command == "sbatch":
                message = "the script may have options of its own. Give the script as the request."
                raise InputError(message, word.position)
            if not any(each.text == ":" for each in words):  # the program and its arguments
                break
            word = word._replace(text=":")
        if word.text.lower() in _SEPARATORS:
            if len(components) == MAX_COMPONENTS:
                raise InputError(f"a job has at most {MAX_COMPONENTS} components.", word.position)
            components.append(SlurmArguments())
            continue
        for argument in _parse_arguments(word, words):
            if argument.option.effect == "refused":
                remedy = _REMEDIES.get(argument.option.name, "Leave it out.")
                raise argument.make_error(
                    f"it would change the match, and is not supported. {remedy}"
                )
            components[-1][argument.option.name] = argument
    if not any(components):
        raise InputError("it has no #SBATCH line before its first command.", Position(source))
    for previous, component in pairwise(components):
        overridden = {"mem"} if component.keys() & MEMORY_OPTIONS else set()
        for name in previous.keys() & INHERITED_OPTIONS - overridden:
            component.setdefault(name, previous[name])
    return components


def list_directive_warnings(text: str) -> list[str]:
    """Return a warning if `text` has a line that would be a directive in upper case."""
    for number, line in enumerate(normalize_newlines(text).split("\n"), start=1):
        if _DIRECTIVE.match(line.upper()) and not _DIRECTIVE.match(line):
            return [f"line {number} is a comment, as for sbatch: a directive is #SBATCH."]
    return []


def _is_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _split_words(lines: list[str], source: str) -> Iterator[_ShellWord]:
    """Yield the unquoted shell words of `lines`. In a script, stop at the first command."""
    first = next((line for line in lines if _DIRECTIVE.match(line) or not _is_comment(line)), "")
    is_script, continued = not (_OPTION.match(first) or _COMMAND.match(first)), False
    for number, line in enumerate(lines, start=1):
        directive = _DIRECTIVE.match(line)
        if is_script and not (directive or continued or _is_comment(line)):
            return
        continued = False
        for match in _WORD.finditer(line.rstrip(), directive.end() if directive else 0):
            position = Position(source, number, match.start() + 1, line)
            if match[0] in ("#", "\\"):
                continued = match[0] == "\\"
                break
            if match[0] in ("'", '"'):
                raise InputError("this quote is not closed.", position)
            yield _ShellWord(
                _QUOTING.sub(lambda quoted: quoted[quoted.lastindex or 0], match[0]), position
            )


def _parse_arguments(
    word: _ShellWord, remaining_words: Iterator[_ShellWord]
) -> Iterator[SlurmArgument]:
    """Parse `word` as getopt does: `--nodes=4`, `--nodes 4`, `-N4`, `-N 4` or `-vN4`."""
    if not _OPTION.match(word.text):
        raise InputError(f"expected an option, not {describe_value(word.text)}.", word.position)
    if word.text.startswith("--"):
        name, equals, value = word.text[2:].partition("=")
        yield _make_argument(
            _find_long_option(name, word), value if equals else None, word, remaining_words
        )
        return
    for value_start, letter in enumerate(word.text[1:], start=2):
        if letter not in _OPTIONS_BY_LETTER:
            raise InputError(f"unknown option {describe_value('-' + letter)}.", word.position)
        option = _OPTIONS_BY_LETTER[letter]
        if option.value != "none":
            yield _make_argument(option, word.text[value_start:] or None, word, remaining_words)
            return
        yield SlurmArgument(option, "", word.position)


def _find_long_option(name: str, word: _ShellWord) -> Option:
    """Return the option that `name` equals or, as in Slurm, is an unambiguous prefix of."""
    lowercase_name = name.lower()
    candidates = [
        candidate for candidate in _OPTIONS_BY_NAME if candidate.startswith(lowercase_name)
    ]
    if lowercase_name in _OPTIONS_BY_NAME or len(candidates) == 1:
        return _OPTIONS_BY_NAME.get(lowercase_name) or _OPTIONS_BY_NAME[candidates[0]]
    hint = format_suggestion(
        f"--{name}", (f"--{candidate}" for candidate in candidates or _OPTIONS_BY_NAME)
    )
    raise InputError(f"unknown option {describe_value('--' + name)}.{hint}", word.position)


def _make_argument(
    option: Option, value: str | None, word: _ShellWord, remaining_words: Iterator[_ShellWord]
) -> SlurmArgument:
    """Return the argument. A required `value` that is None is taken from `remaining_words`."""
    argument = SlurmArgument(option, value or "", word.position)
    if value is not None and option.value == "none":
        raise argument.make_error("it takes no value.")
    if value is None and option.value == "required":
        next_word = next(remaining_words, None)
        if next_word is None or _OPTION.match(next_word.text):
            raise argument.make_error("it needs a value.")
        return argument._replace(value=next_word.text)
    return argument
