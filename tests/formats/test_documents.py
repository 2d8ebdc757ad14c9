import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmatch.formats.documents import decode_text, parse_document, read_text, wrap_value
from graphmatch.model.errors import InputError

EXPONENTIAL_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)
)


def test_yaml_does_not_convert_ambiguous_scalars():
    text = "on: [no, 010, 1:30:00, 2030-01-01, '7', 7, 1e3, TRUE, ~]"
    expected = ["no", "010", "1:30:00", "2030-01-01", "7", 7, 1000.0, True, None]
    assert parse_document(text, "f").value == {"on": expected}


def test_explicit_keys_override_merged_keys():
    assert parse_document("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}", "f").value["b"] == {
        "x": 1,
        "y": 2,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", 'f:2:1: "a" is given twice'),
        ('{"a": 1, "a": 2}', 'f:1:10: "a" is given twice'),
        ('{"a": 1 "b": 2}', "f:1:9: this is not valid JSON"),
        ('// note\n{\n "a": 1}', "f:1:1: JSON has no comments"),
        ("```yaml\na: 1\n```", "Markdown fence"),
        ("a: 1\nb:\xa02\nc: 3", "f:2:3: this is a no-break space"),
        ("a:\n\tb: 1", "not tabs"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("a: &a [*a]", "unknown anchor"),
        ("a: !!set {x}", "tags"),
        ("a: \x00", "f:1:4: YAML does not allow"),
        pytest.param(EXPONENTIAL_ALIASES, "aliases stand for more", id="aliases"),
        pytest.param("[" * 100_000, "nest", id="deep YAML"),
        pytest.param("[" * 500 + "]" * 500, "nested", id="deep JSON"),
    ],
)
def test_invalid_document_raises_an_error_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_document(text, "f")


def test_error_position_is_a_line_or_a_key_path():
    data = {"a": [{"cuont": 1}]}
    for root, expected_position in [
        (parse_document("a:\r\n  - cuont: 1\r\n", "f"), "f:2:5"),
        (parse_document(json.dumps(data), "f"), "f:1:9"),
        (wrap_value(data, "f"), "f: a[0].cuont"),
    ]:
        with pytest.raises(InputError, match='Did you mean "count"') as caught:
            root.get_child("a", 0).read_mapping(["count"])
        assert str(caught.value.position) == expected_position


@given(
    st.recursive(
        st.integers(-99, 99) | st.booleans() | st.none() | st.text('a:" \\é'),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("ab:"), inner),
        max_leaves=8,
    )
)
def test_json_reads_the_same_as_yaml(value):
    text = json.dumps(value)
    assert (
        parse_document(text, "f").value == parse_document(f"# comment\n{text}", "f").value == value
    )


def test_read_text_accepts_only_utf8_files_within_the_limit(tmp_path):
    path = tmp_path / "job.yaml"
    for unreadable, cause in [(path, "no such file"), (tmp_path, "directory")]:
        with pytest.raises(InputError, match=cause):
            read_text(unreadable)
    for content, cause in [
        ("a".encode("utf-16"), "UTF-16"),
        (b"\xe9", "UTF-8"),
        (b"a" * 9, "large"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read_text(path, limit=8)
    path.write_text("é", encoding="utf-8-sig")
    assert read_text(path) == "é"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_utf16_error_names_the_cause_with_or_without_a_bom(encoding):
    with pytest.raises(InputError, match="f:1: it is not UTF-8 text, but UTF-16"):
        decode_text("a: 1\n".encode(encoding), "f")


def test_decoding_error_has_the_line_of_the_invalid_byte():
    with pytest.raises(InputError, match="f:3: it is not UTF-8"):
        decode_text(b"\xef\xbb\xbfa\n\n\xe9", "f")


def test_duplicate_json_key_is_rejected_beside_an_escaped_colon():
    with pytest.raises(InputError, match='f:1:16: "a" is given twice'):
        parse_document('[{"b": {"a": 1,"a": 2}}, "\\u003a"]', "f")


def test_duplicate_key_in_long_json_is_named():
    with pytest.raises(InputError, match='f: "a" is given twice'):
        parse_document('{"b": 0, "a": 1, "a": 2}' + " " * 4_000_000, "f")
