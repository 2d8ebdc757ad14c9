from pathlib import Path

import pytest
import yaml

from graphmatch.embedded.home import Home
from graphmatch.embedded.settings import DEFAULTS, PRIVACY, write_settings
from graphmatch.model.errors import Unavailable
from tests.embedded.container import IMAGE, to_environment_variables

COMPOSE = Path(__file__).parents[2] / "docker" / "compose.yaml"


def test_user_settings_override_the_defaults(tmp_path):
    home = Home(tmp_path)
    home.user_settings.write_text(
        "# mine\n\nserver.memory.heap.max_size = 4g\nserver.jvm.additional=-Da=b\n"
        "server.directories.import=C:\\\n"
    )
    assert write_settings(home, 1234) == ["-Xmx4g", "-Da=b"]
    assert {
        "server.bolt.listen_address=127.0.0.1:1234",
        "server.directories.import=C:\\\\",
    } <= set(home.generated_settings.read_text().splitlines())


@pytest.mark.parametrize(
    "line", ["dbms.usage_report.enabled=true", "server.bolt.listen_address=:7687", "heap 4g"]
)
def test_an_invalid_line_is_reported_with_its_position(tmp_path, line):
    home = Home(tmp_path)
    home.user_settings.write_text(f"# mine\n{line}\n")
    with pytest.raises(Unavailable, match=r"neo4j\.conf:2: "):
        write_settings(home, 1234)


def test_compose_uses_the_same_version_and_privacy_settings():
    services = yaml.safe_load(COMPOSE.read_text())["services"]
    assert services["neo4j"]["image"] == IMAGE
    assert to_environment_variables(PRIVACY).items() <= services["neo4j"]["environment"].items()
    log_settings = {name: value for name, value in DEFAULTS.items() if name.startswith("db.tx_log")}
    assert (
        to_environment_variables(log_settings).items() <= services["neo4j"]["environment"].items()
    )
    ports = [port for service in services.values() for port in service["ports"]]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}
