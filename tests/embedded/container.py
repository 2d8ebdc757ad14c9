"""The tests' Neo4j in a container, for GRAPHMATCH_TEST_SERVER=docker."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

lazy from testcontainers.community.neo4j import Neo4jContainer
lazy from testcontainers.core.config import testcontainers_config

from graphmatch.embedded import Address
from graphmatch.embedded.pins import read_pins
from graphmatch.embedded.settings import DEFAULTS, PRIVACY

IMAGE = f"neo4j:{read_pins()[0].coordinate.split(':')[2]}"


def to_environment_variables(settings: dict[str, str]) -> dict[str, str]:
    """Convert `settings` to the environment variables of Neo4j's Docker image."""
    return {
        "NEO4J_" + name.replace("_", "__").replace(".", "_"): value
        for name, value in settings.items()
    }


@contextmanager
def run_neo4j_container() -> Iterator[Address]:
    testcontainers_config.ryuk_disabled = True  # that reaper would listen on every interface
    container = Neo4jContainer(IMAGE, username="neo4j", password=secrets.token_hex(24))
    container.with_envs(**to_environment_variables(DEFAULTS | PRIVACY))
    container.ports = {str(container.port): ("127.0.0.1", None)}
    with container:
        yield Address(container.get_connection_url(), container.username, container.password)
