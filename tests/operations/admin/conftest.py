import neo4j
import pytest

from tests.operations.admin.databases import open_database


@pytest.fixture(scope="session")
def _driver(server):
    with neo4j.GraphDatabase.driver(server.uri, auth=(server.username, server.password)) as driver:
        yield driver


@pytest.fixture
def read(_driver):
    """A function that runs Cypher through the driver, bypassing graphmatch's validation."""
    return lambda text, **values: [list(row) for row in _driver.execute_query(text, values).records]


@pytest.fixture
def tamper(read):
    """Like `read`, for writes. `reset` may not remove them, so teardown deletes all nodes."""
    yield read
    read("MATCH (n) DETACH DELETE n")


@pytest.fixture
def stored(read):
    """A function that returns all nodes and edges, sorted, without random or derived properties."""
    ignored_properties = {
        "stamp",
        "health",
        "_receipt",
        "_requested_start",
        "due",
        "catalog",
        "_details",
        "_phase_ends",
        "_owned",
    }

    def get_node_key(node):
        return repr((sorted(node.labels), node.get("path") or node.get("id")))

    def list_properties(entity):
        return sorted(
            (k, repr(v)) for k, v in entity.items() if k not in ignored_properties and v != 0
        )

    def read_stored_graph(labels="%"):
        nodes = read(f"MATCH (n:{labels}) RETURN n")
        edges = read(f"MATCH (a:{labels})-[e]->(b) RETURN a, e, b")
        return (
            sorted((get_node_key(node), list_properties(node)) for (node,) in nodes),
            sorted(
                (get_node_key(a), edge.type, get_node_key(b), list_properties(edge))
                for a, edge, b in edges
            ),
        )

    return read_stored_graph


@pytest.fixture
def database(server):
    """A second connection to the test session's server."""
    connection = open_database()
    yield connection
    connection.close()
