"""The requests of a stored job: the original one, followed by those that `grow` added."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from graphmatch.model.jobs import Job
from graphmatch.model.request import (
    SLOT,
    Alternative,
    ResourceRequest,
    Sharing,
    iter_resource_requests,
)
from graphmatch.operations.requests import parse_stored_request
from graphmatch.operations.unit_of_work import LocatedHolds, UnitOfWork
from graphmatch.search.placement import MatchRecord, StoredRecord


def parse_job_requests(uow: UnitOfWork, job: Job) -> list[Alternative]:
    """Return the matched alternative of `job.request`, followed by each of `job.grown`."""
    requests = [parse_stored_request(uow, job.request or "").alternatives[job.alternative]]
    for text in job.grown:
        requests = append_request(requests, parse_stored_request(uow, text).alternatives[0])
    return requests


def append_request(requests: Sequence[Alternative], added: Alternative) -> list[Alternative]:
    """Return `requests` plus `added`, with a numeric suffix on each duplicate slot label.

    Labels must be unique because tasks refer to their slot by label.
    """
    slot_labels = {
        resource_request.label
        for request in requests
        for resource_request in iter_resource_requests(request.resources)
        if resource_request.type == SLOT
    }
    labels = [
        resource_request.label
        for resource_request in iter_resource_requests(added.resources)
        if resource_request.label
    ]
    used = {*slot_labels, *labels}
    new_labels = {
        label: next(name for number in count(2) if (name := f"{label}-{number}") not in used)
        for label in labels
        if label in slot_labels
    }
    tasks = tuple(
        replace(task_group, slot=new_labels.get(task_group.slot, task_group.slot))
        for task_group in added.tasks
    )
    resource_requests = tuple(
        _rename_labels(resource_request, new_labels) for resource_request in added.resources
    )
    return [*requests, replace(added, resources=resource_requests, tasks=tasks)]


def infer_request(located_holds: LocatedHolds) -> tuple[Alternative, list[StoredRecord]]:
    """Return a request and match records equivalent to the holds of an adopted job.

    A part of a node is requested below a node, so that its replacement is in the same node.
    """
    keys: dict[object, int] = {}
    resource_requests: list[ResourceRequest] = []
    records: list[StoredRecord] = []
    for (anchor, part), hold in located_holds:
        blueprint = anchor.blueprint
        node_type = blueprint.type if part and blueprint.is_node else None
        license_name = hold.path if hold.type == "license" else None
        signature = (node_type, hold.type, hold.exclusive, license_name)
        if signature not in keys:
            keys[signature] = sum(
                1 + len(resource_request.children) for resource_request in resource_requests
            )
            sharing: Sharing = "exclusive" if hold.exclusive else "shared"
            resource_request = ResourceRequest(
                hold.type, sharing=sharing, unit=blueprint.parts[part].unit, name=license_name
            )
            resource_requests.append(
                ResourceRequest(node_type, children=(resource_request,), distinct=False)
                if node_type
                else resource_request
            )
        record = MatchRecord(
            keys[signature] + bool(node_type), [hold.path], [], {"amounts": [hold.amount]}
        )
        if node_type:
            record = MatchRecord(keys[signature], [anchor.path], [record.to_stored()], {})
        records.append(record.to_stored())
    return Alternative(tuple(resource_requests)), records


def _rename_labels(
    resource_request: ResourceRequest, new_labels: Mapping[str, str]
) -> ResourceRequest:
    links = (
        replace(link, target=new_labels.get(link.target, link.target))
        if isinstance(link.target, str)
        else replace(link, target=_rename_labels(link.target, new_labels))
        for link in resource_request.links
    )
    return replace(
        resource_request,
        label=new_labels.get(resource_request.label or "", resource_request.label),
        children=tuple(_rename_labels(child, new_labels) for child in resource_request.children),
        links=tuple(links),
    )
