"""The client's operations that book, modify and list jobs."""

import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from graphmatch.client.responses import Report, parse_problem, parse_refusal
from graphmatch.client.transport import (
    LONG_TIMEOUT,
    TIMEOUT,
    Transport,
    encode_body,
    quote_path_segment,
)
from graphmatch.formats.documents import read_text
from graphmatch.model.batches import pair_with_job_ids
from graphmatch.model.decisions import Backfill, Decision, get_reservation_limit
from graphmatch.model.errors import GraphmatchError, InputError, Unavailable
from graphmatch.model.jobs import Hold, Job, Task
from graphmatch.model.pagination import iter_pages
from graphmatch.model.protocols import ClusterOperations, RequestSource
from graphmatch.model.refusals import NoMatch, Shortfall
from graphmatch.model.request import Request


class ClientOrder(NamedTuple):
    """A pending job, encoded once. The service parses its request."""

    id: str
    content: bytes


class JobOperations(ClusterOperations):
    _transport: Transport

    def allocate(self, request: RequestSource, *, wait: float = 0, **options: Any) -> Job:
        """Start a job for `request` now or within `wait` seconds, or raise NoMatch.

        Without the option `job_id`, a random id is generated, which makes retries idempotent.
        """
        order, deadline = _build_order_body(request, **options), time.monotonic() + wait

        def build_content() -> bytes:
            remaining_seconds = max(0, deadline - time.monotonic())
            return encode_body(order | {"wait": remaining_seconds} if wait else order)

        try:
            response = self._transport.send(
                "POST", "/v1/jobs", build_content, timeout=TIMEOUT + wait
            )
        except NoMatch as refusal:
            raise self._attach_shortfall(refusal, order) from None
        except Unavailable as error:
            if "id" not in order:
                raise
            raise Unavailable(f'{error} If the job was booked, it is "{order["id"]}".') from error
        return Job.from_dict(response.json())

    def allocate_many(
        self,
        requests: Iterable[RequestSource],
        *,
        job_ids: Sequence[str | None] | None = None,
        **options: Any,
    ) -> list[Job | GraphmatchError]:
        orders = [
            _build_order_body(r, job_id=job_id, **options)
            for r, job_id in pair_with_job_ids(requests, job_ids)
        ]
        body = {"jobs": orders, "strict": True}
        document = self._transport.request_json(
            "POST", "/v1/jobs/batch", body, timeout=LONG_TIMEOUT
        )
        results: list[Job | GraphmatchError] = []
        for order, result in zip(orders, document["results"], strict=True):
            if "code" not in result:
                results.append(Job.from_dict(result))
            elif isinstance(error := parse_problem(result), NoMatch):
                results.append(self._attach_shortfall(error, order))
            else:
                results.append(error)
        return results

    def order(
        self,
        request: RequestSource,
        *,
        job_id: str | None = None,
        owner: str | None = None,
        policy: str | None = None,
        within: Job | str | None = None,
        lease: Any = None,
    ) -> ClientOrder:
        body = _build_order_body(
            request, job_id=job_id, owner=owner, policy=policy, within=within, lease=lease
        )
        return ClientOrder(body["id"], encode_body(body))

    def schedule(
        self,
        pending: Iterable[ClientOrder],
        *,
        backfill: Backfill = "easy",
        release: Iterable[Job | str] = (),
    ) -> list[Decision]:
        get_reservation_limit(backfill)
        if isinstance(release, str | Job):
            raise InputError("release takes a list of job ids.")
        orders = list(pending)
        for index, order in enumerate(orders):
            if not isinstance(order, ClientOrder):
                raise InputError(f"pending[{index}] is not an order of this client's `order`.")
        content = b'{"backfill":%b,"release":%b,"pending":[%b]}' % (
            encode_body(backfill),
            encode_body(list(map(get_job_id, release))),
            b",".join(order.content for order in orders),
        )
        response = self._transport.send("POST", "/v1/jobs/schedule", lambda: content)
        return list(map(Decision.from_dict, response.json()["decisions"]))

    def explain(self, request: RequestSource, **options: Any) -> Report:
        order = _build_order_body(request, **options)
        body = {k: v for k, v in order.items() if k not in ("id", "owner", "dry_run")}
        return parse_explanation(self._transport.request_json("POST", "/v1/explain", body))

    def adopt(
        self,
        job_id: str,
        holds: Sequence[Hold | Mapping[str, Any] | str] | Mapping[str, Any],
        start: Any = None,
        end: Any = None,
        *,
        owner: str | None = None,
    ) -> Job:
        if not isinstance(holds, Mapping | str):
            holds = [hold.to_dict() if isinstance(hold, Hold) else hold for hold in holds]
        body = {"holds": holds, "start": start, "end": end, "owner": owner}
        # A retry would resolve a relative time such as "+1h" to another timestamp.
        is_absolute = not (isinstance(start, str) or isinstance(end, str))
        return Job.from_dict(
            self._transport.request_json(
                "PUT", _build_job_path(job_id), body, idempotent=is_absolute
            )
        )

    def start(self, job_id: Job | str) -> Job:
        return Job.from_dict(
            self._transport.request_json("POST", f"{_build_job_path(job_id)}/start")
        )

    def renew(self, job_id: Job | str) -> Job:
        return Job.from_dict(
            self._transport.request_json("POST", f"{_build_job_path(job_id)}/renew")
        )

    def extend(self, job_id: Job | str, duration: Any) -> Job:
        return self._modify_job(job_id, "extend", duration=duration)

    def set_end(self, job_id: Job | str, end: Any, *, force: bool = False) -> Job:
        return self._modify_job(job_id, "end", end=end, force=force)

    def grow(self, job_id: Job | str, request: RequestSource | int) -> Job:
        addition = request if isinstance(request, int) else _serialize_request(request)
        return self._modify_job(job_id, "grow", request=addition)

    def shrink(
        self, job_id: Job | str, resources: str | Iterable[str], *, final: bool = False
    ) -> Job:
        return self._modify_job(
            job_id, "shrink", resources=materialize_names(resources), final=final
        )

    def replace(self, job_id: Job | str, resource: str) -> Job:
        return self._modify_job(job_id, "replace", resource=resource)

    def release(self, job_id: Job | str) -> Job:
        return Job.from_dict(self._transport.request_json("DELETE", _build_job_path(job_id)))

    def release_many(self, ids: Iterable[Job | str]) -> list[Job]:
        if isinstance(ids, str):
            raise InputError("release_many takes a list of job ids.")
        document = self._transport.request_json(
            "POST", "/v1/jobs/release", {"ids": list(map(get_job_id, ids))}
        )
        return list(map(Job.from_dict, document["jobs"]))

    def job(self, job_id: Job | str) -> Job:
        return Job.from_dict(self._transport.request_json("GET", _build_job_path(job_id)))

    def jobs(
        self,
        state: str | Iterable[str] | None = None,
        *,
        owner: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[Job]:
        states = None if state is None else materialize_names(state)

        def fetch_page(cursor: str | None, size: int) -> list[Job]:
            page = self._transport.request_json(
                "GET", "/v1/jobs", state=states, owner=owner, after=cursor, limit=size
            )
            return list(map(Job.from_dict, page["jobs"]))

        if states == []:
            return []
        return list(chain.from_iterable(iter_pages(fetch_page, after, limit)))

    def tasks(self, job: Job | str) -> list[Task]:
        tasks = self._transport.request_json("GET", f"{_build_job_path(job)}/tasks")["tasks"]
        return [
            Task(t["rank"], t["slot"], tuple(t["nodes"]), tuple(t["cores"]), tuple(t["gpus"]))
            for t in tasks
        ]

    def write(self, job: Job | str, format: str) -> str:
        """Return `job` in `format`, which is a key of `writers.formats.FORMATS`."""
        return self._transport.send(
            "GET", f"{_build_job_path(job)}/formats/{quote_path_segment(format)}"
        ).text

    def _modify_job(self, job: Job | str, change: str, **body: Any) -> Job:
        path = f"{_build_job_path(job)}/{change}"
        return Job.from_dict(self._transport.request_json("POST", path, body, idempotent=False))

    def _attach_shortfall(self, refusal: NoMatch, order: Mapping[str, Any]) -> NoMatch:
        """Return a copy of `refusal` that requests the shortfall of `order` on first access."""
        if refusal.reason == "quota":  # it has its shortfall
            return refusal

        def fetch_shortfall() -> Shortfall:
            dry_run_body = {**order, "id": None, "dry_run": True, "why": True}
            try:
                self._transport.request_json("POST", "/v1/jobs", dry_run_body)
            except NoMatch as explained:
                return explained.shortfall
            return refusal.shortfall  # the request has become satisfiable since

        return NoMatch(refusal.reason, fetch_shortfall)


def parse_explanation(document: dict[str, Any]) -> Report:
    job, refusal = document["job"], document["refusal"]
    return Report(
        document, job=job and Job.from_dict(job), refusal=refusal and parse_refusal(refusal)
    )


def get_job_id(job: Job | str) -> str:
    return job.id if isinstance(job, Job) else job


def materialize_names(names: str | Iterable[str]) -> str | list[str]:
    return names if isinstance(names, str) else list(names)


def generate_job_id() -> str:
    return f"j-{secrets.token_hex(10)}"


def _build_job_path(job: Job | str) -> str:
    return f"/v1/jobs/{quote_path_segment(get_job_id(job))}"


def _serialize_request(request: RequestSource) -> object:
    if isinstance(request, Path):
        return read_text(request)
    return request.text if isinstance(request, Request) else request


def _build_order_body(
    request: RequestSource,
    *,
    job_id: str | None = None,
    within: Job | str | None = None,
    **options: Any,
) -> dict[str, Any]:
    if job_id is None and not options.get("dry_run"):
        job_id = generate_job_id()
    order = {
        "request": _serialize_request(request),
        "id": job_id,
        "within": within and get_job_id(within),
    }
    return {key: value for key, value in (options | order).items() if value is not None}
