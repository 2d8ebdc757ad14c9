"""A job that waits in Slurm's queue. It holds nothing, so it is not a `Job`."""

from typing import Any, NamedTuple


class PendingJob(NamedTuple):
    id: str
    reason: str  # Slurm's, such as `Resources` or `Priority`
    request: str | None = None  # as options of sbatch
    alias: str | None = None  # the id as squeue prints it, if that differs: `5_[2-9]`, `12+1`
    owner: str | None = None
    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    name: str | None = None
    dependency: str | None = None
    submitted: float | None = None
    expected_start: float | None = None  # Slurm's estimate

    def to_dict(self) -> dict[str, Any]:
        """Return the job's document, which omits the fields without a value."""
        return {name: value for name, value in self._asdict().items() if value is not None}
