"""The client class, and its operations on the cluster as a whole."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import IO, Any

import httpx
import msgspec

from graphmatch.client.events import EventOperations
from graphmatch.client.jobs import (
    JobOperations,
    generate_job_id,
    get_job_id,
    materialize_names,
    parse_explanation,
)
from graphmatch.client.responses import Report
from graphmatch.client.transport import LONG_TIMEOUT, Transport, quote_path_segment
from graphmatch.formats.documents import read_text
from graphmatch.formats.files import open_atomically
from graphmatch.formats.json_codec import encode_json
from graphmatch.formats.rows import Rows
from graphmatch.model.errors import InputError, Position, Unavailable
from graphmatch.model.jobs import Job
from graphmatch.model.pending import PendingJob
from graphmatch.model.quotas import Quota
from graphmatch.model.resources import Inventory
from graphmatch.model.violations import Violation
lazy from graphmatch.readers import read_cluster
lazy from graphmatch.readers.overlays import read_overlay
lazy from graphmatch.writers.formats import write_cluster


class Client(JobOperations, EventOperations):
    """A thread-safe connection to the service. No method takes `now`."""

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        *,
        authority: Path | str | None = None,
        patience: float = 60,
    ) -> None:
        """Configure a connection to `url`, the address of the service or those of its replicas.

        `authority` is the PEM file of the certificate authority, if the system's store lacks it.
        `patience` is the retry timeout for transient failures, in seconds.
        """
        self._transport = Transport(url, token, authority, patience)

    def close(self) -> None:
        self._transport.close()

    def load(
        self,
        source: Path | str | Mapping[str, Any] | Inventory,
        *,
        hosts: str | None = None,
        text: str | None = None,
        overlay: str | None = None,
        dry_run: bool = False,
    ) -> Report:
        """Parse `source` and the files that it includes locally, and upload the cluster."""
        if overlay is None:
            inventory = read_cluster(source, hosts=hosts, text=text)
            content, warnings = write_cluster(inventory).encode(), inventory.warnings
        else:
            content, warnings = encode_json(read_overlay(source, text, hosts).value), ()
        report = self._transport.send(
            "PUT",
            "/v1/cluster",
            lambda: content,
            timeout=LONG_TIMEOUT,
            overlay=overlay,
            dry_run=dry_run,
        ).json()
        return Report(report, warnings=list(dict.fromkeys([*warnings, *report["warnings"]])))

    def inventory(self, job: Job | str | None = None) -> Inventory:

        return read_cluster(
            self._request_with_long_timeout("GET", "/v1/cluster", job=job and get_job_id(job))
        )

    def reset(self) -> None:
        self._request_with_long_timeout("DELETE", "/v1/cluster")

    def sync(
        self,
        files: Iterable[Path | str | tuple[str, str]],
        *,
        timezone: str | None = None,
        partial: bool = False,
        dry_run: bool = False,
    ) -> Report:
        files = [files] if isinstance(files, Path | str) else files
        pairs = [
            f if isinstance(f, tuple) else (read_text(f, errors="replace"), Path(f).name)
            for f in files
        ]
        texts = [{"text": text, "name": name} for text, name in pairs]
        body = {"files": texts, "timezone": timezone, "partial": partial, "dry_run": dry_run}
        report = self._request_with_long_timeout("POST", "/v1/sync", body)
        return Report(report, load=report["load"] and Report(report["load"]))

    def pending_jobs(
        self, job_id: str | None = None, *, owner: str | None = None
    ) -> list[PendingJob]:
        document = self._transport.request_json("GET", "/v1/pending", job=job_id, owner=owner)
        return [PendingJob(**job) for job in document["jobs"]]

    def explain_pending(self, job_id: str) -> Report:
        document = self._transport.request_json("GET", f"/v1/pending/{quote_path_segment(job_id)}")
        explanation = document["explanation"] and parse_explanation(document["explanation"])
        return Report(document, pending=PendingJob(**document["pending"]), explanation=explanation)

    def set_status(self, target: str | Iterable[str], status: str) -> Report:
        body = {"resources": materialize_names(target), "status": str(status).lower()}
        return Report(self._request_with_long_timeout("POST", "/v1/status", body))

    def maintain(
        self,
        resources: str | Iterable[str],
        start: Any = None,
        end: Any = None,
        *,
        duration: Any = None,
        job_id: str | None = None,
        owner: str | None = None,
    ) -> Report:
        body = {
            "resources": materialize_names(resources),
            "start": start,
            "end": end,
            "duration": duration,
        }
        body |= {"id": generate_job_id() if job_id is None else job_id, "owner": owner}
        report = self._transport.request_json("POST", "/v1/maintenance", body, idempotent=False)
        return Report(report, window=Job.from_dict(report["window"]))

    def set_quota(
        self, name: str, limits: Mapping[str, float | str], owners: str | Iterable[str]
    ) -> Quota:
        body = {"limits": limits, "owners": [owners] if isinstance(owners, str) else list(owners)}
        path = f"/v1/quotas/{quote_path_segment(name)}"
        return Quota.from_dict(self._transport.request_json("PUT", path, body))

    def quotas(self) -> list[Quota]:
        document = self._transport.request_json("GET", "/v1/quotas")
        return list(map(Quota.from_dict, document["quotas"]))

    def delete_quota(self, name: str) -> bool:
        path = f"/v1/quotas/{quote_path_segment(name)}"
        return bool(self._transport.request_json("DELETE", path)["deleted"])

    def query(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        max_rows: int | None = None,
        timeout: float | None = None,
    ) -> Rows:
        body = {"query": query, "parameters": parameters, "max_rows": max_rows, "timeout": timeout}
        return Rows.from_dict(self._request_with_long_timeout("POST", "/v1/query", body))

    def find(self, pattern: str, *, at: Any = None, limit: int | None = None) -> Rows:
        body = {"pattern": pattern, "at": at, "limit": limit}
        return Rows.from_dict(self._transport.request_json("POST", "/v1/find", body))

    def check(self) -> list[Violation]:
        violations = self._request_with_long_timeout("POST", "/v1/check")["violations"]
        return [
            Violation(v["kind"], v["message"], tuple(v["paths"]), tuple(v["jobs"]))
            for v in violations
        ]

    def prune(self, older_than: Any) -> Report:
        return Report(
            self._request_with_long_timeout("POST", "/v1/prune", {"older_than": older_than})
        )

    def export_backup(self, target: Path | str | IO[bytes]) -> Report:
        """Download a backup. A file at `target` is replaced only by a complete one."""
        response = self._transport.send("GET", "/v1/backup", stream=True, timeout=LONG_TIMEOUT)
        with closing(response), _open_file(target, open_atomically) as file:
            try:
                file.writelines(response.iter_bytes())
            except httpx.TransportError as error:
                raise Unavailable(f"The backup download was interrupted: {error}.") from error
        return Report(msgspec.json.decode(response.headers["graphmatch-backup"]))

    def import_backup(self, source: Path | str | IO[bytes], *, replace: bool = False) -> Report:
        with _open_file(source, lambda path: path.open("rb")) as file:
            content = file.read()
        response = self._transport.send(
            "PUT",
            "/v1/backup",
            lambda: content,
            idempotent=False,
            timeout=LONG_TIMEOUT,
            replace=replace,
        )
        return Report(response.json())

    def _request_with_long_timeout(
        self, method: str, path: str, body: object = None, **parameters: Any
    ) -> Any:
        """Send a request with LONG_TIMEOUT, and return its decoded response."""
        return self._transport.request_json(method, path, body, timeout=LONG_TIMEOUT, **parameters)


@contextmanager
def _open_file(
    file: Path | str | IO[bytes], opener: Callable[[Path], AbstractContextManager[IO[bytes]]]
) -> Iterator[IO[bytes]]:
    """Yield `file` itself if it is a stream, or else the result of `opener` for its path."""
    if not isinstance(file, Path | str):
        yield file
        return
    try:
        with opener(Path(file)) as stream:
            yield stream
    except OSError as error:
        raise InputError(f"cannot use it: {error.strerror}.", Position(str(file))) from None
