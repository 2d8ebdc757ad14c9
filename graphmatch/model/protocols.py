"""The operations that the in-process `Cluster` and the HTTP `Client` both implement."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self

from graphmatch.model.decisions import Backfill, Decision
from graphmatch.model.errors import GraphmatchError
from graphmatch.model.jobs import Event, Job, Task
from graphmatch.model.pending import PendingJob
from graphmatch.model.quotas import Quota
from graphmatch.model.request import Request
from graphmatch.model.resources import Inventory
lazy from graphmatch.model.violations import Violation

type RequestSource = Path | Mapping[str, Any] | str | Request


class ClusterOperations(ABC):
    """The contract of each operation. An implementation may add keyword parameters.

    A return type of `object` is a report or rows, whose class each implementation declares.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None:
        """Close the connection. Jobs are not released."""

    # The cluster

    @abstractmethod
    def load(
        self,
        source: Path | str | Mapping[str, Any] | Inventory,
        *,
        hosts: str | None = None,
        text: str | None = None,
        overlay: str | None = None,
        dry_run: bool = False,
    ) -> object:
        """Load `source`, in any format. With `text`, `source` is only a name: no file is read.

        With `overlay`, add `source` to the loaded cluster as the overlay of that name.
        """

    @abstractmethod
    def reset(self) -> None:
        """Delete the cluster and its jobs, but no data that graphmatch did not create."""

    @abstractmethod
    def sync(
        self,
        files: Iterable[Path | str | tuple[str, str]],
        *,
        timezone: str | None = None,
        partial: bool = False,
        dry_run: bool = False,
    ) -> object:
        """Update the graph from Slurm's output in `files`: paths, or (text, name) pairs.

        With `partial`, a job or a reservation that `files` do not list stays as it is.
        """

    @abstractmethod
    def pending_jobs(
        self, job_id: str | None = None, *, owner: str | None = None
    ) -> list[PendingJob]:
        """Return the jobs that were pending in Slurm at the last sync, or those `job_id` names."""

    @abstractmethod
    def explain_pending(self, job_id: str) -> object:
        """Return Slurm's reason for a pending job, and what its request would get or lack."""

    @abstractmethod
    def inventory(self, job: Job | str | None = None) -> Inventory:
        """Return the whole cluster, or only the part on which `job` runs."""

    @abstractmethod
    def set_status(self, target: str | Iterable[str], status: str) -> object:
        """Set `target` (paths, names, hostlists or a link pattern) up, down or drained."""

    @abstractmethod
    def maintain(
        self,
        resources: str | Iterable[str],
        start: Any = None,
        end: Any = None,
        *,
        duration: Any = None,
        job_id: str | None = None,
        owner: str | None = None,
    ) -> object:
        """Exclude new jobs from `resources` for a time window. Release it to end it early."""

    # Allocation

    @abstractmethod
    def allocate(self, request: RequestSource, **options: Any) -> Job:
        """Start a job for `request` now, or raise NoMatch. `Cluster.order` lists the `options`."""

    def reserve(self, request: RequestSource, **options: Any) -> Job:
        """Book a job for the option `start`, or without it for the earliest possible time."""
        return self.allocate(request, reserve=True, **options)

    @abstractmethod
    def allocate_many(
        self,
        requests: Iterable[RequestSource],
        *,
        job_ids: Sequence[str | None] | None = None,
        **options: Any,
    ) -> list[Job | GraphmatchError]:
        """Allocate `requests` in order, in few transactions. An input error books none of them.

        Each result is a Job, a NoMatch, or an error that occurred after the first commit.
        """

    @abstractmethod
    def order(
        self,
        request: RequestSource,
        *,
        job_id: str | None = None,
        owner: str | None = None,
        policy: str | None = None,
        within: Job | str | None = None,
        lease: Any = None,
    ) -> object:
        """Return a pending job for `schedule`, which any number of passes can use. Book nothing."""

    @abstractmethod
    def schedule(
        self,
        pending: Iterable[Any],
        *,
        backfill: Backfill = "easy",
        release: Iterable[Job | str] = (),
    ) -> list[Decision]:
        """Release jobs, then start those of the orders `pending` that `backfill` lets start.

        It is one transaction, and safe to repeat if every order has a `job_id`.
        """

    @abstractmethod
    def explain(self, request: RequestSource, **options: Any) -> object:
        """Return the tree, Cypher, and placement or shortfall of `request`, and book nothing."""

    @abstractmethod
    def adopt(
        self,
        job_id: str,
        holds: Any,
        start: Any = None,
        end: Any = None,
        *,
        owner: str | None = None,
    ) -> Job:
        """Record a job that was placed elsewhere. `holds` is a list or a Flux R document."""

    # Job modification

    @abstractmethod
    def start(self, job_id: Job | str) -> Job:
        """Convert a reservation to an allocation, on other resources if its own are not free."""

    @abstractmethod
    def extend(self, job_id: Job | str, duration: Any) -> Job:
        """Move the job's end by `duration`, which may be negative or `inf`."""

    @abstractmethod
    def set_end(self, job_id: Job | str, end: Any, *, force: bool = False) -> Job:
        """Set the job's end, or remove it with None. `force` moves the reservations in the way."""

    @abstractmethod
    def renew(self, job_id: Job | str) -> Job:
        """Restart the job's lease."""

    @abstractmethod
    def grow(self, job_id: Job | str, request: RequestSource | int) -> Job:
        """Add the resources of `request`, or that many more of what the job's request counts."""

    @abstractmethod
    def shrink(
        self, job_id: Job | str, resources: str | Iterable[str], *, final: bool = False
    ) -> Job:
        """Release `resources`. With `final`, or after the job's end, its ranges do not apply."""

    @abstractmethod
    def replace(self, job_id: Job | str, resource: str) -> Job:
        """Replace `resource` with a spare, or with a free resource that satisfies the request."""

    @abstractmethod
    def release(self, job_id: Job | str) -> Job:
        """Release a job and the jobs nested in it. The call is idempotent."""

    @abstractmethod
    def release_many(self, ids: Iterable[Job | str]) -> list[Job]:
        """Release the jobs of `ids`, or raise UnknownJob and release none."""

    # Quotas

    @abstractmethod
    def set_quota(
        self, name: str, limits: Mapping[str, float | str], owners: str | Iterable[str]
    ) -> Quota:
        """Create or replace a quota: `limits` bounds, by type, what `owners` hold at one time."""

    @abstractmethod
    def quotas(self) -> list[Quota]:
        """Return the quotas in the order of their names, each with its present use."""

    @abstractmethod
    def delete_quota(self, name: str) -> bool:
        """Delete the quota `name`, and return whether it existed."""

    # Queries

    @abstractmethod
    def job(self, job_id: Job | str) -> Job:
        """Return the job's current state, or raise UnknownJob."""

    @abstractmethod
    def jobs(
        self,
        state: str | Iterable[str] | None = None,
        *,
        owner: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[Job]:
        """Return up to `limit` jobs with `state` and `owner`, in arrival order after `after`."""

    @abstractmethod
    def tasks(self, job: Job | str) -> list[Task]:
        """Return the nodes, cores and GPUs of each task of `job`, by rank."""

    @abstractmethod
    def query(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        max_rows: int | None = None,
        timeout: float | None = None,
    ) -> object:
        """Run `query`, which is read-only Cypher or the name of a cookbook query."""

    @abstractmethod
    def find(self, pattern: str, *, at: Any = None, limit: int | None = None) -> object:
        """Return a row for each match of the link `pattern`, with the holds of now or of `at`."""

    # Events

    @abstractmethod
    def events(self, after: int = 0, limit: int | None = None) -> list[Event]:
        """Return up to `limit` events whose id is greater than `after`, in order."""

    @abstractmethod
    def event_span(self) -> tuple[int, int]:
        """Return the ids of the first retained event and of the last event."""

    @abstractmethod
    def acknowledge(self, subscriber: str, event_id: int) -> int:
        """Advance the cursor of `subscriber` to `event_id`, and return the cursor."""

    def acknowledged(self, subscriber: str) -> int:
        """Return the id of the last event that `subscriber` has acknowledged, or 0."""
        return self.subscribers().get(subscriber, 0)

    @abstractmethod
    def subscribers(self) -> dict[str, int]:
        """Return the id of the last acknowledged event, by subscriber name."""

    @abstractmethod
    def unsubscribe(self, subscriber: str) -> None:
        """Delete `subscriber`, so that `prune` no longer retains events for it."""

    # Administration

    @abstractmethod
    def check(self) -> list[Violation]:
        """Audit the stored graph, and return the violations of its invariants."""

    @abstractmethod
    def prune(self, older_than: Any) -> object:
        """Delete the history that is older than the duration `older_than`, but no live job."""

    @abstractmethod
    def export_backup(self, target: Path | str | BinaryIO) -> object:
        """Write the whole state to `target`, including jobs and history."""

    @abstractmethod
    def import_backup(self, source: Path | str | BinaryIO, *, replace: bool = False) -> object:
        """Restore the backup `source`. An existing cluster is overwritten only with `replace`."""
