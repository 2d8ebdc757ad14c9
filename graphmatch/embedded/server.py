"""The public interface of the embedded server.

The server is usually running already, so the modules that start and stop it are imported lazily.
"""

from collections.abc import Callable
from pathlib import Path

from graphmatch.config import get_default_home
from graphmatch.embedded.health import describe_query_failure, has_panicked
from graphmatch.embedded.home import Address, Home
from graphmatch.embedded.process import find_recorded_server
lazy from graphmatch.embedded.disk import describe_disk_shortage
lazy from graphmatch.embedded.lifecycle import start_server, stop_server


class Server:
    """The Neo4j server whose data is in `home`. It outlives the process that starts it."""

    def __init__(self, home: Path | None = None) -> None:
        self.home = (home or get_default_home()).expanduser().resolve()
        self._files = Home(self.home)

    def start(self, is_ready: Callable[[Address], bool]) -> Address:
        """Start the server unless it is running, and wait until the probe `is_ready` is true.

        A server whose database has panicked is restarted.
        """
        record = find_recorded_server(self._files)
        if record is None or not record.ready or has_panicked(self._files.get_address(record)):
            record = start_server(self._files, is_ready)
        return self._files.get_address(record)

    def get_address(self) -> Address | None:
        record = find_recorded_server(self._files)
        return self._files.get_address(record) if record else None

    def get_pid(self) -> int | None:
        record = find_recorded_server(self._files)
        return record.pid if record else None

    def describe_fault(self) -> str | None:
        """Return why the server is unhealthy, or None. Never restart the server."""
        record = find_recorded_server(self._files)
        if record is None or not record.ready:
            return "It is starting or stopping."
        server_address = self._files.get_address(record)
        return describe_disk_shortage(self._files) or describe_query_failure(server_address)

    def stop(self, graceful: bool = True) -> bool:
        """Stop the server, or kill it if not `graceful`. Return whether it was running."""
        return stop_server(self._files, graceful)
