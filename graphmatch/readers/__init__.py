"""Readers that convert each cluster format to an `Inventory` of resources and edges."""

from graphmatch.readers.dispatch import read_cluster
from graphmatch.readers.r_document import read_r_hostnames
from graphmatch.readers.r_holds import read_r_holds

__all__ = ["read_cluster", "read_r_holds", "read_r_hostnames"]
