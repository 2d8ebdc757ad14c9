"""Adds a header size limit to uvicorn's httptools protocol, which buffers any length."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from graphmatch.service.limits import MAX_HEADER_BYTES


class HeaderLimitProtocol(HttpToolsProtocol):
    _buffered_bytes = 0  # bytes received since the last complete header section or body chunk

    def data_received(self, data: bytes | memoryview) -> None:
        self._buffered_bytes += len(data)
        super().data_received(data)
        if self._buffered_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(
                f"The headers are too large: the limit is {MAX_HEADER_BYTES:,} bytes."
            )

    def on_headers_complete(self) -> None:
        self._buffered_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._buffered_bytes = 0
        super().on_body(body)
