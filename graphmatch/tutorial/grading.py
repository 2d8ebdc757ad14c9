"""Grades an answer by the resources that it matches, regardless of its syntax."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from graphmatch.api import Cluster
from graphmatch.operations.requests import RequestLike
from graphmatch.tutorial.goals import GOALS, AnswerOutcome, LessonGoal
lazy from graphmatch.operations.explain import Explanation


class Finding(NamedTuple):
    """The result of one check: whether it is `met`, and the `text` shown to the user."""

    met: bool
    text: str


@dataclass(frozen=True)
class Verdict:
    """The `explanation` of an answer's match, and one finding for each check of the lesson."""

    explanation: Explanation
    findings: list[Finding]

    @property
    def passed(self) -> bool:
        return all(finding.met for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        findings = [finding._asdict() for finding in self.findings]
        return {"passed": self.passed, "findings": findings} | self.explanation.to_dict()

    def __str__(self) -> str:
        lines = [f"{'✓' if met else '✗'} {text}" for met, text in self.findings]
        return "\n".join([*lines, "Correct." if self.passed else "Not yet."])


def grade_answer(cluster: Cluster, lesson_number: int, answer: RequestLike) -> Verdict:
    """Match `answer` on `cluster` as a dry run, and compare the job with the lesson's goal."""
    explanation = cluster.explain(answer)
    job = explanation.job
    if job is None:
        return Verdict(explanation, [Finding(False, str(explanation.refusal))])
    goal = GOALS[lesson_number]
    task_count = sum(len(slot.tasks) for slot in job.slots)
    outcome = AnswerOutcome(
        job, cluster.inventory(), cluster.tasks(job) if task_count == goal.task_count else []
    )
    findings = [
        _compare_amount("It runs", task_count, goal.task_count, "task"),
        *_compare_amounts(outcome, goal),
    ]
    if all(finding.met for finding in findings):  # the conditions assume correct amounts
        for text, predicate in goal.conditions.items():
            met = predicate(outcome)
            findings.append(Finding(met, text if met else f"Expected:{text[0].lower()}{text[1:]}"))
    return Verdict(explanation, findings)


def _compare_amounts(outcome: AnswerOutcome, goal: LessonGoal) -> list[Finding]:
    """Return a finding for each resource label that `goal` expects or `outcome` holds."""
    amounts = outcome.sum_held_amounts()
    return [
        _compare_amount("It holds", amounts.get(label, 0), goal.amounts.get(label, 0), label)
        for label in {**goal.amounts, **amounts}
    ]


def _compare_amount(prefix: str, actual: float, expected: float, label: str) -> Finding:
    plural = "" if actual == 1 or " of " in label else "s"
    mismatch_text = "" if actual == expected else f", but the lesson asks for {expected or 'none'}"
    return Finding(actual == expected, f"{prefix} {actual:.15g} {label}{plural}{mismatch_text}.")
