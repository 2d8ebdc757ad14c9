"""A reader of the Standard Workload Format of the Parallel Workloads Archive."""

import re
from collections.abc import Iterable

from graphmatch.formats.documents import describe_value
from graphmatch.formats.times import MAX_SECONDS
from graphmatch.model.errors import InputError, Position
from graphmatch.simulation.trace import ProcessorDemand, Trace

_FIELD_COUNT = 18
_HEADER_PATTERN = re.compile(r";\s*max(nodes|procs)\s*:\s*(.*)", re.IGNORECASE)
# A partitioned machine lists the sizes of its partitions after the total.
_HEADER_VALUE_PATTERN = re.compile(r"(-1|[0-9]{1,12})(\s+[^\s0-9].*|\s*[(;].*)?|")
_PARTIAL_STATUSES = (2, 3, 4)  # of a line that repeats one stretch of a preempted job


def read_swf(lines: Iterable[str], source: str) -> Trace:
    """Return the trace in `lines`, or raise InputError for the first malformed one."""
    trace = Trace(source)
    for line_number, line in enumerate(lines, start=1):
        words = line.partition(";")[0].split()
        if not words:
            _read_header_line(trace, line.strip(), line_number)
            continue
        try:
            values = list(map(float, words))
        except ValueError:
            values = []
        # A sum is NaN if any value is, and then the comparison is false.
        if len(values) < _FIELD_COUNT or not sum(map(abs, values[:5] + values[7:9])) < MAX_SECONDS:
            raise _make_record_error(line, Position(source, line_number, text=line.rstrip()))
        _, submit_time, wait, run_time, allocated, _, _, requested, time_limit = values[:9]
        size = requested if requested > 0 else allocated
        if values[10] in _PARTIAL_STATUSES and trace.has_job(words[0]):
            trace.skipped["part of a job"] += 1
        elif submit_time < 0:
            trace.skipped["no submit time"] += 1
        elif size < 1 and run_time > 0:
            trace.skipped["no size"] += 1
        else:
            user = None if values[11] < 0 else words[11]
            demand = ProcessorDemand(int(size))
            trace.add_job(words[0], user, demand, submit_time, wait, run_time, time_limit)
    return trace.finish()


def _read_header_line(trace: Trace, line: str, line_number: int) -> None:
    if not (header := _HEADER_PATTERN.fullmatch(line)):
        return
    if not (value := _HEADER_VALUE_PATTERN.fullmatch(header[2])):
        position = Position(trace.source, line_number, header.start(2) + 1, line)
        raise InputError(f"{describe_value(header[2])} is not a whole number.", position)
    count = max(int(value[1] or 0), 0) or None
    if header[1].lower() == "nodes":
        trace.node_count = count
    else:
        trace.core_count = count


def _make_record_error(line: str, position: Position) -> InputError:
    words = list(re.finditer(r"\S+", line.partition(";")[0]))
    if len(words) < _FIELD_COUNT:
        return InputError(
            f"a job in the Standard Workload Format has {_FIELD_COUNT} numbers separated by "
            f'spaces, but this line has {len(words)}. A comment begins with ";".',
            position,
        )
    word = max(words, key=lambda word: _get_magnitude(word[0]))
    return InputError(
        f"{describe_value(word[0])} is not a number below {MAX_SECONDS:,}. -1 means unknown.",
        Position(position.source, position.line, word.start() + 1, position.text),
    )


def _get_magnitude(word: str) -> float:
    """Return the absolute value of `word`, at most `MAX_SECONDS`; more if it is not a number."""
    try:
        return min(MAX_SECONDS, abs(float(word)))
    except ValueError:
        return MAX_SECONDS + 1
