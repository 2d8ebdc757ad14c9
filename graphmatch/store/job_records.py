"""Conversion between `Job` and the properties and rows that store it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

import msgspec

from graphmatch.formats.json_codec import LazyList, encode_json
from graphmatch.model.jobs import JOB_FIELDS, Hold, Job, Slot, sort_holds

_PROPERTY_FIELDS = tuple(field.name for field in JOB_FIELDS if field.storage == "property")
_DETAIL_FIELDS = tuple(field.name for field in JOB_FIELDS if field.storage == "details")
_TUPLE_FIELDS = tuple(field.name for field in JOB_FIELDS if field.is_tuple)
_DETAIL_TYPES: dict[str, object] = dict.fromkeys(_DETAIL_FIELDS, Any)
_DETAIL_TYPES |= {"layout": str, "slots": list[Slot], "matches": msgspec.Raw}
_DETAILS_DECODER: msgspec.json.Decoder[dict[str, Any]] = msgspec.json.Decoder(
    TypedDict("_Details", _DETAIL_TYPES, total=False)  # type: ignore[operator]
)


class HoldRecord(NamedTuple):
    """The properties of one `HOLDS` or `HELD` edge, and the path of its resource."""

    path: str
    amount: float
    exclusive: bool
    start: float
    end: float | None
    phase: bool | None  # True or None, since an absent property is not stored
    anchor: str | None = None  # None on a `HELD` edge


class JobRecord(NamedTuple):
    properties: dict[str, Any]
    holds: list[HoldRecord]


class JobUpdate(NamedTuple):
    record: JobRecord
    dropped_holds: list[HoldRecord]


def to_rows(records: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Return named tuples as plain ones, since the driver packs no subclass of tuple."""
    return list(map(tuple, records))


def serialize_job(job: Job) -> dict[str, Any]:
    """Return the properties of the `(:Job)` node for `job`, without `_number`."""
    properties = {
        name: value for name in _PROPERTY_FIELDS if (value := getattr(job, name)) is not None
    }
    details = {name: value for name in _DETAIL_FIELDS if (value := getattr(job, name))}
    details |= {"layout": job.layout, "slots": job.slots}
    properties["_details"] = encode_json(details).decode()
    if job.kind != "job":
        properties["kind"] = job.kind
    if job.requested_start:
        properties["_requested_start"] = job.requested_start
    due = job.end if job.state == "reserved" else job.expires
    if due is not None and job.state != "released":
        properties["_due"] = due
    if phase_ends := {hold.during[1] for hold in job.holds if hold.during} - {None}:
        properties["_phase_ends"] = [float(end or 0) for end in phase_ends]
    return properties


def deserialize_job(properties: Mapping[str, Any], hold_rows: Iterable[Sequence[Any]] = ()) -> Job:
    """Return the job with these node `properties`. Each of `hold_rows` has a `Hold`'s fields."""
    values = _DETAILS_DECODER.decode(properties["_details"])
    if "matches" in values:  # the largest field, which only a change to the job or its tasks needs
        values["matches"] = LazyList(bytes(values["matches"]))
    values |= {name: tuple(values.get(name, ())) for name in _TUPLE_FIELDS}
    values |= {name: properties.get(name) for name in _PROPERTY_FIELDS}
    holds = [
        Hold(path, resource_type, amount, exclusive, during and tuple(during))
        for path, resource_type, amount, exclusive, during in hold_rows
    ]
    return Job(
        holds=sort_holds(holds),
        kind=properties.get("kind", "job"),
        requested_start=properties.get("_requested_start"),
        **values,
    )
