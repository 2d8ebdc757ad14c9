"""The service in a process of its own, as `graphmatch serve` runs it."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path
from typing import Self

from graphmatch.embedded import Server

TOKEN = secrets.token_hex(16)


class ReplicaProcess:
    """A service process. It connects by NEO4J_URI, so it cannot restart the embedded server."""

    def __init__(self, home: Path) -> None:
        self._home, self.port = home, 0
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def start(self) -> None:
        database = Server(self._home).get_address()
        if database is None:
            raise SystemExit("The database is not running.")
        environment = os.environ | {
            "GRAPHMATCH_TOKEN": TOKEN,
            "NEO4J_URI": database.uri,
            "NEO4J_USERNAME": database.username,
            "NEO4J_PASSWORD": database.password,
            "NEO4J_DATABASE": "neo4j",
        }
        command = [sys.executable, "-m", "graphmatch", "serve", "--json", "--port", str(self.port)]
        log = self._home / "service.log"
        with log.open("ab") as log_file:
            self.process = subprocess.Popen(
                command, env=environment, stdout=subprocess.PIPE, stderr=log_file
            )
        output = b""
        for line in self.process.stdout or ():
            output += line
            if line.rstrip().endswith(b"}"):
                self.port = int(json.loads(output)["url"].rpartition(":")[2])
                return
        raise SystemExit(f"The service did not start:\n{log.read_text()[-2000:]}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
