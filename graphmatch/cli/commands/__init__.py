"""The registry that maps each command's name to its handler, and the root command.

A handler's docstring is its help text, and Typer derives option flags from its parameter names.
"""

from pkgutil import resolve_name
from typing import Annotated, Any, NamedTuple
lazy from importlib.metadata import version

import typer


class CommandSpec(NamedTuple):
    handler_name: str  # "module:attribute" in this package; a function or a Typer group
    help_panel: str


_HANDLERS_BY_PANEL = {
    "Learn": {"demo": "demo:run_demo", "tutorial": "tutorial:run_tutorial"},
    "Describe the cluster": {
        "load": "cluster.inventory:load_cluster",
        "sync": "cluster.inventory:sync_cluster",
        "reset": "cluster.inventory:reset_cluster",
        "status": "cluster.status:set_status",
        "maintain": "cluster.status:schedule_maintenance",
    },
    "Allocate": {
        "allocate": "allocate.match:allocate_jobs",
        "reserve": "allocate.match:reserve_jobs",
        "adopt": "allocate.adopt:adopt_job",
    },
    "Change a job": {
        "start": "jobs.lifecycle:start_job",
        "extend": "jobs.lifecycle:extend_job",
        "set-end": "jobs.lifecycle:set_job_end",
        "renew": "jobs.lifecycle:renew_lease",
        "grow": "jobs.lifecycle:grow_job",
        "shrink": "jobs.lifecycle:shrink_job",
        "replace": "jobs.lifecycle:replace_resource",
        "release": "jobs.lifecycle:release_jobs",
    },
    "Query": {
        "jobs": "jobs.history:list_jobs",
        "events": "jobs.history:list_events",
        "show": "query.show:show_job_or_cluster",
        "explain": "allocate.match:explain_request",
        "find": "query.graph:find_pattern",
        "query": "query.graph:run_query",
    },
    "Plan": {"replay": "replay:replay_trace"},
    "Administer": {
        "quota": "admin.quotas:quota_app",
        "check": "admin.storage:audit_graph",
        "prune": "admin.storage:prune_history",
        "export": "admin.storage:export_backup",
        "import": "admin.storage:import_backup",
        "db": "admin.database:db_app",
        "serve": "admin.service:run_service",
        "flux": "admin.flux:flux_app",
        "token": "admin.service:token_app",
    },
}
# These commands receive unknown options as arguments: Slurm's options, or a negative duration.
_PASS_THROUGH_COMMANDS = ("allocate", "reserve", "explain", "grow", "extend")
COMMAND_GROUPS = ("db", "flux", "quota", "token")
COMMANDS = {
    name: CommandSpec(handler_name, help_panel)
    for help_panel, handlers in _HANDLERS_BY_PANEL.items()
    for name, handler_name in handlers.items()
}


def build_root_command(command_name: str) -> Any:
    """Return the root command with only `command_name`, or with all commands if it is unknown.

    Registering a command imports its module and inspects its signature, which adds startup time.
    """
    app = typer.Typer(add_completion=False, rich_markup_mode="markdown")
    app.callback()(_declare_root_options)
    for name in [command_name] if command_name in COMMANDS else COMMANDS:
        handler_name, help_panel = COMMANDS[name]
        handler = resolve_name(f"{__name__}.{handler_name}")
        if isinstance(handler, typer.Typer):
            app.add_typer(handler, name=name, rich_help_panel=help_panel)
        else:
            settings = {"ignore_unknown_options": name in _PASS_THROUGH_COMMANDS}
            app.command(name, context_settings=settings, rich_help_panel=help_panel)(handler)
    root_command = typer.main.get_command(app)
    _clear_flag_metavars(root_command)
    return root_command


def _clear_flag_metavars(command: Any) -> None:
    """Remove the misleading `<bool>` from the help of flags in `command` and its subcommands."""
    for parameter in command.params:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _clear_flag_metavars(subcommand)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"graphmatch {version('graphmatch')}")
        raise typer.Exit


def _declare_root_options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """A resource matcher for HPC clusters, on a Neo4j graph. Begin with `graphmatch demo`.

    Exit status: 0 done, 1 refused, 2 bad input, 3 the database cannot be reached.
    """
