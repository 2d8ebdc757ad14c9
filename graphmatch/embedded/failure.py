"""Extract the cause of a failed start from the log, and suggest a remedy."""

import re
from pathlib import Path

from graphmatch.embedded.home import Home
from graphmatch.model.errors import Unavailable

_ROUTINE_LINE = re.compile(r"\s|\S+ \S+ INFO |\[[\d.]+s\]\[|#?$")  # stack frames, INFO, JVM logs
_LINE_PREFIX = re.compile(r"^(\S+ \S+ (ERROR|WARN) +|Caused by: |# +)")
_MAX_CAUSE_LENGTH = 400

_REMEDIES = {
    r"No space left|quota exceeded": "Free some space, or set GRAPHMATCH_HOME to another disk.",
    r"locked by another process|Unable to obtain lock": (
        "Another Neo4j uses this home, perhaps on another machine. "
        "Stop it there, or set GRAPHMATCH_HOME to another directory."
    ),
    r"Could not (reserve|allocate)|insufficient memory|OutOfMemory": (
        "Check the memory sizes in {settings}, and your limits (`ulimit -v`)."
    ),
    r"[Ss]etting|[Oo]ption|heap|Virtual Machine|initialization of VM": (
        "Correct or remove the line in {settings}."
    ),
}
_DEFAULT_REMEDY = "To start with an empty database, set GRAPHMATCH_HOME to a new directory."


class StartFailed(Unavailable):
    """The server process exited before it was ready."""

    def __init__(self, home: Home, cause: str) -> None:
        remedies = (text for pattern, text in _REMEDIES.items() if re.search(pattern, cause))
        remedy = next(remedies, _DEFAULT_REMEDY).format(settings=home.user_settings)
        super().__init__(f"Neo4j did not start: {cause}\n{remedy} The log is {home.log}.")
        self.is_port_conflict = "Address already in use" in cause


def read_failure_cause(log: Path) -> str:
    """Return the innermost exception in `log`, or else its first lines above INFO level."""
    lines = log.read_text(errors="replace").splitlines()
    error_lines = [line for line in lines if not _ROUTINE_LINE.match(line)]
    causes = [line for line in error_lines if line.startswith("Caused by: ")]
    quoted = " ".join(_LINE_PREFIX.sub("", line) for line in causes[-1:] or error_lines[:3])
    return (
        quoted[:_MAX_CAUSE_LENGTH]
        or "it exited without logging an error; the system may be out of memory."
    )
