"""Decides whether a Flux job could ever run, and explains a refusal."""

from typing import Any

from cachetools import LRUCache

from graphmatch.flux.job_requests import parse_jobspec, require_core
from graphmatch.flux.mirror import Mirror
from graphmatch.jobspecs.cache import RequestCache
from graphmatch.model.errors import InputError, NoCluster
from graphmatch.model.protocols import ClusterOperations
from graphmatch.model.refusals import NoMatch
from graphmatch.model.request import Request

_MAX_VERDICTS = 4096


class FeasibilityChecker:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._requests = RequestCache()
        self._errors = LRUCache[object, str | None](_MAX_VERDICTS)

    def clear(self) -> None:
        """Forget the verdicts, which hold only for one cluster."""
        self._errors.clear()

    def parse_jobspec(self, jobspec: Any) -> Request:
        """Return the request for `jobspec` on this instance, or raise InputError."""
        try:
            request = parse_jobspec(jobspec, self._mirror.excluded_ranks, self._requests)
        except RecursionError:
            raise InputError("it is nested too deeply.") from None
        if container_types := self._mirror.nodes.core_container_types:
            require_core(request, container_types)
        return request

    def find_error(self, cluster: ClusterOperations, jobspec: Any) -> str | None:
        """Return why `jobspec` could not run with every node idle and up, or None if it could."""
        try:
            request = self.parse_jobspec(jobspec)
            key = request.alternatives, request.policy
            if key not in self._errors:
                self._errors[key] = _explain_impossibility(cluster, request)
        except NoCluster:
            raise
        except InputError as error:
            return f"invalid jobspec: {error}"
        return self._errors[key]


def _explain_impossibility(cluster: ClusterOperations, request: Request) -> str | None:
    try:
        cluster.allocate(request, dry_run=True)
    except NoMatch as refusal:
        if refusal.reason == "impossible":
            return f"unsatisfiable request: {refusal.shortfall.summary}"
    return None
