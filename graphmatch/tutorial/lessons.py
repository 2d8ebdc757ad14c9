"""Parses the lessons from docs/tutorial.md, their only source."""

import re
from functools import cache
from typing import NamedTuple

from graphmatch.config import DATA_DIRECTORY
from graphmatch.model.errors import InputError

_LESSON_HEADING = re.compile(r"^## (\d+)\. (.+)$", re.MULTILINE)
_LESSON_SECTIONS = re.compile(
    r"(?P<text>.*?```yaml\n(?P<example>.*?)```.*?)### Try it(?P<task>.*?)"
    r"<details><summary>Hint</summary>(?P<hint>.*?)</details>\s*"
    r"<details><summary>Solution</summary>\s*```yaml\n(?P<solution>.*?)```",
    re.DOTALL,
)


class Lesson(NamedTuple):
    """`text`, `task` and `hint` are Markdown. `example` and `solution` are requests."""

    number: int
    title: str
    text: str  # includes the diagram and the example
    example: str
    task: str
    hint: str
    solution: str


@cache
def load_lessons() -> tuple[Lesson, ...]:
    """Return all lessons in order. The file is parsed once per process."""
    markdown = (DATA_DIRECTORY / "docs" / "tutorial.md").read_text(encoding="utf-8")
    pieces = _LESSON_HEADING.split(markdown)[1:]
    parsed_lessons = []
    for number, title, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        sections = _LESSON_SECTIONS.match(body)
        assert sections, f"lesson {number} in tutorial.md lacks its example, task, hint or solution"
        texts = {name: text.strip() for name, text in sections.groupdict().items()}
        parsed_lessons.append(Lesson(int(number), title, **texts))
    return tuple(parsed_lessons)


def get_lesson(number: int) -> Lesson:
    """Return the lesson with the 1-based `number`. Raise InputError if there is none."""
    if not 1 <= number <= len(load_lessons()):
        raise InputError(f"there is no lesson {number}. They run from 1 to {len(load_lessons())}.")
    return load_lessons()[number - 1]
