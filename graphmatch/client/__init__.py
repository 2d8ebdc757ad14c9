"""The HTTP client, which implements the same operations as `graphmatch.Cluster`."""

from graphmatch.client.client import Client
from graphmatch.client.responses import Denied, EventsGone, Report

__all__ = ["Client", "Denied", "EventsGone", "Report"]
