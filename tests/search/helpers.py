"""Helpers that build small clusters and inspect dry-run results."""

import yaml

from graphmatch import NoMatch


def load_resources(cluster, resources, *links):
    cluster.load({"resources": yaml.safe_load(resources), "links": list(links)})


def build_nodes_yaml(node_count, parts):
    return f"[{{type: node, count: {node_count}, contains: [{parts}]}}]"


def match_dry_run(cluster, request, **options):
    """Return the Job or the NoMatch that a dry run of `request` at time 0 produces."""
    return cluster.allocate_many([request], dry_run=True, now=0, **options)[0]


def get_verdict(cluster, request, **options):
    """Return "granted", or the reason for which `request` is refused."""
    result = match_dry_run(cluster, request, **options)
    return result.reason if isinstance(result, NoMatch) else "granted"


def get_held_amounts(job):
    """Return the amount of each hold of `job`, by resource name."""
    return {hold.path.rpartition("/")[2]: hold.amount for hold in job.holds}


def list_held_nodes(job):
    """Return the node name of each hold of `job`, in order."""
    return [hold.path.split("/")[3] for hold in job.holds if hold.path.count("/") > 2]
