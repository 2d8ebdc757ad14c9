"""Lets a command that has temporary servers clean up when it is told to end."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def interrupt_on_termination() -> Iterator[None]:
    """Raise KeyboardInterrupt in the block for the first termination signal; ignore later ones."""

    def interrupt(*_: object) -> None:
        ignore_termination()
        raise KeyboardInterrupt

    previous_handlers = {number: signal.getsignal(number) for number in _TERMINATION_SIGNALS}
    for number, handler in previous_handlers.items():
        if handler != signal.SIG_IGN or number != signal.SIGHUP:  # `nohup` must keep its effect
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def ignore_termination() -> None:
    """Ignore termination signals until the enclosing `interrupt_on_termination` ends."""
    for number in _TERMINATION_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
