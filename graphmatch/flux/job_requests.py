"""Converts the jobspec of a Flux job to the request that is matched and stored."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from graphmatch.jobspecs import read_request
from graphmatch.jobspecs.cache import RequestCache
from graphmatch.jobspecs.flux import NAMESPACE, remove_secrets
from graphmatch.model.errors import InputError
from graphmatch.model.request import Request, iter_resource_requests


def parse_jobspec(jobspec: Any, excluded_ranks: str, cache: RequestCache) -> Request:
    """Return the request for `jobspec` outside the idset `excluded_ranks`, or raise InputError.

    The request's text is stored, so it has no environment and no files.
    """
    system = get_system_attributes(jobspec)
    if not isinstance(jobspec, dict) or "resources" not in jobspec:
        raise InputError('a jobspec needs the key "resources".')
    if jobspec.get("version") == 1 and system.get("duration") is None:
        raise InputError("a jobspec of version 1 needs attributes.system.duration.")
    attributes = jobspec.get("attributes")
    attributes = remove_secrets(attributes) if isinstance(attributes, dict) else {}
    system = attributes["system"] = remove_secrets(system)
    if system.get(NAMESPACE) is None:
        system[NAMESPACE] = {}  # all other attributes are the user's own
    if excluded_ranks:
        exclusion = {"not": [{"ranks": [excluded_ranks]}]}
        system["constraints"] = {"and": [system.get("constraints") or {}, exclusion]}
    document = {**jobspec, "attributes": attributes}
    if isinstance(tasks := jobspec.get("tasks"), list):
        document["tasks"] = list(map(_remove_task_secrets, tasks))
    request = read_request(document, cache)
    if request.lease is not None:
        raise InputError(
            "a Flux job cannot have a lease: it holds its resources until it is freed."
        )
    return request


def require_core(request: Request, core_container_types: Collection[str]) -> None:
    """Raise InputError if an alternative of `request` cannot give its job shell a core."""
    for alternative in request.alternatives:
        if not any(
            item.type in ("core", None)
            or (item.sharing != "shared" and item.type in core_container_types)
            for item in iter_resource_requests(alternative.resources)
        ):
            raise InputError("the request has no core, which Flux needs to start a job.")


def get_system_attributes(jobspec: Any) -> dict[str, Any]:
    attributes = jobspec.get("attributes") if isinstance(jobspec, dict) else None
    system = attributes.get("system") if isinstance(attributes, dict) else None
    return system if isinstance(system, dict) else {}


def iter_required_properties(constraint: Any) -> Iterator[str]:
    """Yield the properties that every node must have to satisfy the RFC 31 `constraint`."""
    if not isinstance(constraint, Mapping):
        return
    names, terms = constraint.get("properties"), constraint.get("and")
    if isinstance(names, list):
        yield from (name for name in names if isinstance(name, str) and not name.startswith("^"))
    for term in terms if isinstance(terms, list) else ():
        yield from iter_required_properties(term)


def _remove_task_secrets(task: Any) -> Any:
    if isinstance(task, dict) and isinstance(task.get("attributes"), dict):
        return {**task, "attributes": remove_secrets(task["attributes"])}
    return task
