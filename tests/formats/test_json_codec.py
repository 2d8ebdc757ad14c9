from json import JSONDecodeError

import pytest

from graphmatch.formats.json_codec import parse_json
from graphmatch.readers import read_cluster
from graphmatch.store.anchoring import partition_into_anchors


def test_an_error_has_its_line_and_its_column_in_characters():
    with pytest.raises(JSONDecodeError) as error:
        parse_json('{"a":\n "é" x}')
    assert (error.value.lineno, error.value.colno) == (2, 6)


@pytest.mark.parametrize("depth", [255, 200_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(JSONDecodeError, match="nested more than 254 deep"):
        parse_json("[" * depth + "]" * depth)


def test_a_blueprint_writes_floats_as_format_1_does():
    core = {"type": "core", "properties": {"flops": 2e16, "error": 1e-7, "model": "1e16"}}
    inventory = read_cluster({"resources": [{"type": "node", "contains": [core]}]})
    (blueprint,) = partition_into_anchors(inventory).blueprints.values()
    assert '{"error":1e-7,"flops":2e+16,"model":"1e16"}' in blueprint.text
