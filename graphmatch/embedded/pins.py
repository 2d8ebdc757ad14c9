"""The jars that make up the server, as `jars.sha256` pins them."""

from dataclasses import dataclass
from pathlib import Path

PINS_FILE = Path(__file__).with_name("jars.sha256")


@dataclass(frozen=True)
class JarPin:
    sha256: str
    size: int
    coordinate: str  # group:artifact:version, optionally :classifier

    @property
    def path(self) -> str:
        """The jar's relative path in a Maven repository and in the cache."""
        group, artifact, version, *classifier = self.coordinate.split(":")
        name = "-".join([artifact, version, *classifier])
        return f"{group.replace('.', '/')}/{artifact}/{version}/{name}.jar"

    def __str__(self) -> str:
        return f"{self.sha256} {self.size:>9} {self.coordinate}"


def read_pins() -> list[JarPin]:
    """Return all pins in class path order."""
    rows = (line.split() for line in PINS_FILE.read_text().splitlines() if not line.startswith("#"))
    return [JarPin(sha256, int(size), coordinate) for sha256, size, coordinate in rows]
