"""What Slurm or graphmatch answers to one set of options."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import graphmatch
from graphmatch.model.resources import is_within_path

type Difference = Literal["none", "amounts", "nodes", "verdict"]


class NodeShare(NamedTuple):
    cpus: int  # the threads of the held cores
    memory_mib: float
    gpus: int


class Answer(NamedTuple):
    verdict: str  # "started", "pending" or "rejected"
    shares: Mapping[str, NodeShare] = frozendict()
    owns_nodes: bool = False

    def __str__(self) -> str:
        """Return text such as `n1:4/2000/1`: the CPUs, MiB and GPUs on each node."""
        shares = sorted(self.shares.items())
        return (
            " ".join(f"{name}:{'/'.join(map(str, share))}" for name, share in shares)
            or self.verdict
        )


def compare_answers(expected: Answer, actual: Answer) -> Difference:
    """Compare the verdicts, then the node counts and the totals of CPUs, memory and GPUs.

    Memory is not compared if `actual` owns its nodes, and so holds all of theirs.
    """

    def sum_shares(answer: Answer) -> list[float]:
        shares = answer.shares.values()
        memory = 0 if actual.owns_nodes else sum(share.memory_mib for share in shares)
        return [len(shares), sum(s.cpus for s in shares), memory, sum(s.gpus for s in shares)]

    if expected.verdict != actual.verdict:
        return "verdict"
    if sum_shares(expected) == sum_shares(actual):
        return "none"
    return "amounts" if expected.shares.keys() == actual.shares.keys() else "nodes"


class DryRunner:
    """Answers options by dry runs on `cluster`, which has a Slurm site loaded."""

    def __init__(self, cluster: graphmatch.Cluster) -> None:
        self._cluster = cluster
        rows = cluster.query("MATCH (r:Resource) RETURN r")
        self._resources: dict[str, Any] = {row["r"]["path"]: row["r"] for row in rows}

    def get_answer(self, options: str) -> Answer:
        try:
            job = self._cluster.allocate(options, owner="root", dry_run=True)
        except graphmatch.NoMatch as error:
            verdicts = {"busy": "pending", "impossible": "rejected"}
            return Answer(verdicts.get(error.reason, error.reason))
        except graphmatch.InputError:
            return Answer("rejected")
        names = {hold.path.split("/")[2] for hold in job.holds if hold.type in ("node", "core")}
        shares = {name: self._compute_share(job, f"/slurm/{name}") for name in names}
        return Answer("started", shares, any(hold.type == "node" for hold in job.holds))

    def _compute_share(self, job: graphmatch.Job, node_path: str) -> NodeShare:
        holds = [hold for hold in job.holds if is_within_path(hold.path, node_path)]
        owned = [
            resource
            for hold in holds
            if hold.exclusive and hold.type != "memory"
            for path, resource in self._resources.items()
            if is_within_path(path, hold.path)
        ]
        return NodeShare(
            sum(part.get("threads", 1) for part in owned if part["type"] == "core"),
            sum(part["size"] for part in owned if part["type"] == "memory")
            + sum(hold.amount for hold in holds if hold.type == "memory"),
            sum(part["type"] == "gpu" for part in owned),
        )
