"""Generate the random password of a new home."""

import hashlib
import secrets

from graphmatch.embedded.home import USERNAME, Home, write_private_file

_HASH_ITERATIONS = 1024


def ensure_password(home: Home) -> None:
    """Create the password if `home` has no system database. Neo4j reads it only to create one."""
    if (home.data / "databases" / "system").exists():
        home.read_password()  # fail before the start if the file is unreadable
        return
    password = secrets.token_hex(24)
    write_private_file(home.password, password)
    write_private_file(home.data / "dbms" / "auth.ini", _format_initial_user(password))


def _format_initial_user(password: str) -> str:
    """Return the line that `neo4j-admin dbms set-initial-password` writes, without a JVM."""
    salt = secrets.token_bytes(32)
    digest = salt + password.encode()
    for _ in range(_HASH_ITERATIONS):
        digest = hashlib.sha256(digest).digest()
    return f"{USERNAME}:SHA-256,{digest.hex().upper()},{salt.hex().upper()},{_HASH_ITERATIONS}:\n"
