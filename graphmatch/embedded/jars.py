"""Keep the pinned jars in the cache."""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from graphmatch.embedded.pins import JarPin
from graphmatch.model.errors import Unavailable
lazy from graphmatch.embedded.download import download_jars


def ensure_jars(pins: Sequence[JarPin], cache: Path, product: str = "Neo4j") -> list[Path]:
    """Return the jars of `product`. Only missing ones are downloaded: `cache` may be read-only."""
    if os.pathsep in str(cache):
        raise Unavailable(
            f'Java cannot load files from {cache}, since the name has a "{os.pathsep}". '
            "Set GRAPHMATCH_CACHE to another directory."
        )
    directory = cache / "jars"
    if _list_missing_pins(pins, directory):
        try:
            directory.mkdir(parents=True, exist_ok=True)
            with _lock_downloads(cache):
                if missing := _list_missing_pins(pins, directory):
                    download_jars(missing, directory, product)
        except OSError as error:
            raise Unavailable(
                f"Cannot store {product} in {cache}: {error.strerror or error}. "
                "Set GRAPHMATCH_CACHE to a directory that you can write, with 500 MB free."
            ) from error
    return [directory / pin.path for pin in pins]


def delete_corrupt_jars(pins: Sequence[JarPin], cache: Path) -> bool:
    """Delete the jars in `cache` whose checksum is wrong. Return whether there were any."""
    has_deleted = False
    for pin in pins:
        jar = cache / "jars" / pin.path
        with suppress(OSError):
            if hashlib.sha256(jar.read_bytes()).hexdigest() != pin.sha256:
                jar.unlink()
                has_deleted = True
    return has_deleted


@contextmanager
def _lock_downloads(cache: Path) -> Iterator[None]:
    lock = FileLock(cache / "jars.lock")
    try:
        acquired_lock = lock.acquire(timeout=1)
    except Timeout:
        print("Waiting for another process to download Neo4j.", file=sys.stderr)
        acquired_lock = lock.acquire()
    with acquired_lock:
        yield


def _list_missing_pins(pins: Sequence[JarPin], directory: Path) -> list[JarPin]:
    return [pin for pin in pins if not _has_pinned_size(directory / pin.path, pin)]


def _has_pinned_size(jar: Path, pin: JarPin) -> bool:
    return jar.is_file() and jar.stat().st_size == pin.size
