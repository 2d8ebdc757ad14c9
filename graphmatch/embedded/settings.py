"""Neo4j's settings: `DEFAULTS`, overridden by the user's settings, overridden by `FIXED`."""

from graphmatch.embedded.home import LOOPBACK, Home, write_private_file
from graphmatch.model.errors import Unavailable

JVM_OPTION = "server.jvm.additional"
HEAP = "server.memory.heap.max_size"
INITIAL_HEAP = "server.memory.heap.initial_size"
PAGE_CACHE = "server.memory.pagecache.size"

DEFAULTS = {
    HEAP: "1536m",
    PAGE_CACHE: "768m",
    "db.memory.transaction.max": "1g",
    # A frozen client holds the ledger's lock until its timeout is noticed.
    "db.transaction.monitor.check.interval": "200ms",
    # Frequent checkpoints keep the logs small and recovery short.
    "db.checkpoint.interval.time": "5s",
    "db.checkpoint.iops.limit": "-1",
    "db.tx_log.rotation.size": "16m",
    "db.tx_log.rotation.retention_policy": "keep_none",
    # On a full disk, commits continue in the space that the log has already allocated.
    "db.tx_log.preallocate": "true",
    # Otherwise a failed preallocation leaves the database read-only, even once space is free.
    "internal.dbms.readonly.failover": "false",
    "internal.server.bolt.thread_pool_shutdown_wait_time": "100ms",
    # Otherwise any user of the machine could lock the owner out with three wrong logins.
    # The password has 192 random bits, so logins need no rate limit.
    "dbms.security.auth_max_failed_attempts": "0",
}

PRIVACY = {
    # Nothing is announced on the network or reported to anyone.
    "server.fleet_discovery.enabled": "false",
    "dbms.fleet_manager.enabled": "false",
    "dbms.usage_report.enabled": "false",
    "client.allow_telemetry": "false",
    # LOAD CSV would let a read-only query reach files and other hosts.
    "dbms.security.allow_csv_import_from_file_urls": "false",
    "internal.dbms.cypher_ip_blocklist": "0.0.0.0/0,::/0",
}

FIXED = {
    "server.default_listen_address": LOOPBACK,
    "server.bolt.enabled": "true",
    "server.http.enabled": "false",
    "server.https.enabled": "false",
    "dbms.security.auth_enabled": "true",
    **PRIVACY,
}

_ADDRESSES = ("server.bolt.listen_address", "server.bolt.advertised_address")
# `launch_server` parses the console log, so the log configuration is reserved too.
_RESERVED = {*FIXED, *_ADDRESSES, "server.logs.user.config"}

_USER_SETTINGS_TEMPLATE = f"""\
# Your own Neo4j settings, one to a line. They apply from the next start.
#{HEAP}=4g
#{PAGE_CACHE}=2g
#{JVM_OPTION}=-XX:ActiveProcessorCount=4
"""


def write_settings(home: Home, port: int) -> list[str]:
    """Write the generated neo4j.conf for a start on `port`, and return the JVM options."""
    user_settings = _read_user_settings(home)
    settings = (
        DEFAULTS | dict(user_settings) | FIXED | dict.fromkeys(_ADDRESSES, f"{LOOPBACK}:{port}")
    )
    settings.pop(JVM_OPTION, None)
    lines = [f"# Rewritten at every start. Your own settings go in ../{home.user_settings.name}."]
    lines += [f"{name}={value}" for name, value in settings.items()]
    # Unescaped, a backslash at the end of a line would join it to the next setting.
    write_private_file(home.generated_settings, "\n".join(lines).replace("\\", "\\\\") + "\n")
    flags = {HEAP: "-Xmx", INITIAL_HEAP: "-Xms"}
    sizes = [flag + settings[name] for name, flag in flags.items() if name in settings]
    return [*sizes, *(value for name, value in user_settings if name == JVM_OPTION)]


def _read_user_settings(home: Home) -> list[tuple[str, str]]:
    """Return the (name, value) pairs of the user's neo4j.conf, which is created if missing."""
    if not home.user_settings.exists():
        write_private_file(home.user_settings, _USER_SETTINGS_TEMPLATE)
    settings = []
    text = home.user_settings.read_text(encoding="utf-8-sig", errors="replace")
    for line_number, line in enumerate(text.splitlines(), start=1):
        name, equals, value = (part.strip() for part in line.partition("="))
        if name.startswith("#") or not line.strip():
            continue
        position = f"{home.user_settings}:{line_number}"
        if not equals or not name:
            raise Unavailable(f"{position}: expected name=value. Correct or remove the line.")
        if name in _RESERVED:
            raise Unavailable(
                f"{position}: {name} cannot be changed on the embedded server. Remove the line, "
                "or run a Neo4j of your own and set NEO4J_URI."
            )
        settings.append((name, value))
    return settings
