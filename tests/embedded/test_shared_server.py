import os

from graphmatch.embedded import Server
from graphmatch.embedded.settings import PRIVACY
from tests.embedded.probe import run_query


def test_the_environment_leads_to_the_tests_own_server(server, tmp_path_factory):
    assert Server().home.is_relative_to(tmp_path_factory.getbasetemp())
    assert server.uri == (os.environ.get("NEO4J_URI") or Server().get_address().uri)


def test_nothing_is_reported_or_broadcast(server):
    shown = dict(run_query(server, "SHOW SETTINGS YIELD name, value"))
    public = {name: value for name, value in PRIVACY.items() if not name.startswith("internal.")}
    assert {name: shown.get(name) for name in public} == public
