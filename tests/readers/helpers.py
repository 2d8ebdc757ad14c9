"""Helpers for reading and inspecting clusters in tests."""

from pathlib import Path

import pytest

from graphmatch.model.errors import InputError
from graphmatch.readers import read_cluster

SAMPLES = Path(__file__).parent / "samples"
FIXTURES = Path(__file__).parents[2] / "fixtures" / "clusters"


def read_cluster_text(text, **options):
    return read_cluster("input", text=text, **options)


def index_by_path(inventory):
    return {resource.path: resource for resource in inventory.resources}


def get_input_error(text, **options):
    with pytest.raises(InputError) as error_info:
        read_cluster_text(text, **options)
    return error_info.value


def read_sample(name, old="", new=""):
    """Return the text of the sample file `name`, with `old` replaced by `new`."""
    text = (SAMPLES / name).read_text()
    assert old in text
    return text.replace(old, new)
