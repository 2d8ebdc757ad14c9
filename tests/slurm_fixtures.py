"""Slurm fixtures, which the conftest.py of each Slurm test directory imports."""

import shutil

import pytest

from graphmatch.config import DATA_DIRECTORY
from graphmatch.readers import read_cluster


@pytest.fixture(scope="session")
def slurm_texts():
    """The text of each file of the example Slurm site, by file name."""
    return {path.name: path.read_text() for path in (DATA_DIRECTORY / "fixtures/slurm").iterdir()}


@pytest.fixture(scope="session")
def slurm_inventory():
    return read_cluster(DATA_DIRECTORY / "fixtures/slurm/slurm.conf")


@pytest.fixture
def load_slurm_conf(tmp_path):
    """A function that reads the slurm.conf text `conf`. `gres_conf=text` adds a gres.conf."""

    def load_site(conf, **other_files):
        shutil.rmtree(tmp_path)
        tmp_path.mkdir()
        for name, text in {"slurm_conf": conf, **other_files}.items():
            (tmp_path / name.replace("_", ".")).write_bytes(text.encode())
        return read_cluster(tmp_path / "slurm.conf")

    return load_site
