"""Runs the service on a free loopback port, in a thread of the test's own process."""

import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx

from graphmatch import Unavailable
from graphmatch.client import Client
from graphmatch.service import create_app
from graphmatch.service.server import HttpServer, open_listener
from graphmatch.service.tokens import Caller, TokenFile, Tokens, generate_secret

CALLERS = {"read": "viewer", "submit": "ada", "other": "bob"}


@dataclass
class RunningService:
    url: str
    tokens: dict  # the secrets of "admin", "read", "submit" (ada) and "other" (bob, who submits)
    app: object
    server: HttpServer

    @property
    def state(self):
        return self.app.state.service

    def http(self, role="admin", **options):
        headers = {"Authorization": f"Bearer {self.tokens[role]}"} if role else {}
        options = {"verify": False, "timeout": 60, "trust_env": False} | options
        return httpx.Client(base_url=self.url, headers=headers, **options)

    def client(self, role="admin", **options):
        return Client(self.url, self.tokens[role], **{"patience": 0} | options)


def wait_until(condition):
    """Poll `condition` until it is true, and fail after 60 seconds."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition was still false after 60 seconds"
        time.sleep(0.01)


@contextmanager
def hold_ledger_lock(cluster):
    """Hold the ledger lock of `cluster`, so that write requests queue behind it."""
    held, done = threading.Event(), threading.Event()

    def hold_lock():
        with suppress(Unavailable):  # the transaction timed out
            cluster._transactions.run_write_transaction(lambda _: held.set() or done.wait())

    thread = threading.Thread(target=hold_lock)
    thread.start()
    wait_until(held.is_set)
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def run_service(cluster, token_directory, limits=None, certificate=None, key=None, port=0):
    secrets = {"admin": generate_secret()}
    tokens = Tokens(secrets["admin"], TokenFile(token_directory / "tokens"))
    for role, name in CALLERS.items():
        secrets[role] = tokens.issue(Caller(name, "read" if role == "read" else "submit"))
    app = create_app(cluster, tokens, limits)
    with open_listener("127.0.0.1", port) as listener:
        server = HttpServer(app, listener, certificate, key)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield RunningService(server.url, secrets, app, server)
        finally:
            server.should_exit = True
            thread.join()
