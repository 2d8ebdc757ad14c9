"""The caches of a connection and of a transaction."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from graphmatch.jobspecs import RequestCache
from graphmatch.model.blueprints import Blueprint
from graphmatch.model.caches import BoundedCache
from graphmatch.model.jobs import Job
from graphmatch.model.plans import Plan
from graphmatch.model.refusals import Reason
from graphmatch.model.request import Request


class ConnectionCache:
    """Values whose keys include what they depend on, so that no entry is ever invalidated."""

    def __init__(self) -> None:
        self.blueprints = BoundedCache[str, Blueprint](20_000)
        self.requests = RequestCache()
        self.stored_requests = BoundedCache[str, Request](256)
        # By the ledger's stamp and the request's shape.
        self.plans = BoundedCache[Hashable, Plan](4096)
        # By stamp, health token and shape: the largest size known to fit the idle cluster.
        self.largest_idle_fits = BoundedCache[Hashable, float](4096)
        # For scheduling passes, by stamp and health token: what is known of each plan, and the mask
        # of the nodes that suit each shape. A shape is represented by a token that hashes quickly.
        self.plan_profiles = BoundedCache[Hashable, Any](4096)
        self.eligible_nodes = BoundedCache[Hashable, int](1024)
        self.shape_tokens = BoundedCache[Hashable, object](4096)
        # By stamp: the workbench's last survey, which records the event that it was read at.
        self.surveys = BoundedCache[str, Any](1)


@dataclass
class TransactionCache:
    """Values that hold until the transaction releases a job, loads or changes a status."""

    window_ids: frozenset[str] | None = None
    reservation_windows: dict[str, list[Job]] = field(default_factory=dict)  # by Slurm's name
    idle_reasons: dict[Hashable, Reason] = field(default_factory=dict)
