import copy
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmatch.model.errors import InputError
from graphmatch.model.resources import Edge, Inventory, Resource
from graphmatch.readers import read_cluster
from tests.readers.helpers import get_input_error, read_cluster_text, read_sample

DOCUMENTS = ["cluster.yaml", "graph.json", "r.json"]
SAMPLE_NAMES = [*DOCUMENTS, "machine.xml", "recipe.graphml"]
KEY_PATTERN = (
    r"\b(resources|type|contains|count|unit|links|graph|nodes|metadata|paths|execution|core)\b"
)


@pytest.mark.parametrize("name", SAMPLE_NAMES)
def test_bom_line_endings_and_key_case_are_ignored(name, tmp_path):
    text = read_sample(name)
    path = tmp_path / "cluster.txt"
    path.write_bytes(("\ufeff\r\n" + text.replace("\n", "\r\n\r\n")).encode())
    assert read_cluster(path) == read_cluster_text(text)
    assert read_cluster_text(
        re.sub(KEY_PATTERN + r'(?="?:|=)', lambda key: key[0].title(), text)
    ) == read_cluster_text(text)


@pytest.mark.parametrize("name", SAMPLE_NAMES)
def test_validation_is_idempotent(name):
    inventory = read_cluster_text(read_sample(name))
    assert read_cluster(inventory) == inventory


def test_text_argument_opens_no_file(tmp_path):
    (tmp_path / "nodes.conf").write_text("NodeName=hidden CPUs=1\n")
    text = f"ClusterName=c\nInclude {tmp_path}/nodes.conf\n"
    (tmp_path / "slurm.conf").write_text(text)
    assert "hidden" in {
        resource.name for resource in read_cluster(tmp_path / "slurm.conf").resources
    }
    with pytest.raises(InputError, match="loaded from a file"):
        read_cluster(tmp_path / "slurm.conf", text=text)


@pytest.mark.parametrize("text", ["", "hello", "[1]", "<html/>"])
def test_unknown_format_error_lists_supported_formats(text):
    assert "JGF" in get_input_error(text).message


@pytest.mark.parametrize(
    ("inventory", "expected_message"),
    [
        (Inventory([]), "no resources"),
        (Inventory([Resource("/a/b", "b", "x")]), "must come before"),
        (Inventory([Resource("/a", "b", "x")]), "must end in"),
        (Inventory([Resource("/a", "a", "x", properties={"n": 2**63})]), "64 bits"),
        (Inventory([Resource("/a", "a", "x", size=float("nan"))]), "size"),
        (Inventory([Resource(f"/{n}", n, "node", rank=0) for n in "ab"]), "both have rank"),
        (Inventory([Resource("/a", "a", "x")], [Edge("USES", "/a", "/b")]), "not a resource"),
    ],
)
def test_invalid_inventory_is_rejected(inventory, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_cluster(inventory)


def iter_entries(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_entries(value[key])


def assert_reads_or_reports_position(source, text=None):
    try:
        inventory = read_cluster(source, text=text)
    except InputError as error:
        assert error.position is not None
    else:
        assert read_cluster(inventory) == inventory


EDGE_CASE_VALUES = [
    None,
    "",
    "x",
    "/",
    "\ud800",
    -1,
    0,
    2**70,
    1.5,
    True,
    [],
    [[]],
    [1, "a"],
    {},
    {1: 2},
    {"a": {}},
]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_any_substituted_value_is_read_or_reports_a_position(name):
    document = yaml.safe_load(read_sample(name))
    for collection, key in list(iter_entries(document)):
        original = collection[key]
        for value in EDGE_CASE_VALUES:
            collection[key] = copy.deepcopy(value)
            assert_reads_or_reports_position(document)
        collection[key] = original


@settings(max_examples=300)
@given(
    st.sampled_from(SAMPLE_NAMES),
    st.integers(0, 999),
    st.integers(0, 12),
    st.text('-0/"<[:x\n', max_size=2),
)
def test_corrupted_file_is_read_or_reports_a_position(name, permille, length, inserted_text):
    text = read_sample(name)
    start = len(text) * permille // 1000
    assert_reads_or_reports_position(name, text[:start] + inserted_text + text[start + length :])
