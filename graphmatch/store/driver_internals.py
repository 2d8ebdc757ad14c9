"""The only uses of the Neo4j driver's private attributes. Review them at each driver upgrade.

- `Session._pipelined_begin` sends BEGIN together with the first statement, which saves one round
  trip (about 0.6 ms) in each transaction. The public API does so only in `execute_query`, which
  runs a single statement.
- `Transaction._connection` gives access to the socket. The public API cannot limit the size of one
  record, interrupt a blocked read, or abandon a result.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import neo4j
from neo4j.exceptions import Neo4jError, ServiceUnavailable, SessionExpired


def begin_pipelined_transaction(session: neo4j.Session, timeout: float) -> neo4j.Transaction:
    """Begin a transaction without waiting for the server's response to BEGIN."""
    with session._pipelined_begin:
        return session.begin_transaction(timeout=timeout)


@contextmanager
def limit_response(
    transaction: neo4j.Transaction,
    max_bytes: int,
    size_error: Exception,
    deadline: float,
    timeout_error: Exception,
) -> Iterator[None]:
    """Raise `size_error` after `max_bytes` are received, or `timeout_error` at `deadline`.

    `deadline` is a `time.monotonic()` value. An aborted query's connection is closed, which also
    terminates the query on the server.
    """
    connection = transaction._connection
    socket, thread_id, remaining_bytes = connection.socket, threading.get_ident(), max_bytes
    receive = type(socket).recv_into

    def receive_with_limits(buffer: Any, byte_count: int) -> Any:
        nonlocal remaining_bytes
        if (
            threading.get_ident() != thread_id
        ):  # after a failure, the pool may reassign the connection
            return receive(socket, buffer, byte_count)
        previous_deadline = socket.get_read_deadline()
        socket.set_read_deadline(max(deadline - time.monotonic(), 0))
        try:
            received = receive(socket, buffer, byte_count)
        except Exception:
            if time.monotonic() >= deadline:
                raise timeout_error from None
            raise
        finally:
            socket.set_read_deadline(previous_deadline)
        remaining_bytes -= received
        if remaining_bytes < 0:
            raise size_error
        return received

    socket.recv_into = receive_with_limits
    try:
        yield
    except Neo4jError, ServiceUnavailable, SessionExpired:
        raise  # the driver has taken the connection back
    except BaseException:
        connection.kill()
        raise
    finally:
        if socket.recv_into is receive_with_limits:
            del socket.recv_into
