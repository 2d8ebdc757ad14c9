"""The HTTP service, which exposes the operations of `Cluster`."""

from graphmatch.service.app import create_app
from graphmatch.service.limits import Limits
from graphmatch.service.server import serve

__all__ = ["Limits", "create_app", "serve"]
