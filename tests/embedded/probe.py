"""Query a server through the driver, independently of graphmatch's store."""

import neo4j
from neo4j.exceptions import DriverError, Neo4jError

from graphmatch.embedded import Address


def run_query(address: Address, query: str) -> list[list]:
    with (
        neo4j.GraphDatabase.driver(
            address.uri, auth=(address.username, address.password)
        ) as driver,
        driver.session(database="neo4j") as session,
    ):
        return session.run(query).values()


def is_ready(address: Address) -> bool:
    try:
        return run_query(address, "RETURN 1") == [[1]]
    except DriverError, Neo4jError:
        return False
