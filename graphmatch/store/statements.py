"""The fixed Cypher statements, each in a file of its own."""

from functools import cache

from graphmatch.config import DATA_DIRECTORY


@cache
def read_statement(*names: str) -> str:
    """Return the concatenated text of the files `cypher/NAME.cypher` for `names`."""
    texts = (
        (DATA_DIRECTORY / "cypher" / f"{name}.cypher").read_text(encoding="utf-8") for name in names
    )
    return "".join(texts)
