"""The file layout of a server's home directory, and the record of its last start."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from graphmatch.model.errors import Unavailable

LOOPBACK = "127.0.0.1"
USERNAME = "neo4j"


@dataclass(frozen=True)
class Address:
    uri: str
    username: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class ServerRecord:
    """One start of the server. It is kept after the exit, so that the next start reuses `port`."""

    pid: int
    port: int
    ready: bool = False


class Home:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.password = root / "password"
        self.user_settings = root / "neo4j.conf"
        self.record_file = root / "server.json"
        self.lock = root / "server.lock"
        self.log = root / "logs" / "server.log"
        self.debug_log = root / "logs" / "debug.log"
        self.generated_settings = root / "generated" / "neo4j.conf"
        self.data = root / "data"

    def create(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        if not any(self.root.iterdir()):  # a shared directory keeps its permissions
            self.root.chmod(0o700)
        for directory in (self.data, self.log.parent, self.generated_settings.parent):
            directory.mkdir(mode=0o700, exist_ok=True)

    def read_record(self) -> ServerRecord | None:
        """Return the record of the last start, or None if it is missing or corrupt."""
        try:
            document = json.loads(self.record_file.read_bytes())
            record = ServerRecord(int(document["pid"]), int(document["port"]), document["ready"])
        except OSError, ValueError, TypeError, KeyError:
            return None
        return record if 0 < record.pid < 1 << 31 else None

    def write_record(self, record: ServerRecord) -> None:
        write_private_file(self.record_file, json.dumps(asdict(record)))

    def mark_not_ready(self, record: ServerRecord) -> None:
        """Make new clients wait for the lock instead of connecting to a stopping server."""
        with suppress(OSError):  # a full disk must not prevent a stop
            self.write_record(replace(record, ready=False))

    def get_address(self, record: ServerRecord) -> Address:
        return Address(f"bolt://{LOOPBACK}:{record.port}", USERNAME, self.read_password())

    def read_password(self) -> str:
        try:
            return self.password.read_text(encoding="utf-8", errors="replace").strip()
        except OSError as error:
            raise Unavailable(
                f"Cannot read the database's password in {self.password}: {error.strerror}. "
                "Restore the file, or set GRAPHMATCH_HOME to a new directory for an empty database."
            ) from error


def write_private_file(path: Path, text: str) -> None:
    """Atomically replace `path` with a file of `text` that only its owner can read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_file = path.with_name(f"{path.name}.new")
    temporary_file.touch(mode=0o600)
    with temporary_file.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    temporary_file.replace(path)
