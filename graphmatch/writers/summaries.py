"""Text summaries of a job or a set of resources, with a bounded line count."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from graphmatch.formats.hostlists import compress_hostlist
from graphmatch.model.errors import format_name_list
from graphmatch.model.jobs import Hold, Job
from graphmatch.model.refusals import format_timestamp
from graphmatch.model.sorting import get_natural_sort_key
from graphmatch.writers.text import (
    escape_unprintable,
    format_count,
    format_number,
    truncate_lines,
    truncate_text,
)

type _PathTrie = dict[str, _PathTrie]  # the key "" marks the end of a path
_MAX_LINES = 12
_MAX_LINE_LENGTH = 300
_NO_END = ", no end"
_PLAIN_NAME = re.compile(r"[^\s,\[\]]+")


def summarize_job(job: Job, state: str | None = None) -> list[str]:
    """Return a headline and the holds of `job` as lines. `state` overrides `job.state`."""
    task_count = sum(len(slot.tasks) for slot in job.slots)
    headline = f"{job.id} {state or job.state}: {format_hold_totals(job.holds) or 'nothing'}"
    unplaced = (("core", job.unplaced_cores), ("gpu", job.unplaced_gpus))
    headline += "".join(f", {format_count(n, noun)} not named" for noun, n in unplaced if n)
    headline += f", for {format_count(task_count, 'task')}" * bool(task_count)
    details = [format_time_span(job.start, job.end, _NO_END)]
    details += [f"released at {format_timestamp(job.released)}"] if job.released is not None else []
    details += [f"lease until {format_timestamp(job.expires)}"] if job.expires is not None else []
    details += [f"owner {job.owner}"] * bool(job.owner) + [f"within {job.parent}"] * bool(
        job.parent
    )
    facts = ("alias", "name", "account", "partition", "qos")
    details += [f"{name} {value}" for name in facts if (value := getattr(job, name))]
    details += ["a maintenance window"] * (job.kind == "maintenance")
    spares = [f"spare: {line}" for line in compress_paths(job.spares)]
    lines = ["; ".join(details), *format_hold_lines(job.holds), *spares]
    return [escape_unprintable(line) for line in (headline, *(f"  {line}" for line in lines))]


def format_time_span(start: float, end: float | None, no_end_suffix: str = "") -> str:
    """Return `from START to END`, or `from START` and `no_end_suffix` if `end` is None."""
    return f"from {format_timestamp(start)}" + (
        no_end_suffix if end is None else f" to {format_timestamp(end)}"
    )


def format_hold_totals(holds: Sequence[Hold]) -> str:
    """Return counts by type, such as `8 cores, 1 gpu, shared memory`.

    Shared amounts are omitted, because `holds` do not carry the units of their pools.
    """
    owned = Counter(hold.type for hold in holds if hold.exclusive)
    shared = dict.fromkeys(f"shared {hold.type}" for hold in holds if not hold.exclusive)
    return format_name_list(
        [*(format_count(count, resource_type) for resource_type, count in owned.items()), *shared],
        8,
    )


def format_hold_lines(holds: Iterable[Hold], units: Mapping[str, str] | None = None) -> list[str]:
    """Return `holds` as compressed paths. `units` has, by path, the unit of each pool."""
    paths_by_note: dict[str, list[str]] = {}
    for hold in holds:
        notes = [] if hold.exclusive else [_format_share(hold, units)]
        notes += [format_time_span(*hold.during, _NO_END)] if hold.during else []
        paths_by_note.setdefault(", ".join(notes), []).append(hold.path)
    lines = [
        f"{line}  ({note})" if note else line
        for note, paths in paths_by_note.items()
        for line in compress_paths(
            paths, _MAX_LINES if len(paths_by_note) == 1 else _MAX_LINES // 2
        )
    ]
    return truncate_lines(lines, 2 * _MAX_LINES)


def _format_share(hold: Hold, units: Mapping[str, str] | None) -> str:
    amount = format_number(hold.amount)
    if units is None:
        return f"share: {amount}"
    return f"{amount} {units[hold.path]}".strip() if hold.path in units else "shared"


def compress_paths(paths: Iterable[str], max_lines: int = _MAX_LINES) -> list[str]:
    """Return `paths` compressed like hostlists: `/c/node[0-3]/socket0/core[0-7]`."""
    trie: _PathTrie = {}
    for path in paths:
        subtrie = trie
        for name in path.split("/")[1:]:
            subtrie = subtrie.setdefault(name, {})
        subtrie[""] = {}
    return truncate_lines(
        [
            escape_unprintable(truncate_text(line, _MAX_LINE_LENGTH))
            for line in _compress_trie(trie)
        ],
        max_lines,
    )


def _compress_trie(trie: _PathTrie) -> list[str]:
    """Return the paths of `trie`, merging siblings that have a common suffix."""
    names_by_suffix: dict[str, list[str]] = {}
    for name in sorted(trie.keys() - {""}, key=get_natural_sort_key):
        for suffix in _compress_trie(trie[name]):
            names_by_suffix.setdefault(suffix, []).append(name)
    lines = [
        f"/{names}{suffix}"
        for suffix, siblings in names_by_suffix.items()
        for names in _compress_names(siblings)
    ]
    return [""] * ("" in trie) + lines


def _compress_names(names: list[str]) -> list[str]:
    """Return one hostlist per prefix, then the `names` that hostlist syntax cannot express."""
    plain = compress_hostlist(name for name in names if _PLAIN_NAME.fullmatch(name))
    special_names = [name for name in names if not _PLAIN_NAME.fullmatch(name)]
    return re.findall(r"(?:[^,\[]|\[[^\]]*\])+", plain) + special_names
