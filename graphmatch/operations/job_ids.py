"""Generates the job ids `j1`, `j2`, ... from the ledger's counter."""

import re
from collections.abc import Callable

from graphmatch.store.ledger import Ledger

# The counter skips past a caller's id of this form. Longer ids are checked in the database.
_COUNTED_ID = re.compile("j[0-9]{1,9}")


def generate_job_id(ledger: Ledger, exists: Callable[[str], bool]) -> str:
    """Return the next unused id. It is consumed only by `register_job_id`."""
    while not _COUNTED_ID.fullmatch(job_id := f"j{ledger.job_counter + 1}") and exists(job_id):
        ledger.job_counter += 1
    return job_id


def register_job_id(ledger: Ledger, job_id: str) -> None:
    """Advance `ledger.job_counter` so that `job_id` is never generated."""
    if job_id == f"j{ledger.job_counter + 1}" or _COUNTED_ID.fullmatch(job_id):
        ledger.job_counter = max(ledger.job_counter, int(job_id[1:]))
