"""The output of sacct is read by its header, and unusable records are counted by kind."""

from datetime import UTC, datetime

import pytest

from graphmatch.model.errors import InputError
from graphmatch.readers.slurm.accounting import SacctReader, is_sacct_text

NOON = int(datetime(2030, 1, 1, 12, tzinfo=UTC).timestamp())
COLUMNS = {
    "JobID": "7",
    "JobName": "train",
    "User": "ada",
    "Account": "physics",
    "State": "COMPLETED",
    "Submit": "2030-01-01T11:00:00",
    "Start": "2030-01-01T12:00:00",
    "End": "2030-01-01T13:00:00",
    "Timelimit": "1-00:00:00",
    "NodeList": "n[1-2]",
    "AllocTRES": "billing=8,cpu=8,gres/gpu:a100=2,gres/gpu=2,license/lic=3,mem=1.50G,node=2",
}


def format_rows(*rows, omitted=()):
    records = [COLUMNS | row for row in rows]
    names = [name for name in records[0] if name not in omitted]
    lines = ["|".join(names), *("|".join(record[name] for name in names) for record in records)]
    return "\n".join(lines) + "\n"


def read_records(text, timezone="UTC", **options):
    reader = SacctReader(text.splitlines(keepends=True), "sacct.txt", timezone, **options)
    return list(reader), dict(reader.skipped)


def test_record_has_typed_fields():
    [record], skipped = read_records(format_rows({"State": "CANCELLED by 7"}))
    assert record[:7] == ("7", "7", NOON - 3600, NOON, NOON + 3600, 86400, "CANCELLED")
    assert record[7:] == (
        "ada",
        "physics",
        None,
        None,
        "train",
        2,
        8,
        2,
        1536,
        "n[1-2]",
        {"lic": 3},
        2,
    )
    assert not skipped


def test_unusable_records_are_counted_by_kind():
    steps = [{"JobID": job_id} for job_id in ("7.batch", "7.extern", "7.0", "5_1.0", "9+1.0")]
    records, skipped = read_records(
        format_rows(
            {},
            *steps,
            {},
            {"Start": "2030-01-01T12:30:00"},
            {"JobID": "5_[2-9%2]", "State": "PENDING", "Start": "Unknown", "End": "Unknown"},
            {"JobID": "10", "State": "CANCELLED by 7", "NodeList": "None assigned"},
            {"JobID": "11", "State": "RUNNING", "End": "Unknown"},
            {"JobID": "12", "AllocTRES": ""},
            {"JobID": "13", "End": "noon"},
            {"JobID": "5_1"},
        )
    )
    assert [(r.id, r.raw_id, r.start - NOON) for r in records] == [
        ("7", "7", 0),
        ("7", "7", 1800),
        ("5_1", None, 0),
    ]
    assert skipped == {
        "step": 5,
        "duplicate": 1,
        "not started": 2,
        "still running": 1,
        "no CPUs": 1,
        "malformed": 1,
    }


@pytest.mark.parametrize(
    ("memory", "expected"), [("4Gn", 8192), ("500Mc", 4000), ("4G", 4096), ("0?", None), ("", None)]
)
def test_older_columns_give_the_same_values(memory, expected):
    row = {"NCPUS": "8", "NNodes": "2", "ReqMem": memory, "AllocGRES": "gpu:a100:2"}
    row |= {"Elapsed": "01:00:00", "Timelimit": "Partition_Limit"}
    [record], _ = read_records(format_rows(row, omitted=("AllocTRES", "End")))
    assert (record.cpu_count, record.node_count, record.gpu_count) == (8, 2, 2)
    assert (record.memory_mib, record.end, record.time_limit) == (expected, NOON + 3600, None)


@pytest.mark.parametrize("name", ["a|b||c", "two\nlines", "caf\ufffd", "JobID", "a\nJobID"])
def test_job_name_is_free_text(name):
    records, skipped = read_records(format_rows({"JobName": name}, {"JobID": "8"}))
    assert ([(r.name, r.user) for r in records], skipped) == ([(name, "ada"), ("train", "ada")], {})


def test_saved_and_concatenated_exports_are_read():
    text = format_rows({})
    expected = read_records(text)[0][0][:-1]
    for variant in (
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("\n", "|\n"),
        "$ sacct\n" + text,
    ):
        assert is_sacct_text(variant)
        assert [record[:-1] for record in read_records(variant)[0]] == [expected]
    records, skipped = read_records(
        text + "8|cut\n" + format_rows({"JobID": "9"}, omitted=["User"])
    )
    assert ([r.user for r in records], skipped) == (["ada", None], {"malformed": 1})


def test_job_that_ends_in_the_repeated_hour_of_autumn_has_a_positive_duration():
    times = {"Start": "2030-10-27T02:50:00", "End": "2030-10-27T02:10:00"}
    [record], _ = read_records(format_rows(times), "Europe/Oslo")
    assert record.end - record.start == 1200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_rows({}, omitted=["Start", "Submit"]), "lacks Start, Submit. Save .*: sacct --"),
        ("JobID   JobName  Partition\n-----", 'not separated by "|"'),
        ("|".join(f'"{name}"' for name in COLUMNS), "the header lacks JobID"),
        ("7|train|ada\n", "lacks sacct's header line"),
        (format_rows({"Start": "1 Jan 12:00"}), "sacct.txt:2: .*SLURM_TIME_FORMAT"),
    ],
)
def test_unreadable_output_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_records(text, required=["Submit"])
