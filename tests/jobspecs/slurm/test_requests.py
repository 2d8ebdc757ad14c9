import random
from datetime import datetime
from itertools import product

import pytest

from graphmatch.jobspecs import parse_filter, read_request, slurm
from graphmatch.jobspecs.slurm.site import Partition
from graphmatch.model.errors import InputError
from graphmatch.model.filters import matches_filter
from graphmatch.model.request import Moment, iter_resource_requests

DEFAULT_SITE = slurm.Site(
    types=frozenset({"node", "socket", "core", "gpu", "memory", "switch", "license", "nic"})
)
NOW = datetime(2030, 6, 15, 12, 30).timestamp()


@pytest.fixture(scope="module")
def site(slurm_inventory):
    resources = slurm_inventory.resources
    partitions = [Partition.from_resource(item) for item in resources if item.type == "partition"]
    return slurm.Site(tuple(partitions), 2, frozenset(item.type for item in resources))


def parse_options(text, site=DEFAULT_SITE):
    assert slurm.is_slurm_request(text)
    return read_request(slurm.translate_request(text, "options", site, NOW).jobspec)


def format_resources(resource_requests):
    """Return text such as `2 slot(node(4 core))`. `!` is an exclusive node, and `=8` a total."""
    return " + ".join(
        ("all" if item.takes_all else f"{item.count}")
        + (f"={item.total}" if item.total else "")
        + f" {item.name or ('thread' if item.unit == 'thread' else item.type)}"
        + "/thread" * (item.per == "thread")
        + "!" * (item.type == "node" and item.sharing == "exclusive")
        + (f"({format_resources(item.children)})" if item.children else "")
        for item in resource_requests
    ).replace("slot(1 node", "slot(node")


def format_alternatives(text, site=DEFAULT_SITE):
    return [
        format_resources(alternative.resources)
        for alternative in parse_options(text, site).alternatives
    ]


def list_node_requests(alternative):
    return [
        resource_request
        for resource_request in iter_resource_requests(alternative.resources)
        if resource_request.type == "node"
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-n16", "16 slot(1 core)"),
        ("-J a", "1 slot(1 core)"),
        ("-n2 -c3 --gpus-per-task 1 --mem-per-cpu 1G", "2 slot(3 core + 3072 memory + 1 gpu)"),
        ("-N3 -n16", "3 slot(node(1+=16 slot(1 core)))"),
        ("-N2-4 --tasks-per-node=2", "2-4 slot(node(2 core))"),
        ("--nodes=1-15:4", "1-13:4:+ slot(node(1 core))"),
        ("-N1,2,4", "1,2,4 slot(node(1 core))"),
        ("-n7 --ntasks-per-node 4", "2 slot(node(4 core))"),
        ("-N4 --exclusive", "4 slot(node!)"),
        ("-N1 -n4 --mem=0", "1 slot(node(4 core + all memory))"),
        ("--mem 1.5G --gres gpu,nic:2k", "1 slot(node(1 core + 1 gpu + 2048 nic + 1536 memory))"),
        ("-N2 -G3", "2 slot(node(1 core + 1+=3 gpu))"),
        ("-n3 --mem 1", "1-3 slot(node(1+=3 slot(1 core) + 1 memory))"),
        ("-N2-9 -n4", "1+=2-4 slot(node(1+=4 slot(1 core)))"),
        ("-N2-4 --use-min-nodes", "2 slot(node(1 core))"),
        ("-N4 -n2", "2 slot(node(1 core))"),
        ("-N64 --switches 4", "1-4 switch(1+=64 slot(node(1 core)))"),
        ("-N2 -n30 -c2 -O", "2 slot(node(2 core))"),
        ("-G6 --cpus-per-gpu=2", "1-6 slot(node(1+=6 slot(1 gpu + 2 core)))"),
        ("--gres=gpu:4 --gpus-per-node=4", "1 slot(node(1 core + 4 gpu))"),
        ("-N1 --ntasks-per-node=4 --ntasks-per-socket=2", "1 slot(node(2 socket(2 core)))"),
        ("-n1 -L foo=2", "1 slot(1 core) + 2 foo"),
        ("-G4 --gpus-per-task=2", "2 slot(1 core + 2 gpu)"),
        ("-G4 --gpus-per-node=2 --ntasks-per-gpu=3", "2 slot(node(6 core + 2 gpu))"),
        (
            "--gres=gpu:2 --cpus-per-gpu=3 --mem-per-gpu=5",
            "1 slot(node(6 core + 2 gpu + 10 memory))",
        ),
        ("-n2 --tres-per-task=cpu=4,gres/gpu=1", "2 slot(4 core + 1 gpu)"),
        ("-n4 -L matlab:2,solver", "4 slot(1 core) + 2 matlab + 1 solver"),
        ("-n4 --switches=1@10:00", "1 switch(1-4 slot(node(1+=4 slot(1 core))))"),
        ("-w n[1-3]", "3 slot(node(1 core))"),
        ("--mem=5 : -n1", "1 slot(node(1 core + 5 memory)) + 1 slot(node(1 core + 5 memory))"),
        (
            "--mem=5 : --mem-per-cpu=7",
            "1 slot(node(1 core + 5 memory)) + 1 slot(node(1 core + 7 memory))",
        ),
    ],
)
def test_shapes(text, expected):
    assert format_alternatives(text) == [expected]


