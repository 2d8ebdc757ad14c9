"""Resolves the resource arguments of an operation: paths, names, hostlists and link patterns."""

from collections.abc import Iterable

from graphmatch.formats.documents import normalize_newlines
from graphmatch.model.anchors import ResourceRef
from graphmatch.model.errors import InputError
from graphmatch.operations.arguments import to_string_list
from graphmatch.operations.name_resolution import look_up_hostlists
from graphmatch.operations.unit_of_work import UnitOfWork
lazy from graphmatch.operations.query.find import find_pattern_paths

_MAX_LISTED_PATHS = 20


def resolve_selectors(uow: UnitOfWork, selectors: str | Iterable[str]) -> dict[str, ResourceRef]:
    """Return, by path, all matches of each pattern and the one resource of each name or path."""
    texts = to_string_list(selectors)
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise InputError("name resources by path, by name, with a hostlist or with a pattern.")
    paths = []
    hostlists = [text for text in texts if not _is_pattern(text)]
    for name, matches in look_up_hostlists(uow, hostlists).items():
        if not matches:
            raise InputError(f'the cluster has no resource "{name}".')
        if len(matches) > 1:
            listed = ", ".join(match.path for match in matches[:_MAX_LISTED_PATHS])
            ellipsis = ", ..." if len(matches) > _MAX_LISTED_PATHS else ""
            raise InputError(f'"{name}" names several resources: {listed}{ellipsis}.')
        paths.append(matches[0].path)
    for pattern in filter(_is_pattern, texts):
        paths += find_pattern_paths(uow, pattern)
    return uow.working_set.locate(paths)


def _is_pattern(text: str) -> bool:
    return normalize_newlines(text).lstrip().startswith(("(", "{"))
