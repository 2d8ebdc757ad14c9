"""The `db` commands, for the embedded server or the one that NEO4J_URI names."""

import os
from typing import Annotated

import typer

from graphmatch.cli.options import Json, connect_cluster
from graphmatch.cli.output import EXIT_UNAVAILABLE, print_result
from graphmatch.embedded import Server
from graphmatch.model.errors import Unavailable

db_app = typer.Typer(help="Start, stop or find the embedded Neo4j.")


@db_app.command("start")
def start_server(json: Json = False) -> None:
    """Start the server. Any command that needs it does so too."""
    connect_cluster().close()
    show_server_status(json)


@db_app.command("stop")
def stop_server(json: Json = False) -> None:
    """Stop the embedded server. Its data stays."""
    server = Server()
    stopped = server.stop()
    text = "Stopped Neo4j" if stopped else "No Neo4j was running"
    print_result(json, {"stopped": stopped, "home": str(server.home)}, f"{text} in {server.home}.")


@db_app.command("status")
def show_server_status(json: Json = False) -> None:
    """Say whether the server runs and is healthy. If not, the exit status is 3."""
    if uri := os.environ.get("NEO4J_URI"):
        connect_cluster().close()
        document = {"running": True, "embedded": False, "uri": uri}
        print_result(json, document, f"Neo4j is running at {uri}, which NEO4J_URI names.")
        return
    server = Server()
    address, pid = server.get_address(), server.get_pid()
    document = {"running": bool(address), "embedded": True, "home": str(server.home)}
    if address is None:
        print_result(json, document, f"Neo4j is not running. Its home is {server.home}.")
        raise typer.Exit(EXIT_UNAVAILABLE)
    fault = server.describe_fault()
    document |= {"uri": address.uri, "pid": pid, "healthy": fault is None}
    if fault:
        text = f"Neo4j (process {pid}, home {server.home}) is unhealthy. {fault}"
        print_result(json, document | {"fault": fault}, text)
        raise typer.Exit(EXIT_UNAVAILABLE)
    text = f"Neo4j is running at {address.uri}, as process {pid}. Its home is {server.home}."
    print_result(json, document, text)


@db_app.command("url")
def show_server_url(
    password: Annotated[bool, typer.Option("--password", help="Print the login too.")] = False,
    json: Json = False,
) -> None:
    """Print the server's address, for Neo4j Browser, cypher-shell or a driver."""
    settings = (
        _get_connection_settings() if password else {"uri": _get_connection_settings()["uri"]}
    )
    print_result(
        json,
        settings,
        settings["uri"],
        *(f"{key}: {value}" for key, value in settings.items() if key != "uri"),
    )


def _get_connection_settings() -> dict[str, str]:
    """Return the URI, username and password, starting the embedded server if necessary."""
    if uri := os.environ.get("NEO4J_URI"):
        username = os.environ.get("NEO4J_USERNAME") or "neo4j"
        return {"uri": uri, "username": username, "password": os.environ.get("NEO4J_PASSWORD", "")}
    connect_cluster().close()
    address = Server().get_address()
    if address is None:
        raise Unavailable("Neo4j stopped just after it had started. Try again.")
    return {"uri": address.uri, "username": address.username, "password": address.password}