@pytest.mark.parametrize(
    ("text", "expected", "duration"),
    [
        ("-n2 -c3", "1 batch(2 slot(3 thread + 1000 memory/thread))", 1800),
        ("-p gpu --gres=gpu:2", "1 gpu(1 slot(node(4 thread + 2 gpu + 32000 memory)))", 43200),
        ("-p WHOLE -N2", "1 whole(2 slot(node!))", None),
    ],
)
def test_a_partition_gives_defaults(site, text, expected, duration):
    assert format_alternatives(text, site) == [expected]
    assert parse_options(text, site).alternatives[0].duration == duration


def test_lists_of_choices_are_alternatives(site):
    alternatives = parse_options("-p batch,gpu -C [a|b] -L x|y", site).alternatives
    actual = [(c.resources[1].name, c.resources[0].name, c.constraint.key) for c in alternatives]
    assert actual == list(product("xy", ["batch", "gpu"], "ab"))


def test_gres_types_and_properties():
    (alternative,) = parse_options("--gres=gpu:a100:2,disk:ssd:1k --gpus-per-task=1").alternatives
    assert list_node_requests(alternative)[0].where == parse_filter("disk_ssd >= 1024")
    assert list_node_requests(alternative)[0].children[1].where == parse_filter("model = a100")


def test_features_are_read_from_left_to_right():
    rng = random.Random(3)
    for _ in range(50):
        operators = rng.choices("&|", k=3)
        text = "a" + "".join(
            operator + name for operator, name in zip(operators, "bcd", strict=True)
        )
        where = parse_options(f"-C '{text}'").alternatives[0].constraint
        for feature_values in product([True, False], repeat=4):
            expected = feature_values[0]
            for operator, value in zip(operators, feature_values[1:], strict=True):
                expected = (expected and value) if operator == "&" else (expected or value)
            assert matches_filter(where, dict(zip("abcd", feature_values, strict=True))) == expected


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("30", 1800),
        ("3:00", 180),
        ("3:01", 240),
        ("1:00:00", 3600),
        ("1-2", 93600),
        ("90s", 90),
        ("00:60:00", 3600),
        ("0-1:90", 9000),
    ],
)
def test_times(text, seconds):
    assert parse_options(f"-t {text}").alternatives[0].duration == seconds


def test_options_without_effect_are_kept():
    actual = parse_options(
        "-vJ 'my job' -Aproj --export=ALL,KEY=secret -m cyclic --switches 2 -n2 --mem 1"
    )
    expected = {"verbose": True, "job-name": "my job", "account": "proj", "export": "ALL,KEY"}
    assert actual.attributes["user"]["slurm"] == expected
    assert actual.alternatives[0].layout == "round-robin"


def test_non_slurm_clusters():
    assert format_alternatives("--mem 1500", slurm.Site(memory_unit=None)) == [
        "1 slot(node(1 core + 2 memory))"
    ]
    assert format_alternatives("-N2", slurm.Site(types=frozenset({"node"}))) == ["2 slot(node!)"]


def test_a_script(site, slurm_texts):
    expected = ["1 gpu(2 slot(node(4 thread + 2 gpu + 32768 memory)))"]
    assert format_alternatives(slurm_texts["train.sbatch"], site) == expected


@pytest.mark.parametrize(
    "script",
    [
        "#!/bin/sh\n#SBATCH -N2 -c4\n#SBATCH hetjob\n#SBATCH -n8\nsrun a\n#SBATCH -n1\n",
        "\ufeff#!/bin/sh\r\n\r\n#SBATCH --NODES 2 # -N3\r\n#sbatch -N3\r\n"
        "#SBATCH -c 4 hetjob -n8\r\n",
        "#SBATCH -N9 \\\n  -c4 \\\n#SBATCH -N2\n##SBATCH -N5\n# SBATCH -N6\n#SBATCH hetjob -n8",
        '--nodes="2" --cpus-per-t 4 \\\n : -n8',
    ],
)
def test_every_spelling_gives_the_same_request(script):
    assert parse_options(script) == parse_options("-N2 -c4 : -n8")


