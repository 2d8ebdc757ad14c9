"""Runs flux-core's own scheduler tests with graphmatch in place of each of its schedulers."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import graphmatch
from graphmatch.embedded import Server
from graphmatch.flux.loader import MODULE_PATH
from tests.flux.documents import make_r
from tests.flux.harness import Instance

SCRIPTS = ("t2226", "t2292", "t2300", "t2302", "t2303", "t2304", "t2305", "t2306", "t2307")
_MODULE_NAMES = ("sched-simple", "sched-fifo", "sched-backfill")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a built checkout of flux-core")
    parser.add_argument("scripts", nargs="*", default=SCRIPTS, help="such as t2300")
    parser.add_argument("--logs", type=Path, help="a directory for each script's full output")
    options = parser.parse_intermixed_args()
    flux_path = shutil.which("flux") or parser.error('there is no command "flux" on the PATH.')
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        directory = Path(name)
        for module_name in _MODULE_NAMES:
            shutil.copy(
                Path(__file__).with_name("core_adapter.py"), directory / f"{module_name}.py"
            )
        for level in ("0", "1") if "t2292" in options.scripts else ("0",):
            stack.callback(Server(directory / level).stop)
            _warm_up(directory / level)
        environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("NEO4J_")},
            "FLUX_MODULE_PATH_PREPEND": str(directory),
            "FLUX_TEST_INSTALLED_PATH": str(Path(flux_path).parent),
            "GRAPHMATCH_TEST_MODULE": str(MODULE_PATH),
            "GRAPHMATCH_TEST_PYTHON": sys.executable,
            "GRAPHMATCH_TEST_HOMES": str(directory),
        }
        failure_count = 0
        for prefix in options.scripts:
            with graphmatch.connect(home=directory / "0") as cluster:
                cluster.reset()
            script = next((options.source / "t").glob(f"{prefix}-*.t"))
            failure_count += _run_script(script, environment, options.logs)
    return int(failure_count > 0)


def _warm_up(home: Path) -> None:
    """Have Neo4j plan the scheduler's statements now, which takes up to 1 s for each.

    Some tests expect a job to have started by their next command.
    """
    connect = partial(graphmatch.connect, home=home)
    for index, last_rank in enumerate([1, 3, 2, 3] * 3):
        expiration = time.time() + 300
        document = make_r(f"n{index}x[0-{last_rank}]", "0-1", expiration=expiration)
        instance = Instance(document, connect, f"warm{index}", policy="spread", backfill="fcfs")
        instance.update_resources(f"0-{last_rank}", expiration=expiration).step()
        instance.submit(1).step().submit(2, duration=240).step().submit(3, 4).step()
        for flux_id in (1, 2, 3):
            instance.free(flux_id).step()
        instance.scheduler.shut_down()


def _run_script(script: Path, environment: dict[str, str], logs: Path | None) -> int:
    """Run `script`, print its counts and its failures, and return how many there are."""
    result = subprocess.run(
        ["sh", f"./{script.name}", "--verbose"],
        cwd=script.parent,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if logs:
        (logs / f"{script.stem}.log").write_text(result.stdout)
    passes = re.findall(r"^ok \d+.*", result.stdout, re.MULTILINE)
    failures = re.findall(r"^not ok \d+.*", result.stdout, re.MULTILINE)
    skip_count = sum("# skip" in line for line in passes)
    if result.returncode and not failures:
        failures = [f"the exit status is {result.returncode}"]
    counts = f"{len(passes) - skip_count} passed, {len(failures)} failed, {skip_count} skipped"
    print(f"{script.stem}: {counts}", *failures, sep="\n  ", flush=True)
    return len(failures)


if __name__ == "__main__":
    sys.exit(main())
