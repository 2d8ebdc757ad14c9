"""Pin another Neo4j release: `python -m graphmatch.embedded.pin_update VERSION`."""

import argparse
import hashlib
from concurrent.futures import ThreadPoolExecutor

import httpx
import jgo
from jgo.constants import MAVEN_CENTRAL_URL
from jgo.maven import Artifact

from graphmatch.embedded.pins import PINS_FILE, JarPin

HEADER = "# SHA-256, size and Maven coordinate. Written by graphmatch.embedded.pin_update."


def create_pin(artifact: Artifact) -> JarPin:
    """Download `artifact`, verify it against its published SHA-1, and return its pin."""
    content = artifact.resolve().read_bytes()
    parts = (artifact.groupId, artifact.artifactId, artifact.version, artifact.classifier)
    coordinate = ":".join(part for part in parts if part)
    pin = JarPin(hashlib.sha256(content).hexdigest(), len(content), coordinate)
    # jgo only warns when a download differs from the sum that the repository publishes.
    published = httpx.get(f"{MAVEN_CENTRAL_URL}/{pin.path}.sha1", timeout=30, follow_redirects=True)
    published.raise_for_status()
    if hashlib.sha1(content).hexdigest() not in published.text.lower():
        raise SystemExit(f"{coordinate} differs from its published checksum; nothing was pinned.")
    return pin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", help="a version of org.neo4j:neo4j")
    artifacts = jgo.resolve(f"org.neo4j:neo4j:{parser.parse_args().version}")
    with ThreadPoolExecutor(8) as pool:
        pins = list(
            pool.map(create_pin, (entry for entry in artifacts if entry.packaging == "jar"))
        )
    PINS_FILE.write_text("".join(f"{line}\n" for line in (HEADER, *pins)))
    print(f"Pinned {len(pins)} jars, {sum(entry.size for entry in pins) / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
