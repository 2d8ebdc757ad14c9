"""Reads the data of the workbench's map and timeline.

These reads do not take the ledger lock, so they never delay a job. A result may therefore include
only part of a concurrent commit.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from graphmatch.model.blueprints import Blueprint
from graphmatch.model.errors import NoCluster
from graphmatch.operations.snapshots import MAX_CATCH_UP_EVENTS
from graphmatch.operations.transactions import TransactionManager, resolve_current_time
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.store.database import Transaction
from graphmatch.store.ledger import Ledger, read_ledger
from graphmatch.store.repositories.survey import SurveyRepository


class _Layout(NamedTuple):
    """The part of a survey that changes only with a load or a status."""

    document: dict[str, Any]
    anchors_by_path: dict[str, tuple[int, Blueprint]]


class _CachedSurvey(NamedTuple):
    event_id: int
    status_stamp: str | None
    layout: _Layout
    holds_by_job: dict[str, list[list[Any]]]  # only of the jobs whose holds have no windows


def read_survey(transactions: TransactionManager) -> dict[str, Any]:
    """Return blueprints, anchors and jobs, linked by index to keep 500,000 resources to a few MB.

    An anchor is [path, blueprint, statuses by part]. A job's hold is [anchor, part, amount], where
    the amount is null for an exclusive hold, and 0 for a shared hold on a part that is no pool.
    Successive results share their lists, which a caller must not change.
    """

    def read_changes(uow: UnitOfWork) -> tuple[Ledger, _Layout | None, dict[str, Any]]:
        """Return the ledger, and what is still valid of the previous survey."""
        ledger, cached = uow.ledger, transactions.cache.surveys.get(uow.ledger.stamp)
        if not cached or not 0 <= ledger.last_event_id - cached.event_id <= MAX_CATCH_UP_EVENTS:
            return ledger, None, {}
        event_count = ledger.last_event_id - cached.event_id
        events = uow.events.list_after(cached.event_id, event_count)
        if len(events) != event_count:  # some were pruned
            return ledger, None, {}
        changed_ids = {event.job for event in events}
        holds = {key: h for key, h in cached.holds_by_job.items() if key not in changed_ids}
        return ledger, cached.layout if cached.status_stamp == ledger.status_stamp else None, holds

    ledger, known_layout, known_holds = transactions.run_read_transaction(read_changes)
    stamp, event_id, status_stamp = ledger.stamp, ledger.last_event_id, ledger.status_stamp

    def build_survey(repository: SurveyRepository, now: float) -> dict[str, Any]:
        layout = known_layout or _read_layout(repository)
        jobs, holds_by_job = [], {}
        for job in repository.list_active_jobs(now, known_holds):
            stored_holds = job.holds or ()
            holds = known_holds.get(job.id) or _encode_holds(stored_holds, layout.anchors_by_path)
            if holds:
                jobs.append(job._asdict() | {"holds": holds})
                if all(hold[-1] is None for hold in stored_holds):
                    holds_by_job[job.id] = holds
        cached = _CachedSurvey(event_id, status_stamp, layout, holds_by_job)
        transactions.cache.surveys.put(stamp, cached)
        return layout.document | {
            "now": now,
            "jobs": [job for job in jobs if not job["parent"]],
            "nested": [job for job in jobs if job["parent"]],
        }

    return _read_without_lock(transactions, build_survey)


def _read_layout(repository: SurveyRepository) -> _Layout:
    stored_anchors = repository.list_anchors()
    blueprints = repository.fetch_blueprints(stored_anchors)
    blueprint_indexes = {key: index for index, key in enumerate(sorted(blueprints))}
    anchors_by_path = {
        anchor.path: (index, blueprints[anchor.blueprint_key])
        for index, anchor in enumerate(stored_anchors)
    }
    anchors = [
        [
            path,
            blueprint_indexes[key],
            [[blueprints[key].index.get(suffix), status] for suffix, status in statuses],
        ]
        for path, key, statuses in stored_anchors
    ]
    serialized = [_serialize_blueprint(blueprints[key]) for key in blueprint_indexes]
    return _Layout({"blueprints": serialized, "anchors": anchors}, anchors_by_path)


def read_revision(transactions: TransactionManager) -> str:
    """Return a text that changes with every event and load. It is empty without a cluster."""
    try:
        return transactions.run_read_transaction(
            lambda uow: f"{uow.ledger.stamp} {uow.ledger.last_event_id}"
        )
    except NoCluster:
        return ""


def read_timeline(transactions: TransactionManager, limit: int) -> dict[str, Any]:
    """Return up to `limit` jobs. The `end` of a released job is the time of its release."""

    def build_timeline(repository: SurveyRepository, now: float) -> dict[str, Any]:
        jobs = repository.list_timeline_jobs(limit + 1)
        return {
            "now": now,
            "jobs": [job._asdict() for job in jobs[:limit]],
            "truncated": len(jobs) > limit,
        }

    return _read_without_lock(transactions, build_timeline)


def read_surroundings(
    transactions: TransactionManager, paths: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """Return the public properties and the links of each of `paths`."""
    rows = _read_without_lock(
        transactions, lambda repository, _: repository.list_surroundings(paths)
    )
    return {
        path: {"properties": {k: v for k, v in properties.items() if k[0] != "_"}, **links}
        for path, properties, links in rows
    }


def _read_without_lock[T](
    transactions: TransactionManager, work: Callable[[SurveyRepository, float], T]
) -> T:
    """Return `work(repository, now)` from a read transaction that does not lock the ledger."""
    transactions.run_read_transaction(lambda *_: None)  # releases lapsed jobs

    def run_work(transaction: Transaction) -> T:
        clock = read_ledger(transaction, transactions.ledger, lock=False).simulated_time
        return work(SurveyRepository(transaction), resolve_current_time(clock))

    return transactions.database.run_transaction(run_work, read=True)


def _encode_holds(
    holds: Iterable[list[Any]], anchors_by_path: dict[str, tuple[int, Blueprint]]
) -> list[list[Any]]:
    encoded = []
    for anchor, suffix, amount, exclusive, is_current in holds:
        # An anchor is missing if a load or a release committed between the two reads.
        if is_current is False or anchor not in anchors_by_path:
            continue
        anchor_index, blueprint = anchors_by_path[anchor]
        if (part := blueprint.index.get(suffix)) is not None:
            is_pool = blueprint.parts[part].size is not None
            encoded.append([anchor_index, part, None if exclusive else amount if is_pool else 0])
    return encoded


def _serialize_blueprint(blueprint: Blueprint) -> dict[str, Any]:
    names = ("name", "type", "size", "unit", "properties")
    parts = [
        {name: getattr(part, name) for name in names} | {"parent": parent}
        for part, parent in zip(blueprint.parts, blueprint.parents, strict=True)
    ]
    return {"node": blueprint.is_node, "spans": blueprint.contains_anchors, "parts": parts}
