import io
import json
from dataclasses import fields
from pathlib import Path

import pytest

from graphmatch import Conflict, InputError, Job, NoMatch
from graphmatch.operations.backup import exporter
from graphmatch.operations.backup.lines import write_records
from graphmatch.operations.backup.records import RECORD_TYPES
from graphmatch.store import paging
from tests.operations.admin.interruptions import export_bytes
from tests.operations.admin.sample_cluster import NODE0, NODE1, populate_cluster

# Never rewrite this file: it represents existing backups.
FORMAT_1 = Path(__file__).parent / "samples" / "format-1.jsonl"


def rewrite_sample(change):
    """Return the format 1 sample with `change` applied to its records, and a valid checksum."""
    lines = FORMAT_1.read_bytes().splitlines()[1:-1]
    stream = io.BytesIO()
    write_records(stream, change([next(iter(json.loads(line).items())) for line in lines]))
    return stream.getvalue()


def with_fields(record_type, /, **values):
    return rewrite_sample(
        lambda records: [(k, f | values if k == record_type else f) for k, f in records]
    )


def test_the_whole_state_is_restored(cluster, stored, tmp_path, monkeypatch):
    populate_cluster(cluster).acknowledge("billing", 3)
    cluster.prune(18, now=20)
    before = stored(), cluster.jobs(), cluster.events(), cluster.inventory()
    monkeypatch.setattr(paging, "BATCH_SIZE", 7)
    report = cluster.export_backup(tmp_path / "state.jsonl")
    assert report.to_dict() == {
        "format": 1, "resources": 168, "edges": 9, "jobs": 8, "events": len(before[2])
    }  # fmt: skip
    cluster.reset()
    assert cluster.import_backup(str(tmp_path / "state.jsonl")) == report
    assert (stored(), cluster.jobs(), cluster.events(), cluster.inventory()) == before
    assert export_bytes(cluster) == (tmp_path / "state.jsonl").read_bytes()
    assert cluster.check() == []


def test_a_schema_and_properties_are_restored(site):
    before = site.inventory()
    site.import_backup(io.BytesIO(export_bytes(site)), replace=True)
    assert (site.inventory(), site.check()) == (before, [])


def test_an_import_recomputes_free_counts(cluster, tamper):
    populate_cluster(cluster)
    tamper("MATCH (n:Node) SET n.free_core = 3")
    cluster.import_backup(io.BytesIO(export_bytes(cluster)), replace=True)
    assert cluster.check() == []


def test_a_backup_has_every_field_of_a_job():
    # Like a commit's receipt, `requested_start` only recognizes a retry, and is not exported.
    names = {field.name for field in fields(Job)} - {"requested_start"}
    assert set(RECORD_TYPES["job"].__struct_fields__) == names | {"number"}


def test_a_backup_of_format_1_opens_and_its_jobs_remain_usable(cluster):
    cluster.import_backup(FORMAT_1)
    assert cluster.check() == []
    assert (cluster.job("gone").owner, cluster.job("child").parent) == ("åsa", "whole")
    with pytest.raises(NoMatch):
        cluster.adopt("rival", [NODE0], now=30)
    assert cluster.allocate({"rspec": "Core"}, now=30).id == "j2"
    assert cluster.extend("j1", 100, now=30).end == 620
    assert len(cluster.grow("child", 1, now=30).holds) == 3
    cluster.release("whole", now=40)
    assert cluster.job("child").state == "released"
    cluster.release("parts", now=1100)
    assert [cluster.job(name).released for name in ("later", "j1")] == [400, 1020]
    assert cluster.check() == []


def test_a_cluster_is_replaced_only_with_replace(small):
    job = small.job(small.adopt("mine", [NODE1], now=0))
    with pytest.raises(Conflict, match="replace"):
        small.import_backup(FORMAT_1)
    assert small.jobs() == [job]
    small.import_backup(FORMAT_1, replace=True)
    assert "mine" not in [stored_job.id for stored_job in small.jobs()]


def test_a_bom_and_crlf_line_endings_are_accepted(cluster):
    text = b"\xef\xbb\xbf" + FORMAT_1.read_bytes().replace(b"\n", b"\r\n\r\n")
    assert cluster.import_backup(io.BytesIO(text)).jobs == 8


def test_a_bad_file_is_refused_and_nothing_is_lost(small, stored):
    valid_backup = FORMAT_1.read_bytes()
    lines = valid_backup.splitlines(keepends=True)
    dangling_hold = {"path": "/nowhere", "type": "node", "start": 0}
    cases = {
        b"": "not a backup",
        b"\x1f\x8b\x08\x00": "not compressed",
        valid_backup.decode().encode("utf-16"): "UTF-8",
        valid_backup.replace(b'"format":1', b'"format":2'): "format 2.*Upgrade",
        valid_backup[: len(valid_backup) // 2]: "cut short",
        b"".join(lines[:-1]): "cut short",
        b"".join(lines[:-3] + lines[-2:]): "checksum",
        valid_backup.replace(b'"amount":40', b'"amount":41'): "checksum",
        valid_backup + valid_backup: "something else follows",
        with_fields("job", id="same"): "two jobs have the id",
        with_fields("job", start="soon"): r":\d+: this job is invalid: .*start",
        with_fields("job", holds=[dangling_hold]): "no resource",
        with_fields("job", holds=[dangling_hold | {"retired": True}]): "a live hold",
        with_fields("event", id=2**63): "event is invalid: .*id",
        with_fields("event", colour="red"): "colour",
        with_fields("resource", properties={"a": {"b": 1}}): r':\d+: the property "a"',
        with_fields("edge", kind="LIKES"): "HAS_A or USES",
        rewrite_sample(lambda records: records[1:]): "ledger",
        rewrite_sample(lambda records: [*records, ("hold", dangling_hold)]): "not a kind",
    }
    before = stored()
    for text, message in cases.items():
        with pytest.raises(InputError, match=message):
            small.import_backup(io.BytesIO(text), replace=True)
    with pytest.raises(InputError, match="no such file"):
        small.import_backup("no/such/file", replace=True)
    assert stored() == before


def test_an_export_that_fails_leaves_the_old_file(small, tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    small.adopt("exported", [NODE1], now=0)
    target = tmp_path / "state.jsonl"
    target.write_text("yesterday")
    monkeypatch.setattr(exporter, "deserialize_job", raise_disk_full)
    with pytest.raises(InputError, match="no space left"):
        small.export_backup(target)
    with pytest.raises(InputError, match="no such file"):
        small.export_backup(tmp_path / "missing" / "state.jsonl")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["yesterday"]
