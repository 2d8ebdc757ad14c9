"""The main token, and named tokens with roles, of which only digests are stored."""

import hashlib
import logging
import os
import re
import secrets
import time
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from graphmatch.config import get_default_home
from graphmatch.embedded.home import write_private_file
from graphmatch.formats.documents import normalize_newlines, read_text
from graphmatch.model.errors import InputError, Position

ROLES = ("read", "submit", "admin")  # each role includes the preceding ones
_NAME = re.compile(r"\w[\w.@-]{0,63}", re.ASCII)
_LINE = re.compile(rf"({_NAME.pattern})\s+({'|'.join(ROLES)})\s+sha256:([0-9a-f]{{64}})", re.ASCII)
_SECRET = re.compile(r"[!-~]+")
RELOAD_INTERVAL_SECONDS = 1.0  # maximum delay until a change to the token file takes effect

log = logging.getLogger("graphmatch.service")


class Caller(NamedTuple):
    name: str
    role: str

    def has_role(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    @property
    def required_owner(self) -> str | None:
        """The owner to whose jobs the caller is restricted, or None for an admin."""
        return None if self.role == "admin" else self.name


ADMIN = Caller("admin", "admin")


class TokenFile:
    """One line for each token: its name, its role and its digest."""

    def __init__(self, path: Path | str | None = None) -> None:
        configured_path = (
            path or os.environ.get("GRAPHMATCH_TOKENS") or get_default_home() / "tokens"
        )
        self.path = Path(configured_path).expanduser()

    def add(self, name: str, role: str) -> str:
        """Create a token for `name` with `role`, and return its secret, which is not stored."""
        if not _NAME.fullmatch(name):
            raise InputError("a token's name is up to 64 letters, digits and the marks _ . @ -")
        if role not in ROLES:
            raise InputError(f"a token's role is read, submit or admin, not {role!r:.40}.")
        secret = generate_secret()
        with _create_file_lock(self.path):
            callers = self.read()
            if any(caller.name == name for caller in callers.values()):
                raise InputError(f'there is a token named "{name}" already. Remove it first.')
            self._write(callers | {_compute_digest(secret): Caller(name, role)})
        return secret

    def remove(self, name: str) -> None:
        with _create_file_lock(self.path):
            callers = self.read()
            remaining = {
                digest: caller for digest, caller in callers.items() if caller.name != name
            }
            if remaining == callers:
                raise InputError(f"there is no token named {name!r:.80}.")
            self._write(remaining)

    def list_callers(self) -> list[Caller]:
        return list(self.read().values())

    def read(self) -> dict[str, Caller]:
        """Return the callers by token digest. A malformed line raises InputError."""
        text = normalize_newlines(read_text(self.path)) if self.path.exists() else ""
        callers = {}
        for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
            if match := _LINE.fullmatch(line):
                callers[match[3]] = Caller(match[1], match[2])
            elif line and not line.startswith("#"):
                # The line is not shown, since it may be a secret that was pasted there.
                message = "expected a name, a role (read, submit or admin) and sha256:DIGEST."
                raise InputError(message, Position(str(self.path), number))
        return callers

    def _write(self, callers: dict[str, Caller]) -> None:
        lines = (f"{name} {role} sha256:{digest}\n" for digest, (name, role) in callers.items())
        write_private_file(self.path, "".join(lines))


class Tokens:
    """The tokens that a running service accepts."""

    def __init__(self, main_secret: str, file: TokenFile) -> None:
        self._process_tokens = {_compute_digest(main_secret): ADMIN}
        self._file = file
        self._version = self._get_file_version()
        self._named_tokens = file.read()
        self._last_check_time = time.monotonic()

    def issue(self, caller: Caller) -> str:
        """Return a new secret for `caller`, valid until this process exits."""
        secret = generate_secret()
        self._process_tokens[_compute_digest(secret)] = caller
        return secret

    def authenticate(self, secret: str) -> Caller | None:
        """Return the caller of `secret`, or None. Comparing digests prevents timing attacks."""
        digest = _compute_digest(secret)
        return self._process_tokens.get(digest) or self._load_named_tokens().get(digest)

    def _load_named_tokens(self) -> dict[str, Caller]:
        """Return the named tokens by digest, reloading the file if it has changed."""
        if time.monotonic() > self._last_check_time + RELOAD_INTERVAL_SECONDS:
            self._last_check_time = time.monotonic()
            if (version := self._get_file_version()) != self._version:
                self._version, self._named_tokens = version, {}
                try:
                    self._named_tokens = self._file.read()
                except (InputError, OSError) as error:
                    log.error("Named tokens are refused until their file is corrected: %s", error)
        return self._named_tokens

    def _get_file_version(self) -> tuple[int, ...]:
        try:
            status = self._file.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_ctime_ns, status.st_size


def load_main_token(home: Path | None = None) -> tuple[str, Path | None]:
    """Return the main secret and its file in `home`, which is created if it is missing.

    If `GRAPHMATCH_TOKEN` is set, return its value and None.
    """
    if secret := os.environ.get("GRAPHMATCH_TOKEN", "").strip():
        return _validate_secret(secret, "GRAPHMATCH_TOKEN"), None
    path = (home or get_default_home()).expanduser() / "token"
    with _create_file_lock(path):
        if not path.exists():
            write_private_file(path, generate_secret() + "\n")
    if path.stat().st_mode & 0o077:
        message = "others can read or change it. Delete it, and a new token is made."
        raise InputError(message, Position(str(path)))
    return _validate_secret(normalize_newlines(read_text(path)).strip(), str(path)), path


def generate_secret() -> str:
    return "gm_" + secrets.token_urlsafe(32)


def _validate_secret(secret: str, source: str) -> str:
    if not _SECRET.fullmatch(secret):
        raise InputError("a token is one word of printable ASCII.", Position(source))
    return secret


def _compute_digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _create_file_lock(path: Path) -> FileLock:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(path.with_name(f"{path.name}.lock"), mode=0o600)
