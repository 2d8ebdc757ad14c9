"""Run the statements of the health check and of AOT training."""

from collections.abc import Mapping
from typing import Any

lazy import neo4j

from graphmatch.embedded.home import Address


def run_statement(
    address: Address, statement: str, parameters: Mapping[str, Any], timeout_seconds: float = 300
) -> None:
    """Run `statement` in one transaction and discard its rows. Raise `OSError` on any failure."""
    try:
        with (
            neo4j.GraphDatabase.driver(
                address.uri,
                auth=(address.username, address.password),
                telemetry_disabled=True,
                notifications_min_severity="OFF",
                connection_timeout=timeout_seconds,
                connection_acquisition_timeout=timeout_seconds,
            ) as driver,
            driver.session(database="neo4j") as session,
            session.begin_transaction(timeout=timeout_seconds) as transaction,
        ):
            transaction.run(statement, dict(parameters)).values()
    except (neo4j.exceptions.DriverError, neo4j.exceptions.Neo4jError) as error:
        raise ConnectionError(f"{statement!r} failed: {error}") from error
