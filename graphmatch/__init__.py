"""A resource matcher for HPC clusters, on a Neo4j property graph."""

from graphmatch.model import rendering

# Lazy, so that a command imports only the modules that it uses.
lazy from graphmatch.api import Cluster, connect
lazy from graphmatch.formats.rows import Rows
lazy from graphmatch.model.decisions import Decision
lazy from graphmatch.model.errors import (
    Conflict,
    GraphmatchError,
    InputError,
    NoCluster,
    Unavailable,
    UnknownJob,
)
lazy from graphmatch.model.jobs import Event, Hold, Job, Slot, Task
lazy from graphmatch.model.pending import PendingJob
lazy from graphmatch.model.quotas import Quota
lazy from graphmatch.model.refusals import NoMatch, Shortfall
lazy from graphmatch.search.policies import Offer, Policy
lazy from graphmatch.simulation import Replay, replay
lazy from graphmatch.writers import html as _html
lazy from graphmatch.writers.html import job_rows

__all__ = [
    "Cluster",
    "Conflict",
    "Decision",
    "Event",
    "GraphmatchError",
    "Hold",
    "InputError",
    "Job",
    "NoCluster",
    "NoMatch",
    "Offer",
    "PendingJob",
    "Policy",
    "Quota",
    "Replay",
    "Rows",
    "Shortfall",
    "Slot",
    "Task",
    "Unavailable",
    "UnknownJob",
    "connect",
    "job_rows",
    "replay",
]

rendering.get_renderer = lambda: _html
