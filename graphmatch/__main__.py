"""`python -m graphmatch` is the `graphmatch` command."""

import sys

from graphmatch.cli import main

if __name__ == "__main__":
    sys.exit(main())
