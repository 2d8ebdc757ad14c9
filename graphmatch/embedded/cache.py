"""The cache directory that all homes share. It contains the jars and the JVM's AOT cache."""

import os
from pathlib import Path

import platformdirs


def get_cache_directory() -> Path:
    if configured := os.environ.get("GRAPHMATCH_CACHE"):
        return Path(configured).expanduser().resolve()
    return platformdirs.user_cache_path("graphmatch", appauthor=False).resolve()
