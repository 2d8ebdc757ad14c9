"""Replaces the scheduler of the enclosing Flux instance with the broker module."""

import json
import os
import subprocess
import sys
from pathlib import Path

from graphmatch.config import get_default_home
from graphmatch.flux.settings import Settings, format_argument
from graphmatch.flux.site_graph import build_inventory
from graphmatch.flux.worker import connect_cluster
from graphmatch.model.errors import InputError, NoCluster
from graphmatch.readers import read_cluster

MODULE_NAME = "sched-graphmatch"
MODULE_PATH = Path(__file__).with_name("broker_module.py")

_ENVIRONMENT_PREFIXES = ("GRAPHMATCH_", "NEO4J_")
_SCHEDULER_SERVICES = {"sched", "feasibility"}
_LIST_MODULES_PROGRAM = "import flux; print(flux.Flux().rpc('module.list').get_str())"
_FLUXION_RESOURCE_MODULE = "sched-fluxion-resource"  # its other modules depend on it


def load_module(settings: Settings, queue_depth: int | None = None) -> list[str]:
    """Load the module in place of the present scheduler, and return the modules that it replaces.

    Raise an error, with that scheduler still loaded, if the cluster does not fit the instance.
    """
    if _run_flux("getattr", "rank") != "0":
        raise InputError("the scheduler runs on rank 0 of a Flux instance. Run this command there.")
    modules = json.loads(_run_flux("python", "-c", _LIST_MODULES_PROGRAM))["mods"]
    replaced = [
        module["name"] for module in modules if _SCHEDULER_SERVICES.intersection(module["services"])
    ]
    replaced += [module["name"] for module in modules if module["name"] == _FLUXION_RESOURCE_MODULE]
    replaced = sorted(set(replaced), key=lambda name: name == _FLUXION_RESOURCE_MODULE)
    _check_cluster(settings)
    arguments = [format_argument("python", sys.executable), *settings.to_arguments()]
    arguments.append(format_argument("environment", _write_environment()))
    if queue_depth:
        arguments.append(f"queue-depth={queue_depth}")
    for name in replaced:
        _run_flux("module", "remove", name)
    _run_flux("module", "load", f"--name={MODULE_NAME}", str(MODULE_PATH), *arguments)
    return replaced


def _check_cluster(settings: Settings) -> None:
    site = read_cluster(Path(settings.cluster)) if settings.cluster else None
    with connect_cluster(settings) as cluster:
        try:
            stored = cluster.inventory()
        except NoCluster:
            stored = None
    try:
        build_inventory(json.loads(_run_flux("resource", "R")), stored, site)
    except InputError as error:
        if site:
            raise InputError(f"{settings.cluster} does not fit Flux's resources: {error}") from None
        raise


def _write_environment() -> Path:
    """Write the variables that select the database to a private file, and return its path.

    The module inherits the broker's environment, and its arguments are no place for a password.
    """
    variables = {
        name: value for name, value in os.environ.items() if name.startswith(_ENVIRONMENT_PREFIXES)
    }
    variables["GRAPHMATCH_HOME"] = str(get_default_home().absolute())
    path = Path(_run_flux("getattr", "rundir")) / "graphmatch-environment.json"
    path.unlink(missing_ok=True)
    path.touch(0o600, exist_ok=False)
    path.write_text(json.dumps(variables))
    return path


def _run_flux(*arguments: str) -> str:
    try:
        result = subprocess.run(["flux", *arguments], capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise InputError('there is no command "flux" on the PATH.') from None
    if result.returncode:
        raise InputError(f"`flux {' '.join(arguments[:2])}` failed: {result.stderr.strip()}")
    return result.stdout.strip()
