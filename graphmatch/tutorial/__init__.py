"""The lessons of docs/tutorial.md, and a sandbox cluster on which answers are graded."""

from graphmatch.tutorial.grading import Finding, Verdict
from graphmatch.tutorial.lessons import Lesson, get_lesson, load_lessons
from graphmatch.tutorial.sandbox import Sandbox

__all__ = ["Finding", "Lesson", "Sandbox", "Verdict", "get_lesson", "load_lessons"]
