"""Building the JVM's cache takes a minute, so pytest runs this file only when it is named."""

import time

import psutil
import pytest

from graphmatch.embedded import Server
from graphmatch.embedded.cache import get_cache_directory
from graphmatch.embedded.jars import ensure_jars
from graphmatch.embedded.jvm_cache import JvmCache
from graphmatch.embedded.pins import read_pins
from tests.embedded.probe import is_ready


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty JVM cache beside the usual jars."""
    ensure_jars(read_pins(), get_cache_directory())
    (tmp_path / "jars").symlink_to(get_cache_directory() / "jars")
    monkeypatch.setenv("GRAPHMATCH_CACHE", str(tmp_path))
    monkeypatch.delenv("GRAPHMATCH_JVM_CACHE", raising=False)
    return JvmCache(ensure_jars(read_pins(), get_cache_directory()))


@pytest.fixture
def local_server(tmp_path):
    server = Server(tmp_path / "home")
    yield server
    server.stop()


def wait_until(condition, timeout_seconds):
    deadline = time.monotonic() + timeout_seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def test_a_stop_cancels_aot_training(cache, local_server):
    local_server.start(is_ready)
    training_server = Server(cache.file.with_suffix(".scratch"))
    assert wait_until(training_server.get_pid, 120)
    local_server.stop()
    assert wait_until(lambda: not psutil.Process().children(), 30)
    assert training_server.get_pid() is None
    assert not training_server.home.exists()
    assert cache.should_build()


def test_the_cache_is_built_then_used_and_deleted_when_corrupt(cache, local_server):
    local_server.start(is_ready)
    assert wait_until(lambda: not cache.should_build(), 600)
    local_server.stop()
    local_server.start(is_ready)
    assert str(cache.file) in {
        region.path for region in psutil.Process(local_server.get_pid()).memory_maps()
    }
    local_server.stop()
    with cache.file.open("r+b") as file:
        file.seek(1 << 20)
        file.write(b"damage" * 1000)
    assert is_ready(local_server.start(is_ready))
    assert cache.should_build()
