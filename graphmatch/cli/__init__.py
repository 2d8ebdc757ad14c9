"""The command line interface to `Cluster`. Each command imports only the modules that it uses."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

lazy from graphmatch.cli.runner import run_command

_EXIT_OUTPUT_ERROR = 2
_EXIT_INTERRUPTED, _EXIT_BROKEN_PIPE = 130, 141  # 128 + SIGINT and 128 + SIGPIPE
_GC_THRESHOLD = 400_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (default: `sys.argv`), and return its exit status."""
    if arguments is None:
        # Imports create objects that live as long as the process. Garbage collection passes over
        # them, during import and again at exit, would take a quarter of a command's run time.
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)
    try:
        exit_status = run_command(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _EXIT_INTERRUPTED
    except OSError as error:  # writing to standard output failed
        # Python flushes standard output again at exit, which would raise the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _EXIT_BROKEN_PIPE
        print(f"Error: {error.strerror or error}.", file=sys.stderr)
        return _EXIT_OUTPUT_ERROR
    return exit_status