@pytest.mark.parametrize(
    "text", ["", "- type: node", "---\nrspec: Core", "--[has-a]-->(Core)", "node"]
)
def test_other_requests_are_not_recognised(text):
    assert not slurm.is_slurm_request(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#!/bin/sh\n\n#SBATCH -n1 --segment=2", "options:3:13: --segment: .*not supported"),
        ("#!/bin/sh\nsrun a\n#SBATCH -n1", "no #SBATCH line"),
        ("--ntask-per-node=2", 'Did you mean "--ntasks-per-node"'),
        ("-N", "--nodes: it needs a value"),
        ("-N -n2", "--nodes: it needs a value"),
        ("-N4-2", "backwards"),
        ("-n0", "--ntasks: it must be from 1"),
        ("-n2 a.out", "1:5: expected an option"),
        ("-J 'a", "not closed"),
        ("-N4 -G2", "GPUs for only 2 of its nodes"),
        ("-N2 -n9 --ntasks-per-node=4", "need 3 nodes"),
        ("--mem=1 --mem-per-cpu=1", "cannot be combined with --mem"),
        ("--mem=lots", "not a size"),
        ("--exclusive=mcs", '--exclusive: "mcs" is not supported'),
        ("-m arbitrary", "--distribution: .*not supported"),
        ("-C a*2|b*1", 'joined only by "&"'),
        ("-N2 -C a*3", "counts need 3 nodes"),
        ("--begin=soon", "--begin: .* is not a time"),
        ("-t5 --time-min=6", "exceeds the time limit"),
        ("--gpus-per-socket=1", "needs --sockets-per-node"),
        ("--sockets-per-node=2", "loaded from Slurm's files"),
        ("-C a&", "not features joined"),
        ("-G3 --gpus-per-task=2", "do not divide"),
        ("--mem-per-gpu=2", "no GPU"),
        ("-p gpu", "no partitions"),
    ],
)
def test_errors_name_the_option(text, message):
    with pytest.raises(InputError, match=message):
        parse_options(text)


def test_random_options_give_a_request_or_report_a_position(site):
    rng = random.Random(5)
    matched = [option for option in slurm.OPTIONS if option.effect == "matched"]
    words = [
        "1",
        "2",
        "4",
        "4",
        "0",
        "",
        "gpu:2",
        "gpu",
        "a:1",
        "2-4",
        "[a|b]",
        "²",
        "1k",
        "a,",
        "(",
    ]
    lowered = 0
    for _ in range(1500):
        options = rng.sample(matched, rng.randint(1, 4))
        text = " ".join(f"--{option.name}={rng.choice(words)}" for option in options)
        try:
            mapping = slurm.translate_request(text, "options", site, NOW).jobspec
        except InputError as error:
            assert error.position.column, text
        else:
            lowered += bool(read_request(mapping).alternatives)
    assert lowered > 100


def test_prefer_replaces_the_constraint_if_it_can():
    alternatives = parse_options("-C old --prefer new").alternatives
    assert [alternative.constraint.key for alternative in alternatives] == ["new", "old"]


def test_exclusions_and_disk_are_filters():
    (alternative,) = parse_options("-n4 -x n[1-2],feature{slow} --tmp 1G").alternatives
    assert alternative.constraint == parse_filter(
        "not slow and name not in n[1-2] and tmp_disk >= 1024"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("16:00", datetime(2030, 6, 15, 16)),
        ("'9:30 am'", datetime(2030, 6, 16, 9, 30)),
        ("noon", datetime(2030, 6, 16, 12)),
        ("teatime", datetime(2030, 6, 15, 16)),
        ("tomorrow", datetime(2030, 6, 16)),
        ("2031-01-20T12:34:56", datetime(2031, 1, 20, 12, 34, 56)),
        ("07/04-08:00", datetime(2030, 7, 4, 8)),
        ("0102", datetime(2031, 1, 2)),
    ],
)
def test_begin_is_the_next_such_time(text, expected):
    assert parse_options(f"--begin={text}").begin == Moment(expected.timestamp())


@pytest.mark.parametrize(("text", "seconds"), [("now", 0), ("now+60", 60), ("now+2hours", 7200)])
def test_relative_deadline_stays_an_offset(text, seconds):
    assert parse_options(f"--deadline={text}").deadline == Moment(seconds, is_offset=True)
