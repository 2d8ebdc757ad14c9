"""Each lesson's example matches the resources in its diagram, and only correct answers pass."""

import pytest

from graphmatch import InputError
from graphmatch.jobspecs import read_request
from graphmatch.tutorial import get_lesson, load_lessons
from graphmatch.tutorial.goals import GOALS
from graphmatch.tutorial.grading import grade_answer

LESSON_NUMBERS = list(GOALS)


def build_core_amounts(node, count):
    return {f"{node}/socket0/core{number}": 1 for number in range(count)}


DIAGRAM_AMOUNTS = {
    1: build_core_amounts("node0", 1),
    2: build_core_amounts("node0", 4) | {"node0/socket0/memory0": 8},
    3: {"node0": 1, "node1": 1},
    4: build_core_amounts("node0", 3) | build_core_amounts("node1", 3),
    5: {"node4/socket0/gpu0": 1, "node4/socket1/gpu1": 1},
    6: {"node0": 1, "node1": 1},
    7: build_core_amounts("node0", 2) | {"matlab": 1},
    8: {"node0": 1, "pdu0": 500, "feed": 500},
    9: build_core_amounts("node0", 2)
    | {"network/camera-rack0/to-rack0": 8, "network/rack0-archive/to-archive": 4},
}
ALTERNATIVE_SOLUTIONS = [
    (1, "slot=4/core"),
    (1, "\ufeffTASKS: 4\r\n\r\nrspec: core\r\n"),
    (2, "slot=3/[core=4;memory=8]"),
    (3, "{tasks: 8, rspec: {type: Node, count: 2, tasks: *}}"),
    (4, "(:Slot {count: 2})-[has-a]->(n:Node)-[has-a]->(:Gpu), (n)-[has-a]->(:Core {count: 2})"),
    (5, "{tasks: 3, rspec: {type: GPU, where: model = h100}}"),
    (6, "rspec: {type: Switch, contains: {type: Node, count: 3}}"),
    (7, "{tasks: 3, rspec: [Core, {type: License, name: ansys, per: slot}]}"),
    (8, "(:Slot {count: 3})-[has-a]->(:Node)-[uses]->(:Power {count: 1.5kW})"),
]
WRONG_ANSWERS = [
    (1, "rspec: {type: Core, count: 4}", "It runs 1 task, but the lesson asks for 4."),
    (1, "{tasks: 4, rspec: Node}", "It holds 4 whole nodes, but the lesson asks for none."),
    (1, "{tasks: 4, rspec: Cor}", 'Did you mean "core"?'),
    (2, "{tasks: 3, rspec: {type: Core, count: 4}}", "It holds 0 GB of memory"),
    (2, "{tasks: 3, rspec: [{type: Core, count: 4}, {type: Memory, count: 8GiB}]}", "25.7"),
    (
        2,
        "{tasks: 3, rspec: {type: Core, count: 4}, job-resources: {type: Memory, count: 24}}",
        "Expected:each task has its 8 GB on that node.",
    ),
    (3, "{tasks: 8, rspec: Node}", "It holds 8 whole nodes, but the lesson asks for 2."),
    (3, "{tasks: 8, rspec: {type: Core, count: 2}}", "It holds 0 whole nodes"),
    (4, "{tasks: 2, rspec: [GPU, {type: Core, count: 2}]}", "Expected:the tasks are on different"),
    (4, "slot=2/node/[gpu;core=2]", "It holds 2 whole nodes, but the lesson asks for none."),
    (5, "{tasks: 3, rspec: GPU}", "Expected:every GPU has at least 80 GB."),
    (5, "{tasks: 3, rspec: {type: GPU, where: memory_gb > 80}}", "Refused: impossible."),
    (6, "(:Node {count: 3})", "Expected:one switch has all three."),
    (6, "(:Rack)-[has-a]->(:Node {count: 3})", "Expected:one switch has all three."),
    (6, "(:Switch)-[has-a]->(:Node {count: 5})", "Refused: impossible."),
    (7, get_lesson(7).solution.replace("slot", "job"), "It holds 1 ansys seat, but"),
    (7, get_lesson(7).solution.replace("ansys", "matlab"), "3 matlab seats, but"),
    (8, "{tasks: 3, rspec: Node}", "It holds 0 W of power, but the lesson asks for 4500."),
    (8, get_lesson(8).solution.replace("3", "4"), "Refused: impossible."),
]


def test_every_lesson_has_its_parts_and_a_goal():
    assert [entry.number for entry in load_lessons()] == LESSON_NUMBERS
    for entry in load_lessons():
        assert all(entry)
        picture = entry.text.split("```text\n")[1].split("```")[0]
        assert max(map(len, picture.splitlines())) <= 76  # it fits a terminal


@pytest.mark.parametrize("number", [0, -1, 10])
def test_a_lesson_that_does_not_exist(number):
    with pytest.raises(InputError, match="from 1 to 9"):
        get_lesson(number)


@pytest.mark.parametrize("number", LESSON_NUMBERS)
def test_the_example_matches_its_diagram_and_is_not_a_solution(sandbox_cluster, number):
    verdict = grade_answer(sandbox_cluster, number, read_request(get_lesson(number).example))
    held_amounts = {
        hold.path.split("/", 3)[-1].lstrip("/")
        if "node" in hold.path
        else hold.path[1:]: hold.amount
        for hold in verdict.explanation.job.holds
        if hold.exclusive or hold.type not in ("node", "switch")
    }
    assert held_amounts == DIAGRAM_AMOUNTS[number]
    assert not verdict.passed


@pytest.mark.parametrize(
    ("number", "answer"),
    [(entry.number, entry.solution) for entry in load_lessons()] + ALTERNATIVE_SOLUTIONS,
)
def test_correct_answers_pass(sandbox_cluster, number, answer):
    verdict = grade_answer(sandbox_cluster, number, read_request(answer))
    assert str(verdict).endswith("Correct."), str(verdict)
    assert verdict.to_dict()["passed"]
    assert sandbox_cluster.jobs() == []


@pytest.mark.parametrize(("number", "answer", "expected_text"), WRONG_ANSWERS)
def test_wrong_answers_report_the_failed_check(sandbox_cluster, number, answer, expected_text):
    verdict = grade_answer(sandbox_cluster, number, read_request(answer))
    assert expected_text in " ".join(text for met, text in verdict.findings if not met), str(
        verdict
    )
    assert not verdict.passed
