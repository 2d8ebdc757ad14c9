"""The process that the broker module starts. It reads messages and writes replies as JSON lines.

Its first line is a `status` reply, which is `starting` or the error in its arguments. It ends
when its input does.
"""

import gc
import logging
import os
import select
import signal
import sys
from collections.abc import Sequence
from functools import partial

import msgspec

from graphmatch.api import connect
from graphmatch.flux.messages import Hello, Message, Reply
from graphmatch.flux.scheduler import FluxScheduler
from graphmatch.flux.settings import Settings
from graphmatch.model.errors import InputError
from graphmatch.model.protocols import ClusterOperations
lazy from graphmatch.client import Client

_READ_SIZE = 1 << 20
_GC_THRESHOLD = 100_000  # a pass allocates many objects, and leaves few cycles
_CLIENT_RETRY_SECONDS = 1  # the scheduler has its own retries


class _Channel(logging.Handler):
    """Standard input and output. As a log handler, it sends records to the broker's log."""

    def __init__(self) -> None:
        super().__init__()
        self._decoder, self._encoder = msgspec.json.Decoder(Message), msgspec.json.Encoder()
        self._input = bytearray()
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # a plugin's `print` must not reach the module
        self.is_open = True

    def send(self, reply: Reply) -> None:
        self._output.write(self._encoder.encode(reply) + b"\n")

    def close_streams(self) -> None:
        """Close both directions, which tells the module that it need not wait for the exit."""
        os.close(0)
        self._output.close()

    def emit(self, record: logging.LogRecord) -> None:
        self.send({"type": "log", "level": record.levelname.lower(), "text": self.format(record)})

    def exchange(self, timeout: float | None) -> list[Message]:
        """Flush the replies, wait up to `timeout` seconds, and return the messages received."""
        self._output.flush()
        while self.is_open and select.select([0], [], [], timeout)[0]:
            chunk, timeout = os.read(0, _READ_SIZE), 0
            self.is_open = bool(chunk)
            self._input += chunk
        length = self._input.rfind(b"\n") + 1
        lines, self._input = self._input[:length], self._input[length:]
        return self._decoder.decode_lines(lines)


def connect_cluster(settings: Settings) -> ClusterOperations:
    return Client(settings.url, patience=_CLIENT_RETRY_SECONDS) if settings.url else connect()


def run_worker(arguments: Sequence[str]) -> int:
    """Serve the broker module until it closes the channel, and return the exit status."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C on the broker's terminal is the broker's
    channel = _Channel()
    logging.getLogger(__package__).addHandler(channel)
    try:
        settings = Settings.from_arguments(arguments)
    except InputError as error:
        channel.send({"type": "status", "status": str(error)})
        channel.exchange(0)
        return 2
    channel.send({"type": "status", "status": "starting"})
    scheduler = None
    while channel.is_open:
        for message in channel.exchange(scheduler.get_timeout() if scheduler else None):
            if isinstance(message, Hello):
                connector = partial(connect_cluster, settings)
                scheduler = FluxScheduler(message, settings, connector, channel.send)
            elif scheduler:
                scheduler.receive(message)
        if scheduler and channel.is_open:
            scheduler.run_step()
    if scheduler:
        scheduler.shut_down()
    channel.close_streams()
    return 0


if __name__ == "__main__":
    gc.set_threshold(_GC_THRESHOLD)
    try:
        sys.exit(run_worker(sys.argv[1:]))
    except BrokenPipeError:  # the module has ended
        sys.exit(1)
