"""Real Flux instances on the tests' database. `flux` must be on the PATH."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.flux.documents import make_r
from tests.service.harness import wait_until

_TIMEOUT_SECONDS = 120


class FluxInstance:
    """Two brokers on this machine, which talk over Unix sockets and pretend to be `hosts`."""

    def __init__(self, hosts, config_path, environment):
        command = [
            "flux",
            "start",
            "--test-size=2",
            f"--test-hosts={hosts}",
            f"--config-path={config_path}",
        ]
        self._environment = {**os.environ, "FLUX_F58_FORCE_ASCII": "1", **environment}
        self._environment.pop("FLUX_URI", None)
        self._process = subprocess.Popen(
            [*command, "sh", "-c", "echo $FLUX_URI; cat >/dev/null"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            text=True,
        )
        self._environment["FLUX_URI"] = self._process.stdout.readline().strip()
        assert self._environment["FLUX_URI"].startswith("local://")

    def stop(self):
        self._process.communicate(timeout=_TIMEOUT_SECONDS)
        assert self._process.returncode == 0

    def run(self, command, status=0, **variables):
        """Return the output of the shell `command`, or its error output if `status` is not 0."""
        result = subprocess.run(
            ["sh", "-c", command],
            env=self._environment | variables,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_SECONDS,
        )
        assert result.returncode == status, result.stderr
        return (result.stderr if status else result.stdout).strip()

    def load_scheduler(self, options="", **keywords):
        return self.run(f"'{sys.executable}' -m graphmatch flux load {options}", **keywords)

    def submit(self, options):
        return self.run(f"flux submit {options} sleep 600")

    def wait_for_event(self, job_id, event):
        return self.run(f"flux job wait-event {job_id} {event}")

    def get_field(self, job_id, field):
        return self.run(f"flux jobs -no '{{{field}}}' {job_id}")

    def wait_for_reason(self, job_id, text):
        wait_until(lambda: text in self.get_field(job_id, "annotations.sched.reason_pending"))

    def get_stats(self):
        return json.loads(self.run("flux module stats sched-graphmatch"))


@pytest.fixture
def start_flux(cluster, tmp_path):
    """A factory of instances. Each must shut down cleanly, and leave no job in the graph."""

    def start(hosts="n[0-1]", cores="0-1", gpus=None, properties=None, config="", **environment):
        document = make_r(hosts, cores, gpus, properties=properties or {})
        (tmp_path / "R").write_text(json.dumps(document))
        resources = f'[resource]\npath = "{tmp_path}/R"\nnoverify = true\n'
        (tmp_path / "flux.toml").write_text(resources + config)
        instance = FluxInstance(hosts, tmp_path / "flux.toml", environment)
        stack.callback(instance.stop)
        return instance

    with ExitStack() as stack:
        yield start
    assert (cluster.jobs("allocated"), cluster.check()) == ([], [])
