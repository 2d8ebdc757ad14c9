"""Size limits of a cluster. Readers check them before they expand counts and hostlists."""

from graphmatch.readers.draft import Origin, make_error_at

MAX_RESOURCES = 5_000_000
MAX_EDGES = 5_000_000
MAX_DEPTH = 32
MAX_PATH_LENGTH = 1024  # in characters, so that any path fits in a Neo4j index key


def check_resource_count(count: int, origin: Origin) -> None:
    if count > MAX_RESOURCES:
        raise make_error_at(
            origin, f"this makes too many resources: the limit is {MAX_RESOURCES:,}."
        )


def check_edge_count(count: int, origin: Origin) -> None:
    if count > MAX_EDGES:
        raise make_error_at(origin, f"this makes too many links: the limit is {MAX_EDGES:,}.")


def check_depth(depth: int, origin: Origin) -> None:
    if depth > MAX_DEPTH:
        raise make_error_at(
            origin, f"resources are nested more than {MAX_DEPTH} deep, or in a cycle."
        )


def check_path_length(length: int, origin: Origin) -> None:
    if length > MAX_PATH_LENGTH:
        raise make_error_at(
            origin, f"this makes too long a path: the limit is {MAX_PATH_LENGTH:,} characters."
        )
