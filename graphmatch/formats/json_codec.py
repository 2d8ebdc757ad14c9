"""JSON encoding, and decoding of external input with positions and a depth limit."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from json import JSONDecodeError, JSONDecoder
from typing import Any

import msgspec

MAX_JSON_DEPTH = 254

_BYTE_OFFSET = re.compile(r" \(byte (\d+)\)")


class LazyList(Sequence[Any]):
    """A JSON array that is decoded at its first use, and is otherwise encoded by copying."""

    __slots__ = ("_content",)

    def __init__(self, text: bytes) -> None:
        self._content: bytes | list[Any] = text

    def __getitem__(self, index: Any) -> Any:
        return self._decode_items()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._decode_items())

    def __len__(self) -> int:
        return len(self._decode_items())

    def to_encodable(self) -> msgspec.Raw | list[Any]:
        return msgspec.Raw(self._content) if isinstance(self._content, bytes) else self._content

    def _decode_items(self) -> list[Any]:
        content = self._content
        if isinstance(content, bytes):
            content = self._content = msgspec.json.decode(content, type=list[Any])
        return content


def _to_encodable(value: object) -> object:
    return value.to_encodable() if isinstance(value, LazyList) else str(value)


encode_json = msgspec.json.Encoder(enc_hook=_to_encodable).encode


class JSONDepthError(JSONDecodeError):
    """The document is valid JSON, but is nested deeper than `max_depth`."""

    def __init__(self, max_depth: int) -> None:
        super().__init__(f"it is nested more than {max_depth} deep", "", 0)


def parse_json(content: str | bytes, max_depth: int = MAX_JSON_DEPTH) -> Any:
    """Decode external JSON, or raise `JSONDecodeError` with the line and column of the error."""
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    try:
        value = msgspec.json.decode(data)
    except RecursionError:
        raise JSONDepthError(max_depth) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        offset = _BYTE_OFFSET.search(str(error))
        prefix = data[: int(offset[1]) if offset else None].decode(errors="replace")
        cause = _BYTE_OFFSET.sub("", str(error)).removeprefix("JSON is malformed: ")
        raise JSONDecodeError(cause[:1].lower() + cause[1:], prefix, len(prefix)) from None
    if data.count(b"[") + data.count(b"{") > max_depth:
        _check_depth(value, max_depth)
    return value


def find_duplicate_key(text: str) -> str | None:
    """Return a key that occurs twice in one object of `text`, which `parse_json` has accepted.

    `parse_json` keeps the last value of such a key, and msgspec has no hook to detect it.
    """
    try:
        _DUPLICATE_KEY_DECODER.decode(text)
    except KeyError as error:
        return str(error.args[0])
    return None


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> None:
    """Raise `KeyError` for a duplicate key. Returning None lets the decoder free each object."""
    if len(dict(pairs)) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])


_DUPLICATE_KEY_DECODER = JSONDecoder(object_pairs_hook=_reject_duplicate_keys)


def _check_depth(value: Any, max_depth: int) -> None:
    containers: list[Any] = [[value]]
    for _ in range(max_depth + 1):
        containers = [
            child
            for parent in containers
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if type(child) is dict or type(child) is list
        ]
        if not containers:
            return
    raise JSONDepthError(max_depth)
