"""The `serve` and `token` commands."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from graphmatch.cli.options import Json, connect_cluster, parse_choice
from graphmatch.cli.output import print_result
from graphmatch.writers.tables import format_table
lazy from graphmatch import service
lazy from graphmatch.service.tokens import TokenFile

_LOG_LEVELS = ("debug", "info", "warning", "error")
TokenFilePath = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The token file. Default: `tokens` in the home."),
]
TokenName = Annotated[str, typer.Argument(metavar="NAME", help="The token's owner.")]

token_app = typer.Typer(help="Add, list or remove the service's named tokens.")


def run_service(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 is any.")] = 8474,
    certificate: Annotated[Path | None, typer.Option(metavar="FILE", help="For HTTPS.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="The private key.")] = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the workbench.")] = False,
    tokens: TokenFilePath = None,
    log_level: Annotated[str, typer.Option(metavar="NAME", help=", ".join(_LOG_LEVELS))] = "info",
    json: Json = False,
) -> None:
    """Run the HTTP service and the workbench, until Ctrl-C."""

    def print_address(url: str, token_file: Path | None) -> None:
        token_location = f"in {token_file}" if token_file else "GRAPHMATCH_TOKEN"
        document = {"url": url, "token_file": token_file}
        print_result(
            json, document, f"Serving at {url}", f"The token is {token_location}. Ctrl-C stops it."
        )
        sys.stdout.flush()

    level = parse_choice(log_level, "log level", _LOG_LEVELS)
    with connect_cluster() as cluster:
        service.serve(
            host=host,
            port=port,
            certificate=certificate,
            key=key,
            open_browser=open_browser,
            cluster=cluster,
            tokens=tokens,
            log_level=level,
            on_ready=print_address,
        )


@token_app.command("add")
def add_token(
    name: TokenName,
    role: Annotated[str, typer.Option("--role", metavar="ROLE", help="read, submit or admin.")],
    tokens: TokenFilePath = None,
    json: Json = False,
) -> None:
    """Make a token and print its secret, which cannot be looked up later."""
    secret = TokenFile(tokens).add(name, role.lower())
    print_result(json, {"name": name, "role": role.lower(), "token": secret}, secret)


@token_app.command("list")
def list_tokens(tokens: TokenFilePath = None, json: Json = False) -> None:
    """List the tokens' names and roles."""
    callers = TokenFile(tokens).list_callers()
    print_result(
        json, [caller._asdict() for caller in callers], *format_table(("name", "role"), callers)
    )


@token_app.command("remove")
def remove_token(name: TokenName, tokens: TokenFilePath = None, json: Json = False) -> None:
    """Revoke a token. A running service refuses it within a second."""
    TokenFile(tokens).remove(name)
    print_result(json, {"removed": name}, f"Removed the token of {name}.")
