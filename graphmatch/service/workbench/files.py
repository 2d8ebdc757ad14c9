"""Routes for the static files. They contain no cluster data, so they require no token."""

from functools import cache
from pathlib import Path

from fastapi.responses import Response

from graphmatch.service.auth import ServiceDependency, create_router
from graphmatch.service.problems import ServiceError
lazy from graphmatch.service.workbench.libraries import read_d3_script

router = create_router()

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # Trusted Types, with no policy, make the browser refuse to read any string as markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@router.get("/", include_in_schema=False)
async def get_index_page() -> Response:
    return await get_static_file("index.html")


@router.get("/static/d3.js", include_in_schema=False)
async def get_d3_script(service: ServiceDependency) -> Response:
    script = await service.run_blocking(read_d3_script)
    return Response(script, headers=_HEADERS, media_type=_MEDIA_TYPES[".js"])


@router.get("/static/{name}", include_in_schema=False)
async def get_static_file(name: str) -> Response:
    content = _read_static_files().get(name)
    if content is None:
        raise ServiceError("not-found", "The workbench has no such file.")
    return Response(content, headers=_HEADERS, media_type=_MEDIA_TYPES[Path(name).suffix])


@cache
def _read_static_files() -> dict[str, bytes]:
    files = _STATIC_DIRECTORY.iterdir()
    return {file.name: file.read_bytes() for file in files if file.suffix in _MEDIA_TYPES}
