"""Sets of anchors as bit masks of their positions."""

from collections.abc import Collection, Iterator, Sequence

_CHUNK_BITS = 120
_CHUNK_MASK = (1 << _CHUNK_BITS) - 1


def build_mask(positions: Collection[int]) -> int:
    """Return the mask of `positions`, which must be distinct."""
    lowest = min(positions, default=0)  # a job's nodes are usually close, so the terms stay small
    return sum([1 << (position - lowest) for position in positions]) << lowest


def iter_selected[T](mask: int, items: Sequence[T]) -> Iterator[T]:
    """Yield the `items` whose index is in `mask`, in ascending order."""
    offset = 0
    while mask:  # arithmetic on the whole mask costs its length, so it is cut into chunks
        skipped = (mask & -mask).bit_length() - 1
        offset += skipped
        chunk = mask >> skipped & _CHUNK_MASK
        if chunk == _CHUNK_MASK:
            yield from items[offset : offset + _CHUNK_BITS]
        else:
            while chunk:
                bit = chunk & -chunk
                yield items[offset + bit.bit_length() - 1]
                chunk ^= bit
        mask >>= skipped + _CHUNK_BITS
        offset += _CHUNK_BITS
