"""Open a `Database` for tests that use the layers below `graphmatch.connect`."""

import os

from graphmatch.embedded import Server
from graphmatch.store.database import TIMEOUT, ConnectionConfig, Database
from tests.embedded.probe import is_ready


def open_database(home=None, timeout=TIMEOUT):
    """Connect to the embedded server in `home`, or by default to the test session's server."""

    def get_config():
        if home is None and (uri := os.environ.get("NEO4J_URI")):
            auth = os.environ["NEO4J_USERNAME"], os.environ["NEO4J_PASSWORD"]
            return ConnectionConfig(uri, auth)
        address = Server(home).start(is_ready)
        return ConnectionConfig(address.uri, (address.username, address.password), "neo4j")

    return Database(get_config, timeout)
