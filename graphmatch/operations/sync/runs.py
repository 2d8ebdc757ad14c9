"""The runs of Slurm's jobs and reservations as `Job`s, and which stored job stands for which run.

A job that a sync created has the attribute `slurm`, with these keys:

- `id`: Slurm's id or name. A requeued job or a repeating reservation keeps it, but not its start.
- `state`: Slurm's state, unless that is RUNNING. A job released without a final state had vanished.
- `suspend_time`: when Slurm last suspended or resumed the job.
- `start`: Slurm's start, if the job stands for the time since it was resumed.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from graphmatch.model.jobs import SUBMIT_TIME, Hold, Job, sort_holds
from graphmatch.readers.slurm.job_entries import ACTIVE_STATES, SlurmJob
from graphmatch.readers.slurm.jobs import PlacedJob
from graphmatch.readers.slurm.snapshot import SlurmReservation

_ATTRIBUTE = "slurm"
_FACT_FIELDS = (
    "alias",
    "owner",
    "account",
    "partition",
    "qos",
    "name",
    "reservation",
    "owner_exclusive",
)


def get_slurm_attributes(job: Job) -> Mapping[str, Any]:
    """Return the attribute `slurm` of `job`, which is empty if no sync created it."""
    return job.attributes.get(_ATTRIBUTE, {}) if job.request is None else {}


def has_vanished(job: Job) -> bool:
    """Return whether the released `job` lacks an end from Slurm, so that its end is an estimate."""
    return get_slurm_attributes(job).get("state", "RUNNING") in ACTIVE_STATES


def build_job(placed: PlacedJob) -> Job:
    """Return the job for `placed`, under Slurm's id. It is released unless it is active."""
    run = placed.job
    is_active = run.state in ACTIVE_STATES
    attributes = {
        "id": run.id,
        "state": None if run.state == "RUNNING" else run.state,
        "suspend_time": run.suspend_time,
    }
    submission = {} if run.submit_time is None else {SUBMIT_TIME: run.submit_time}
    return Job(
        run.id,
        "allocated" if is_active else "released",
        run.start,
        run.end if is_active else run.time_limit and run.start + run.time_limit,
        sort_holds(placed.holds),
        slots=[],  # as a stored job has, so that the two compare equal
        released=None if is_active else run.end,
        attributes={_ATTRIBUTE: {key: value for key, value in attributes.items() if value}}
        | submission,
        unplaced_cores=placed.unplaced_cores or None,
        unplaced_gpus=placed.unplaced_gpus or None,
        **{name: getattr(run, name) for name in _FACT_FIELDS},
    )


def build_job_without_holds(run: SlurmJob) -> Job:
    return build_job(PlacedJob(run, []))


def build_window(reservation: SlurmReservation, holds: Iterable[Hold]) -> Job:
    name = reservation.name
    attributes = {_ATTRIBUTE: {"id": name, "reservation": name, **reservation.attributes}}
    return Job(
        name,
        "reserved",
        reservation.start,
        reservation.end,
        sort_holds(holds),
        slots=[],
        kind="maintenance",
        attributes=attributes,
    )


def merge_live_job(stored: Job, job: Job) -> Job:
    """Return the listed `job` as the continuation of `stored`."""
    job = replace(
        job,
        id=stored.id,
        unplaced_cores=stored.unplaced_cores,
        unplaced_gpus=stored.unplaced_gpus,
    )
    return _start_at(job, stored.start) if "start" in get_slurm_attributes(stored) else job


def merge_ended_job(stored: Job, job: Job) -> Job:
    """Return `stored` with the end and the facts of the released `job`."""
    attributes = {**get_slurm_attributes(stored), "state": get_slurm_attributes(job)["state"]}
    is_resumed = "start" in attributes
    start = stored.start if is_resumed else job.start
    return replace(
        stored,
        state="released",
        start=start,
        released=max(start, job.released or start),
        attributes={
            **stored.attributes,
            **({} if is_resumed else job.attributes),
            _ATTRIBUTE: attributes,
        },
        **{name: getattr(job, name) or getattr(stored, name) for name in _FACT_FIELDS},
    )


def resume_job(suspended: Job, job: Job, default_time: float | None) -> Job | None:
    """Return the part of `job` since its resumption after `suspended`, or None if there was none.

    `default_time` stands in for a time of resumption that Slurm does not give.
    """
    time = get_slurm_attributes(job).get("suspend_time", default_time)
    suspended_at = suspended.released or suspended.start
    if time is None or (job.released is not None and not suspended_at < time < job.released):
        return None
    return _start_at(job, max(time, suspended_at))


def _start_at(job: Job, start: float) -> Job:
    attributes = {**get_slurm_attributes(job), "start": job.start}
    return replace(job, start=start, attributes={_ATTRIBUTE: attributes})


class RunIndex:
    """Finds the jobs that a sync created by the run that they stand for."""

    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self._jobs_by_name: dict[tuple[str, str], list[Job]] = {}
        for job in jobs:
            self.add(job)

    def add(self, job: Job) -> None:
        if attributes := get_slurm_attributes(job):
            for name in {attributes["id"], job.alias or attributes["id"]}:
                self._jobs_by_name.setdefault((job.kind, name), []).append(job)

    def find(self, job: Job) -> Job | None:
        """Return the last added job for the run of `job`, which has Slurm's id and start."""
        for name in (job.id, job.alias):
            for stored in reversed(self._jobs_by_name.get((job.kind, name or ""), ())):
                if _is_same_run(stored, job):
                    return stored
        return None


def _is_same_run(stored: Job, job: Job) -> bool:
    attributes = get_slurm_attributes(stored)
    if attributes.get("start", stored.start) == job.start:
        return True
    if job.kind == "maintenance":  # a reservation can be moved
        return stored.state != "released"
    # Slurm resets a job's start when its nodes have booted.
    end = math.inf if stored.released is None else stored.released
    return attributes.get("state") == "CONFIGURING" and stored.start < job.start <= end
