from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmatch.formats.hostlists import (
    compress_hostlist,
    compress_ids,
    expand_hostlist,
    expand_ids,
)
from graphmatch.formats.times import parse_duration, parse_timestamp
from graphmatch.model.errors import InputError


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("", ""),
        ("n[8-10],login", "n8 n9 n10 login"),
        ("n[008,9-10]-ib", "n008-ib n009-ib n010-ib"),
        ("n[1,01] n1", "n1 n01 n1"),
        ("r[0-1]n[2,1]", "r0n2 r0n1 r1n2 r1n1"),
    ],
)
def test_a_hostlist_expands_in_order(text, names):
    assert expand_hostlist(text) == names.split()


@pytest.mark.parametrize("text", ["n[1", "n]", "n[3-1]", "n[a]", "n[]", "n[0-9999]m[0-9999]"])
def test_a_bad_or_huge_hostlist_is_refused(text):
    with pytest.raises(InputError, match=r"n[\[\]]"):
        expand_hostlist(text)


def test_compression_finds_the_number_that_varies():
    assert compress_hostlist(["n09-eth2", "n10-eth2", "n12-eth2", "x"]) == "n[09-10,12]-eth2,x"
    assert compress_ids([5, 1, 2, 3, 3]) == "1-3,5"


@given(st.lists(st.text("n019-", min_size=1, max_size=4)), st.sets(st.integers(0, 40)))
def test_compression_round_trips(names, ids):
    assert expand_hostlist(compress_hostlist(names)) == names
    assert expand_ids(compress_ids(ids)) == sorted(ids)


@pytest.mark.parametrize(
    "value",
    [
        5400.0,
        "5400",
        "90m",
        "1.5H",
        "1h 30min",
        "1:30:00",
        "0-01:30",
        "PT1H30M",
        timedelta(0, 5400),
    ],
)
def test_parse_duration_accepts_each_notation(value):
    assert repr(parse_duration(value)) == "5400"


@pytest.mark.parametrize("value", [None, 0, "0s", "INF", float("inf")])
def test_unlimited_duration_is_none(value):
    assert parse_duration(value) is None


@pytest.mark.parametrize("value", [-1, "-1h", float("nan"), "1:30", "P1M", "", True, [], 10**400])
def test_invalid_duration_is_rejected(value):
    with pytest.raises(InputError, match=r"duration|hours and minutes|not a time"):
        parse_duration(value)


def test_parse_timestamp_accepts_each_notation():
    inputs = [7, "7", "Now", "+2h", "-1m", "1970-01-01T01:00Z", datetime(1970, 1, 2, tzinfo=UTC)]
    assert [parse_timestamp(value, 100) for value in inputs] == [7, 7, 100, 7300, 40, 3600, 86400]
    for value in ("soon", float("nan"), "+inf", None):
        with pytest.raises(InputError, match="not a time"):
            parse_timestamp(value, 0)
