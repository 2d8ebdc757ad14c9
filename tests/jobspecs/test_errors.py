import os
import random
import re
from pathlib import Path

import pytest

from graphmatch.formats.documents import parse_document
from graphmatch.jobspecs import read_request
from graphmatch.model.errors import InputError

ROOT = Path(__file__).parents[2]
MISSING_CONTAINS = (
    "tasks: 10\nrspec:\n  type: Node\n  tasks: *\n    type: Core\n    count: 1\n    tasks: 1"
)


def test_error_reports_position_cause_and_remedy(tmp_path):
    path = tmp_path / "job.yaml"
    path.write_text("rspec:\n  type: Node\n  links:\n    - (self)--[has_aa]-->(Core)\n")
    with pytest.raises(InputError) as exc_info:
        read_request(path)
    assert str(exc_info.value).splitlines() == [
        f'{path}:4:16: unknown link type "has_aa". Did you mean "has-a"?',
        "        - (self)--[has_aa]-->(Core)",
        "                   ^",
    ]


def test_missing_contains_key_is_diagnosed():
    with pytest.raises(InputError, match=r'request:5:5: .* put "contains:"'):
        read_request(MISSING_CONTAINS)
    (node,) = (
        read_request(MISSING_CONTAINS.replace("*", "*\n  contains:")).alternatives[0].resources
    )
    assert (node.type, node.children[0].count.min) == ("node", 10)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "empty"),
        ("jobs/big.yaml", "file's name"),
        (7, "not 7"),
        ("resorces: []", '1:1: unknown key "resorces". Did you mean "resources"'),
        ('{"resources": [{"type": "core", "count": 0}]}', "1:42: a count must be above 0"),
        ('{"resources": [{"type": "slot"}]}', "1:16: a slot needs"),
        ({"rspec": {"type": "Core", "count": True}}, 'rspec.count: "count" must be'),
        ({"rspec": "Core", "duration": float("nan")}, "finite"),
        ({"rspec": {"Core"}}, "not plain data"),
        ("tasks:\nrspec: Core", '"tasks" has no value'),
        ("tasks: 4", '"rspec" is missing'),
        ("rspec: 4 nodes", "is not a type"),
        ("{tasks: 7, rspec: {type: Socket, tasks: 2}}", "divided evenly"),
        ("{tasks: 2, rspec: Core, rspec-overrides: {task: 0, rspec: Gpu}}", "from 1"),
        ("rspec: {type: Core, links: {type: uses, target: 3}}", "no want has the id 3"),
        ("rspec: [{type: Core, id: a}, {type: Gpu, id: a}]", "used twice"),
        ("(:Slot)-[has-a]->(a:Core), (:Slot)-[has-a]->(:Gpu)-[uses]->(a)", "only wants in that"),
        ("rspec: {type: Core, links: (a)-[uses]->(b)}", "no link leads here"),
        ("(:Node {cuont: 2})", 'Did you mean "count"'),
        ("(:Node {sharing: shard})", '1:9: unknown sharing mode "shard"'),
        ("(:Node)-[has-a]-(:Core)", "points one way"),
        ("(:Node)-[holds]->(:Core)", "for searches"),
        ("(:Node", "1:7: the pattern ends early"),
        ("slot=4/node/", "1:13: the shape ends early"),
        ("rspec: {type: Node, where: 'a =~ \"(\"'}", "1:31: bad regular expression"),
        ("rspec: {type: Node, where: memory > 32GB}", "not a number"),
        ("{rspec: Node, work: 2 node-hours}", "needs a count that is a range"),
        ("rspec: {type: Node, phase: {offset: -1h}}", 'needs a "duration"'),
        ("{duration: 9d, rspec: {type: Node, phase: {length: 1, every: 2}}}", "many repeats"),
        ("any-of: [{rspec: Core, policy: pack}, {rspec: Gpu}]", 'share one "policy"'),
        ("{tasks: 1e9, rspec: Core}", "too many"),
        ("{rspec: Node, where: 'name in n[0-999999] or name in m[0-9]'}", "too many listed"),
        ({"any-of": ["core"] * 300}, "too many alternatives"),
        ({"rspec": ["Core"] * 30_000}, "too many wants"),
        pytest.param("a/" * 2000 + "a", "too many levels", id="deep shape"),
        pytest.param("(:A)-[uses]->" * 2000 + "(:A)", "too many levels", id="deep pattern"),
        pytest.param("(:A where " + "(" * 2000, "nested too deeply", id="deep filter"),
    ],
)
def test_invalid_request_raises_input_error(source, message):
    with pytest.raises(InputError, match=message):
        read_request(source)


SAMPLES = [
    *re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/requests.md").read_text("utf-8"), re.S),
    *(path.read_text() for path in sorted((ROOT / "fixtures/jobs").iterdir())),
    "node/[xor_slot=2{a}/core=1+{-x};xor_slot{b}/memory=4{unit:GB}]",
    '(s:Slot {tasks: 2})-[:USES*1..2]->(n:Node {a: [1, "x"]})<-[has-a]-{rack} where n.b',
]
TEXT_FRAGMENTS = [
    *"()[]{}:,*-\"'\n\\#&!=/ 0²\0\ud800",
    "self",
    "1e999",
    "9" * 5000,
    "null",
    "slot",
    "tasks",
]
EDGE_CASE_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    1e300,
    "",
    "*",
    "2+",
    "slot",
    "(a)",
    [],
    [[]],
    [None],
    {},
    {"a": {}},
]
FUZZ_ROUNDS = int(os.environ.get("GRAPHMATCH_FUZZ_ROUNDS", "1500"))


def generate_mutated_text(rng):
    text = rng.choice(SAMPLES)
    for _ in range(rng.randint(1, 2)):
        index, other = rng.randrange(len(text) + 1), rng.choice(SAMPLES)
        fragment = rng.choice([rng.choice(TEXT_FRAGMENTS), "", other[index % len(other) :][:12]])
        text = text[:index] + fragment + text[index + rng.randint(0, 5) :]
    return text


def generate_mutated_data(rng):
    def mutate_value(value):
        if rng.random() < 0.04:
            return rng.choice(EDGE_CASE_VALUES)
        if isinstance(value, dict):
            return {key: mutate_value(item) for key, item in value.items()}
        return [mutate_value(item) for item in value] if isinstance(value, list) else value

    yaml_samples = [text for text in SAMPLES[:-2] if "tasks: *" not in text and "--[" not in text]
    return mutate_value(parse_document(rng.choice(yaml_samples), "sample").value)


@pytest.mark.parametrize("generate_source", [generate_mutated_text, generate_mutated_data])
def test_mutated_requests_round_trip_or_raise_input_error(generate_source):
    rng, error_count = random.Random(1), 0
    for _ in range(FUZZ_ROUNDS):
        try:
            request = read_request(generate_source(rng))
        except InputError as error:
            error_count += bool(str(error).encode())
        else:
            assert read_request(request.text) == request
    assert 0 < error_count < FUZZ_ROUNDS
