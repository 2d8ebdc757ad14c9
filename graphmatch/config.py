"""The directories of the package's data files and of the user's state."""

import os
from pathlib import Path

lazy import platformdirs

_PACKAGE_DIRECTORY = Path(__file__).parent

# Contains the grammar, the Cypher statements and the fixtures. A wheel has them inside the
# package; a checkout has them beside it.
DATA_DIRECTORY = (
    _PACKAGE_DIRECTORY / "data"
    if (_PACKAGE_DIRECTORY / "data").is_dir()
    else _PACKAGE_DIRECTORY.parent
)


def get_default_home() -> Path:
    """Return `GRAPHMATCH_HOME`, or the platform's user data directory if it is unset."""
    if home := os.environ.get("GRAPHMATCH_HOME"):
        return Path(home)
    return platformdirs.user_data_path("graphmatch", appauthor=False)
