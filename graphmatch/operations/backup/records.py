"""The fields of each kind of backup record. A field with its default value is omitted."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING
from typing import Annotated, Any, Literal

import msgspec

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError, Position
from graphmatch.model.jobs import JOB_FIELDS, JobField
from graphmatch.model.pending import PendingJob

type _Integer = Annotated[int, msgspec.Meta(gt=-(2**63), le=2**63 - 1)]
type _Number = _Integer | float
type _Id = Annotated[str, msgspec.Meta(min_length=1, max_length=1024)]  # fits an index key


class _Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class _LedgerRecord(_Record):
    jobs: _Integer
    events: _Integer
    pruned: _Integer
    clock: _Number | None = None
    real_clock_event: _Integer | None = None


class _PropertyRecord(_Record):
    name: str
    type: Literal["string", "number", "integer", "boolean"]
    required: bool = False
    description: str = ""
    on: tuple[str, ...] = ()


class _ResourceRecord(_Record):
    path: str
    type: str
    size: _Number | None = None
    unit: str | None = None
    rank: _Integer | None = None
    status: str = "up"
    properties: dict[str, Any] = {}
    named: bool = False


class _EdgeRecord(_Record):
    kind: str
    source: str
    target: str


class BackupHold(_Record, kw_only=True):
    path: str
    type: str
    amount: _Number = 1
    exclusive: bool = False
    start: _Number
    end: _Number | None = None
    phase: bool = False
    dropped: bool = False
    retired: bool = False


class BackupSlot(_Record):
    label: str
    tasks: Sequence[_Integer] = []
    resources: Sequence[str] = []


class _EventRecord(_Record):
    id: _Integer
    time: _Number
    kind: str
    job: str | None = None
    owner: str | None = None
    details: dict[str, Any] = {}


class _SubscriberRecord(_Record):
    id: _Id
    acknowledged: _Integer


class _QuotaRecord(_Record):
    name: _Id
    limits: Annotated[dict[str, Annotated[float, msgspec.Meta(ge=0)]], msgspec.Meta(min_length=1)]
    owners: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    units: dict[str, str] = {}
    event: _Integer = 0


_TYPES_BY_ANNOTATION: Mapping[object, object] = frozendict(
    {int: _Integer, float: _Number, float | None: _Number | None}
)
# The job fields whose records differ from their annotations.
_TYPES_BY_NAME = frozendict(
    id=_Id,
    parent=_Id | None,
    holds=list[BackupHold],
    slots=list[BackupSlot],
    matches=list[msgspec.Raw],  # copied without decoding
)
# The key order of format 1. A field that is not listed is written last.
_JOB_KEY_ORDER = (
    "id number state kind start end lease expires released owner policy request parent layout "
    "alternative holds slots ranges spares warnings grown attributes matches"
)


def _derive_field(job_field: JobField) -> tuple[Any, ...]:
    name, annotation, default = job_field.name, job_field.annotation, job_field.default
    record_type = _TYPES_BY_NAME.get(name) or _TYPES_BY_ANNOTATION.get(annotation, annotation)
    if name == "end":
        default = None  # a `Job` requires it, but a record may omit it
    return (name, record_type) if default is MISSING else (name, record_type, default)


# `requested_start` only identifies a retried request, and is not exported.
_JOB_RECORD_FIELDS = {
    **dict.fromkeys(_JOB_KEY_ORDER.split(), ("number", _Integer)),  # all others are replaced below
    **{field.name: _derive_field(field) for field in JOB_FIELDS if field.name != "requested_start"},
}

RECORD_TYPES: Mapping[str, type[msgspec.Struct]] = frozendict(
    ledger=_LedgerRecord,
    property=_PropertyRecord,
    resource=_ResourceRecord,
    edge=_EdgeRecord,
    job=msgspec.defstruct(
        "_JobRecord", _JOB_RECORD_FIELDS.values(), bases=(_Record,), kw_only=True
    ),
    event=_EventRecord,
    subscriber=_SubscriberRecord,
    quota=_QuotaRecord,
    pending=msgspec.defstruct(
        "_PendingRecord",
        [
            (name, _TYPES_BY_ANNOTATION.get(annotation, annotation), None)
            if name in PendingJob._field_defaults
            else (name, annotation)
            for name, annotation in PendingJob.__annotations__.items()
        ],
        bases=(_Record,),
    ),
)
_DECODERS = {kind: msgspec.json.Decoder(record_type) for kind, record_type in RECORD_TYPES.items()}


def _list_defaults(record_type: type[msgspec.Struct]) -> list[tuple[str, Any]]:
    return [
        (f.name, f.default if f.default_factory is msgspec.NODEFAULT else f.default_factory())
        for f in msgspec.structs.fields(record_type)
    ]


_DEFAULTS = {kind: _list_defaults(record_type) for kind, record_type in RECORD_TYPES.items()}


def encode_record(kind: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the record of `kind` for `values`, without the fields that have their default."""
    return {
        name: value
        for name, default in _DEFAULTS[kind]
        if (value := values[name]) != default and value != []
    }


def decode_record(kind: str, record: msgspec.Raw, position: Position) -> dict[str, Any]:
    """Return the fields of `record` with defaults added. Raise `InputError` if one is invalid."""
    if kind not in _DECODERS:
        raise InputError(f"{describe_value(kind)} is not a kind of record.", position)
    try:
        return msgspec.structs.asdict(_DECODERS[kind].decode(record))
    except msgspec.DecodeError as error:
        raise InputError(f"this {kind} is invalid: {error!s:.200}.", position) from None
