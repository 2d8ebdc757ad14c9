"""A job's holds as a few lines of text, with the units of its pools."""

from graphmatch.api import Cluster
from graphmatch.model.jobs import Job
from graphmatch.writers.summaries import format_hold_lines


def fold_holds(cluster: Cluster, job: Job | None) -> list[str] | None:
    """Return lines such as `/node[0-3]/memory0  (8 GB)`, or None if `job` is None."""
    if job is None:
        return None
    resources = cluster.surroundings({hold.path for hold in job.holds if not hold.exclusive})
    units = {
        path: properties.get("unit") or ""
        for path, resource in resources.items()
        if "size" in (properties := resource["properties"])
    }
    return format_hold_lines(job.holds, units)
