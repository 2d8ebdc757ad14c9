"""D3, from a WebJar that is pinned, downloaded and cached like the server's jars."""

import zipfile
from functools import cache

from graphmatch.embedded.cache import get_cache_directory
from graphmatch.embedded.jars import delete_corrupt_jars, ensure_jars
from graphmatch.embedded.pins import JarPin

_D3_VERSION = "7.9.2"
_D3_PIN = JarPin(
    "8146e1c1eef5f55b4e0ee4e2abe401b57f6be783cedf991cfce39ec9a5337445",
    239_329,
    f"org.webjars.npm:d3:{_D3_VERSION}",
)


@cache
def read_d3_script() -> bytes:
    """Return the minified script. Raise `Unavailable` if it cannot be downloaded."""
    delete_corrupt_jars([_D3_PIN], get_cache_directory())
    (jar,) = ensure_jars([_D3_PIN], get_cache_directory(), "D3")
    with zipfile.ZipFile(jar) as archive:
        return archive.read(f"META-INF/resources/webjars/d3/{_D3_VERSION}/dist/d3.min.js")
