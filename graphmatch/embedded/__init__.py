"""Download, configure, start and stop a local Neo4j that needs neither Java nor Docker."""

from graphmatch.embedded.home import Address
from graphmatch.embedded.server import Server

__all__ = ["Address", "Server"]
