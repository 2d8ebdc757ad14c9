"""A slurmctld on the loopback interface, which allocates jobs on nodes that do not exist.

The nodes are cloud nodes that never finish booting, so a job stays CONFIGURING.
"""

import getpass
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.slurm_comparison.answers import Answer, NodeShare
from graphmatch.formats.hostlists import expand_ids
from graphmatch.formats.slurm_values import expand_hostlist

_DAEMON_SETTINGS = """\
ClusterName=comparison
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser={user}
StateSaveLocation={directory}
SlurmctldPidFile={directory}/pid
SlurmctldLogFile={directory}/log
MailProg=/bin/true
SuspendProgram=/bin/true
ResumeProgram=/bin/true
SuspendTime=100000
ResumeTimeout=30000
SlurmdTimeout=0
PrivateData=cloud
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
"""
_NODE_LINE = re.compile(r"^NodeName=(\S+).*$", re.MULTILINE)
_SHARE = re.compile(r" Nodes=(\S+) CPU_IDs=(\S+) Mem=(\d+) GRES=(?:gpu[^(\s]*\(IDX:([^)]*))?")
_PERMANENT_REASONS = re.compile("Reason=(Partition|BadConstraints)")
_TIMEOUT_SECONDS = 60
_SCHEDULING_SECONDS = 2  # two of the scheduler's intervals


class Controller:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.environment = os.environ | {"SLURM_CONF": str(directory / "slurm.conf")}

    def run_command(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            arguments, env=self.environment, cwd=self._directory, capture_output=True, text=True
        )

    def submit_job(self, options: str) -> tuple[str | None, Answer]:
        """Return the id of the new job (None if it is rejected), and Slurm's answer."""
        result = self.run_command("sbatch", "--parsable", *shlex.split(options), "--wrap=true")
        if result.returncode:
            return None, Answer("rejected")
        job_id, decision_time = result.stdout.strip(), time.monotonic() + _SCHEDULING_SECONDS

        def show_job() -> str:
            return self.run_command("scontrol", "-d", "show", "job", job_id).stdout

        def is_decided() -> bool:
            text = show_job()
            has_waited = time.monotonic() > decision_time and "Reason=None" not in text
            return "CPU_IDs" in text or has_waited

        _wait_until(is_decided)
        text = show_job()
        shares = {
            name: NodeShare(len(expand_ids(cpus)), int(memory), len(expand_ids(gpus)))
            for names, cpus, memory, gpus in _SHARE.findall(text)
            for name in expand_hostlist(names)
        }
        if shares:
            return job_id, Answer("started", shares)
        return job_id, Answer("rejected" if _PERMANENT_REASONS.search(text) else "pending")

    def get_answer(self, options: str) -> Answer:
        """Return the answer to `options`, and cancel the job."""
        job_id, answer = self.submit_job(options)
        if job_id:
            self.run_command("scancel", job_id)
            _wait_until(lambda: not self.run_command("squeue", "-h", "-j", job_id).stdout)
        return answer


@contextmanager
def start_controller(site_directory: Path) -> Iterator[Controller]:
    """Run a slurmctld on a copy of `site_directory`, whose slurm.conf has no daemon settings."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(shutil.copytree(site_directory, name, dirs_exist_ok=True))
        text = (directory / "slurm.conf").read_text()
        settings = _DAEMON_SETTINGS.format(
            port=_find_free_port(), user=getpass.getuser(), directory=directory
        )
        (directory / "slurm.conf").write_text(settings + _NODE_LINE.sub(_make_cloud_node, text))
        controller = Controller(directory)
        command = ["slurmctld", "-D", "-c"]
        with subprocess.Popen(
            command, env=controller.environment, stderr=subprocess.DEVNULL
        ) as process:
            try:
                _wait_until(lambda: "is UP" in controller.run_command("scontrol", "ping").stdout)
                # Slurm prefers nodes that are powered up, so all must be.
                nodes = ",".join(_NODE_LINE.findall(text))
                controller.run_command("scontrol", "update", f"nodename={nodes}", "state=power_up")
                _wait_until(lambda: "~" not in controller.run_command("sinfo").stdout)
                yield controller
            finally:
                process.terminate()


def _make_cloud_node(line: re.Match[str]) -> str:
    addresses = ",".join("127.0.0.1" for _ in expand_hostlist(line[1]))
    return f"{line[0]} State=CLOUD NodeAddr={addresses}"


def _find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"slurmctld did not answer within {_TIMEOUT_SECONDS} s.")
        time.sleep(0.2)
