"""The defaults and limits that a partition applies to requests.

`scontrol show partitions` prints the same keys that slurm.conf has.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from graphmatch.formats import slurm_values
from graphmatch.formats.documents import describe_value
from graphmatch.readers.slurm.settings import SlurmRecord

type PartitionProperties = dict[str, int | None]

_DEFAULT_MEMORY_KEYS = {
    "defmempercpu": "default_memory_per_cpu",
    "defmempernode": "default_memory_per_node",
}
_MAX_MEMORY_KEYS = {"maxmempercpu": "max_memory_per_cpu", "maxmempernode": "max_memory_per_node"}
_GPU_DEFAULT_KEYS = {
    "defmempergpu": "default_memory_per_gpu",
    "defcpupergpu": "default_cpus_per_gpu",
}
_SIZE_LIMIT_KEYS = {
    "minnodes": "min_nodes",
    "maxnodes": "max_nodes",
    "maxcpuspernode": "max_cpus_per_node",
    "maxcpuspersocket": "max_cpus_per_socket",
}


def read_partition_properties(
    record: SlurmRecord, cluster_settings: SlurmRecord
) -> PartitionProperties:
    """Return the properties of the partition `record`. The value of an absent one is None."""
    record = _expand_job_defaults(record)
    max_time, default_time = (_read_time_limit(record, key) for key in ("maxtime", "defaulttime"))
    has_default_time = record.get_text("defaulttime").lower() not in ("", "none")
    properties: PartitionProperties = {
        "default_time": default_time if has_default_time else max_time,
        "max_time": max_time,
        **_read_limits(record, _SIZE_LIMIT_KEYS),
        **_read_limits(SlurmRecord(cluster_settings | record), _GPU_DEFAULT_KEYS),
    }
    for keys in (_DEFAULT_MEMORY_KEYS, _MAX_MEMORY_KEYS):
        # The two keys of a pair are one setting in Slurm, so either overrides both.
        own_limits = _read_limits(record, keys)
        properties |= (
            own_limits if any(own_limits.values()) else _read_limits(cluster_settings, keys)
        )
    is_memory_tracked = _is_memory_tracked(record, cluster_settings)
    has_default_memory = any(properties[name] for name in _DEFAULT_MEMORY_KEYS.values())
    exclusive_mode = record.get_text("exclusive").lower()
    select_parameters = _get_select_parameters(cluster_settings)
    allocation_unit = _get_select_parameters(record) or select_parameters
    enforcement = _read_enforcement(cluster_settings)
    flags = {
        "exclusive_user": exclusive_mode == "user" or record.get_flag("exclusiveuser"),
        "default_all_memory": is_memory_tracked and not has_default_memory,
        "untracked_memory": not is_memory_tracked,
        "memory_by_used_cpus": "cr_cpu" in allocation_unit,
        "one_task_per_core": "cr_one_task_per_core" in select_parameters,
        "least_loaded": "cr_lln" in select_parameters or record.get_flag("lln"),
        "requires_reservation": record.get_flag("reqresv"),
        "enforces_limits": enforcement != "no",
        "enforces_limits_in_lists": enforcement == "all",
    }
    return {
        "default": record.get_flag("default"),
        "exclusive": (
            (record.get_text("oversubscribe") or record.get_text("shared")).lower() == "exclusive"
            or exclusive_mode in ("node", "topo")
            or cluster_settings.get_text("selecttype").lower() == "select/linear"
        ),
        **properties,
        **{name: is_set or None for name, is_set in flags.items()},
    }


def summarize_member_nodes(nodes: Sequence[Mapping[str, Any]]) -> PartitionProperties:
    """Return the partition properties that follow from the properties of its member `nodes`."""
    nodes = [node for node in nodes if "socket_count" in node]
    socket_cpus = [node["cpu_count"] // node["socket_count"] for node in nodes]
    return {
        "max_socket_cpus": max(socket_cpus, default=None),
        # Slurm tests a request for all memory against the limits with its first node's memory.
        "first_node_memory": nodes[0].get("usable_memory") if nodes else None,
    }


def _expand_job_defaults(record: SlurmRecord) -> SlurmRecord:
    """Return `record` plus the settings in scontrol's `JobDefaults=DefCpuPerGPU=2,...`."""
    entries = (entry.partition("=") for entry in record.get_list("jobdefaults"))
    return SlurmRecord(
        record
        | {
            key.lower(): record["jobdefaults"]._replace(key=key, value=value)
            for key, _, value in entries
        }
    )


def _read_enforcement(cluster_settings: SlurmRecord) -> str:
    """Return EnforcePartLimits as "all", "any" or "no"."""
    value = cluster_settings.get_text("enforcepartlimits").lower()
    if cluster_settings.get_flag("enforcepartlimits"):
        return "any"
    if value in ("all", "any"):
        return value
    if value not in ("", "no", "false", "down", "0"):
        setting = cluster_settings["enforcepartlimits"]
        raise setting.make_error(
            f"{setting.key} must be ALL, ANY or NO, not {describe_value(setting.value)}."
        )
    return "no"


def _get_select_parameters(record: SlurmRecord) -> str:
    parameters = record.get_text("selecttypeparameters").lower()
    return "" if parameters == "none" else parameters


def _is_memory_tracked(record: SlurmRecord, cluster_settings: SlurmRecord) -> bool:
    """Return whether jobs are allocated memory. Slurm's default is CR_Core_Memory."""
    parameters = _get_select_parameters(record) or _get_select_parameters(cluster_settings)
    return "_memory" in parameters or not (
        {"cr_cpu", "cr_core", "cr_socket"} & set(parameters.split(","))
    )


def _read_limits(record: SlurmRecord, names_by_key: dict[str, str]) -> PartitionProperties:
    """Return the integer value of each key by its name, or None if it is unset, 0 or unlimited."""
    return {
        name: None
        if record.get_text(key).lower() in ("unlimited", "infinite")
        else record.get_integer(key) or None
        for key, name in names_by_key.items()
    }


def _read_time_limit(record: SlurmRecord, key: str) -> int | None:
    setting = record.get_setting(key)
    if setting is None or setting.value.lower() == "none":
        return None
    return setting.parse_value(slurm_values.parse_time_limit) or None
