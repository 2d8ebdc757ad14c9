"""Cluster and order builders for the scheduling tests."""

from graphmatch.operations.forks import run_on_fork


def load_identical_nodes(cluster, node_count, core_count=1, gpu_count=0):
    parts = [{"type": "core", "count": core_count}]
    parts += [{"type": "gpu", "count": gpu_count}] if gpu_count else []
    cluster.load({"resources": [{"type": "node", "count": node_count, "contains": parts}]})


def build_request(count, duration=None, rspec="Core", **fields):
    return {
        "tasks": count,
        "rspec": rspec,
        **({"duration": duration} if duration else {}),
        **fields,
    }


def create_orders(cluster, **requests):
    """Return an order for each of `requests`, whose keyword is the job's id."""
    return [cluster.order(request, job_id=job_id) for job_id, request in requests.items()]


def summarize_decisions(decisions):
    """Return "started", or the reason with the estimate if there is one, for each decision."""
    return [
        "started"
        if d.job
        else d.reason
        if d.estimated_start is None
        else (d.reason, d.estimated_start)
        for d in decisions
    ]


def run_on_working_set(cluster, work, now=0):
    """Return `work(uow)` on a fork, whose changes are discarded."""
    return run_on_fork(cluster._transactions, work, now)
