"""Fetching jars, from a small repository on loopback."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from tenacity import wait_none

from graphmatch.embedded import download
from graphmatch.embedded.jars import delete_corrupt_jars, ensure_jars
from graphmatch.embedded.pins import JarPin, read_pins
from graphmatch.model.errors import Unavailable

CONTENT = b"classes" * 20_000
PIN = JarPin(hashlib.sha256(CONTENT).hexdigest(), len(CONTENT), "org.example:thing:1.0")


class MirrorHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        status, body = self.server.responses.pop(0) if self.server.responses else (200, CONTENT)
        self.send_response(status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.send_header("Location", "/moved.jar")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        server.requested_paths, server.responses = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://me:secret@127.0.0.1:{server.server_port}/maven/"
        monkeypatch.setenv("GRAPHMATCH_MAVEN_MIRROR", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "RETRY_WAIT", wait_none())
        yield server
        server.shutdown()


def test_simultaneous_first_uses_download_once(mirror, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        contents = pool.map(lambda _: ensure_jars([PIN], tmp_path)[0].read_bytes(), range(4))
    assert set(contents) == {CONTENT}
    assert mirror.requested_paths == ["/maven/org/example/thing/1.0/thing-1.0.jar"]


def test_an_interrupted_transfer_is_retried(mirror, tmp_path):
    mirror.responses = [(200, CONTENT[:100_000])]
    assert ensure_jars([PIN], tmp_path)[0].read_bytes() == CONTENT
    assert len(mirror.requested_paths) == 2


@pytest.mark.parametrize("suffix", [".part", ".jar"])
def test_a_partial_file_from_an_interrupted_download_is_replaced(mirror, tmp_path, suffix):
    jar = tmp_path / "jars" / PIN.path
    jar.parent.mkdir(parents=True)
    jar.with_suffix(suffix).write_bytes(CONTENT[:10])
    assert ensure_jars([PIN], tmp_path)[0].read_bytes() == CONTENT
    assert list(jar.parent.iterdir()) == [jar]


@pytest.mark.parametrize(
    ("response", "cause"),
    [((200, CONTENT.upper()), "checksum"), ((404, b""), "404"), ((200, b"cla"), "interrupted")],
    ids=["checksum", "missing", "cut"],
)
def test_a_bad_response_is_reported_and_not_kept(mirror, tmp_path, response, cause):
    mirror.responses = [response] * 3
    with pytest.raises(Unavailable, match=f"{cause}.*GRAPHMATCH_MAVEN_MIRROR") as raised:
        ensure_jars([PIN], tmp_path)
    assert "secret" not in str(raised.value)
    assert not list(tmp_path.rglob("thing-*"))


def test_only_the_first_use_needs_a_network(mirror, tmp_path):
    jars = ensure_jars([PIN], tmp_path / "full")
    mirror.shutdown()
    mirror.server_close()
    assert ensure_jars([PIN], tmp_path / "full") == jars
    with pytest.raises(Unavailable, match=r"no connection.*NEO4J_URI"):
        ensure_jars([PIN], tmp_path / "empty")


def test_a_corrupt_cached_jar_is_deleted(mirror, tmp_path):
    [jar] = ensure_jars([PIN], tmp_path)
    assert not delete_corrupt_jars([PIN], tmp_path)
    jar.write_bytes(CONTENT.upper())
    assert delete_corrupt_jars([PIN], tmp_path)
    assert not jar.exists()


@pytest.mark.parametrize("name", ["file/cache", "a:b"])
def test_an_unusable_cache_is_explained(mirror, tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="Set GRAPHMATCH_CACHE"):
        ensure_jars([PIN], tmp_path / name)


def test_every_pin_has_a_checksum_and_a_unique_path():
    pins = read_pins()
    assert {len(bytes.fromhex(pin.sha256)) for pin in pins} == {32}
    assert len({pin.path for pin in pins}) == len(pins)


def test_a_redirect_is_followed(mirror, tmp_path):
    mirror.responses = [(302, CONTENT)]
    assert ensure_jars([PIN], tmp_path)[0].read_bytes() == CONTENT
    assert mirror.requested_paths[1:] == ["/moved.jar"]


def test_a_mirror_without_a_scheme_is_reported(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHMATCH_MAVEN_MIRROR", f"127.0.0.1:{mirror.server_port}/maven")
    with pytest.raises(Unavailable, match="not an http:// or https:// address"):
        ensure_jars([PIN], tmp_path)
