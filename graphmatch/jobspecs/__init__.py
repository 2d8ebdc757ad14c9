"""Parse job requests in every dialect, and parse and print link patterns and filters."""

from graphmatch.jobspecs.cache import RequestCache
from graphmatch.jobspecs.filters import parse_filter
from graphmatch.jobspecs.path_patterns import parse_path_pattern
from graphmatch.jobspecs.pattern_drafts import parse_pattern
from graphmatch.jobspecs.printer import print_filter, print_pattern
from graphmatch.jobspecs.reader import read_request

__all__ = [
    "RequestCache",
    "parse_filter",
    "parse_path_pattern",
    "parse_pattern",
    "print_filter",
    "print_pattern",
    "read_request",
]
