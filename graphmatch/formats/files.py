"""Atomic file writes, and the error for a file that cannot be read or written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal
lazy import tempfile

from graphmatch.model.errors import InputError, Position


def make_file_error(action: Literal["read", "write"], error: Exception, source: str) -> InputError:
    """Return the InputError for the `error` that the operating system raised on `source`."""
    cause = getattr(error, "strerror", None) or str(error)
    return InputError(f"cannot {action} it: {cause.lower()}.", Position(source))


@contextmanager
def open_atomically(target: Path | str) -> Iterator[IO[bytes]]:
    """Yield a temporary file with mode 0600 that replaces `target` if the block succeeds.

    A `target` that is not a regular file, such as a pipe, is written directly.
    """
    if Path(target).exists() and not Path(target).is_file():  # a pipe cannot be replaced
        with Path(target).open("wb") as stream:
            yield stream
        return
    path = Path(target).resolve()
    descriptor, temporary_path = tempfile.mkstemp(
        dir=path.parent, prefix=".graphmatch-", suffix=".part"
    )
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(temporary_path).replace(path)
    finally:
        Path(temporary_path).unlink(missing_ok=True)
