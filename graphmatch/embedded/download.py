"""Download jars from a Maven repository. A jar gets its final name once its checksum matches."""

import hashlib
import os
import re
import ssl
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import partial
from netrc import NetrcParseError
from pathlib import Path
from threading import Event

import httpx
from jgo.constants import MAVEN_CENTRAL_URL
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from graphmatch.embedded.pins import JarPin
from graphmatch.model.errors import Unavailable

RETRY_WAIT = wait_exponential(multiplier=0.2, exp_base=5)
_ATTEMPT_COUNT = 3
_CONNECTION_COUNT = 8
_TIMEOUT = httpx.Timeout(30, connect=10)


class _ChecksumMismatch(Exception):
    """The downloaded bytes do not have the pinned SHA-256."""


_DOWNLOAD_ERRORS = (httpx.HTTPError, httpx.InvalidURL, UnicodeError, _ChecksumMismatch)


def download_jars(pins: Sequence[JarPin], directory: Path, product: str = "Neo4j") -> None:
    """Download `pins` into `directory` in parallel. Raise `Unavailable` at the first failure."""
    repository = (os.environ.get("GRAPHMATCH_MAVEN_MIRROR") or MAVEN_CENTRAL_URL).rstrip("/")
    columns = (f"Downloading {product}", BarColumn(), DownloadColumn(), TransferSpeedColumn())
    with (
        _create_client(repository) as client,
        Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress,
        ThreadPoolExecutor(_CONNECTION_COUNT) as pool,
    ):
        task = progress.add_task("", total=sum(pin.size for pin in pins))
        downloader = _JarDownloader(client, repository, directory, partial(progress.advance, task))
        largest_first = sorted(pins, key=lambda pin: -pin.size)
        try:
            futures = [pool.submit(downloader.download_jar, pin) for pin in largest_first]
            for future in as_completed(futures):
                future.result()
        finally:
            downloader.cancelled.set()


def _create_client(repository: str) -> httpx.Client:
    """Create a client that also honors ~/.netrc and the CA bundle variables that pip reads."""
    auth = None
    if "@" not in repository:  # credentials in the URL take precedence
        with suppress(OSError, NetrcParseError):
            auth = httpx.NetRCAuth(os.environ.get("NETRC"))
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    try:
        verify: ssl.SSLContext | bool = True
        if bundle and Path(bundle).is_dir():
            verify = ssl.create_default_context(capath=bundle)
        elif bundle:
            verify = ssl.create_default_context(cafile=bundle)
        return httpx.Client(auth=auth, verify=verify, timeout=_TIMEOUT, follow_redirects=True)
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
        raise Unavailable(
            f"Cannot download from a Maven repository: {error}. "
            "Check HTTPS_PROXY, ALL_PROXY, REQUESTS_CA_BUNDLE and SSL_CERT_FILE."
        ) from error


class _JarDownloader:
    def __init__(
        self, client: httpx.Client, repository: str, directory: Path, advance: Callable[[int], None]
    ) -> None:
        self.client = client
        self.repository = repository
        self.directory = directory
        self.advance_progress = advance
        self.cancelled = Event()

    def download_jar(self, pin: JarPin) -> None:
        """Download `pin` with retries, unless `cancelled` is set."""
        jar = self.directory / pin.path
        jar.parent.mkdir(parents=True, exist_ok=True)
        retrying = Retrying(
            retry=retry_if_exception_type(_DOWNLOAD_ERRORS),
            stop=stop_after_attempt(_ATTEMPT_COUNT),
            wait=RETRY_WAIT,
            sleep=self._wait_unless_cancelled,
            reraise=True,
        )
        try:
            retrying(self._try_download, pin, jar)
        except _DOWNLOAD_ERRORS as error:
            source = re.sub(r"//[^/]*@", "//", self.repository)  # without a mirror's credentials
            raise Unavailable(
                f"Cannot download {jar.name} from {source}: {_describe_error(error)}. "
                "Try again (finished files are kept), set GRAPHMATCH_MAVEN_MIRROR to a Maven "
                "repository that you can reach, or set NEO4J_URI to use a server of your own."
            ) from error

    def _wait_unless_cancelled(self, seconds: float) -> None:
        self.cancelled.wait(seconds)

    def _try_download(self, pin: JarPin, jar: Path) -> None:
        if self.cancelled.is_set():
            return
        partial_file, digest, byte_count = jar.with_suffix(".part"), hashlib.sha256(), 0
        url = f"{self.repository}/{pin.path}"
        try:
            with self.client.stream("GET", url) as response, partial_file.open("wb") as file:
                response.raise_for_status()
                for chunk in response.iter_bytes(1 << 16):
                    if self.cancelled.is_set() or byte_count > pin.size:
                        break
                    digest.update(chunk)
                    byte_count += file.write(chunk)
                    self.advance_progress(len(chunk))
            if digest.hexdigest() != pin.sha256:
                raise _ChecksumMismatch
            partial_file.replace(jar)
        except _DOWNLOAD_ERRORS:
            self.advance_progress(-byte_count)
            raise
        finally:
            partial_file.unlink(missing_ok=True)


def _describe_error(error: Exception) -> str:
    match error:
        case _ChecksumMismatch():
            return "its SHA-256 checksum is not the pinned one"
        case httpx.HTTPStatusError(response=response):
            return f"the response was {response.status_code} {response.reason_phrase}"
        case httpx.ConnectError() if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return "the TLS certificate is not trusted (REQUESTS_CA_BUNDLE names others to trust)"
        case httpx.ConnectError() | httpx.ProxyError() | httpx.TimeoutException():
            return "there is no connection"
        case httpx.UnsupportedProtocol() | httpx.InvalidURL() | UnicodeError():
            return "that is not an http:// or https:// address"
        case _:
            return "the transfer was interrupted"
