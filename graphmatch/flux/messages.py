"""The messages from the broker module to the worker, one JSON object to a line.

The replies are plain mappings, whose `type` is `start`, `deny`, `annotate`, `answer`, `log` or
`status`. Jobs are identified by Flux's numeric id.
"""

from typing import Any

import msgspec

type Reply = dict[str, Any]


class _Message(msgspec.Struct, tag=str.lower):
    pass


class RunningJob(msgspec.Struct):
    id: int
    name: str  # the id in F58, as `flux jobs` shows it, with a plain "f"
    userid: int
    R: dict[str, Any]  # without the ranks that have been freed


class Hello(_Message):
    """The state of the instance. It is the first message."""

    instance: str
    R: dict[str, Any]
    jobs: list[RunningJob]


class Resources(_Message):
    """`ranks` and `down` are idsets. `ranks` lacks those that have left the instance."""

    ranks: str
    down: str
    expiration: float  # 0 for none


class Alloc(_Message):
    id: int
    name: str
    userid: int
    priority: int
    jobspec: Any
    serial: int  # distinguishes this request from a cancelled one of the same job


class Cancel(_Message):
    """The module has withdrawn the request, and will ignore a `start` that is on its way."""

    id: int


class Prioritize(_Message):
    jobs: list[tuple[int, int]]  # id and priority


class Free(_Message):
    id: int
    ranks: str | None  # None for all that remain


class Feasibility(_Message):
    serial: int
    jobspec: Any


class Expiration(_Message):
    serial: int
    id: int
    expiration: float  # 0 for none


type Message = Hello | Resources | Alloc | Cancel | Prioritize | Free | Feasibility | Expiration
