"""Conversion of the `--json` output of scontrol and squeue to the records of scontrol's text.

It reads the data parsers v0.0.38 (Slurm 22.05) and later, which differ in the forms of numbers,
states and allocations.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from graphmatch.model.errors import InputError, Position
from graphmatch.readers.slurm.scontrol import UNKNOWN_OUTPUT_MESSAGE
from graphmatch.readers.slurm.scontrol_records import NAME_KEYS, RecordKind, ScontrolRecord

type _Entry = Mapping[str, Any]


def _parse_field_paths(text: str) -> Mapping[str, str]:
    return frozendict(pair.partition("=")[::2] for pair in text.split())


_KINDS_BY_SECTION: Mapping[str, RecordKind] = frozendict(
    {
        "nodes": "node",
        "jobs": "job",
        "reservations": "reservation",
        "partitions": "partition",
        "licenses": "license",
        "topology.tree": "switch",
        "topology.block": "block",
        "topology.ring": "ring",
    }
)
# For each kind of record, the JSON field that has the value of each key of the text.
_FIELD_PATHS: Mapping[str, Mapping[str, str]] = frozendict(
    node=_parse_field_paths(
        "nodename=name corespersocket=cores cpus=cpus features=active_features gres=gres "
        "realmemory=real_memory sockets=sockets boards=boards corespeccount=specialized_cores "
        "cpuspeclist=specialized_cpus memspeclimit=specialized_memory threadspercore=threads "
        "tmpdisk=temporary_disk weight=weight partitions=partitions"
    ),
    job=_parse_field_paths(
        "jobid=job_id jobname=name account=account qos=qos partition=partition "
        "arrayjobid=array_job_id hetjobid=het_job_id hetjoboffset=het_job_offset "
        "dependency=dependency timemin=time_minimum reqnodelist=required_nodes "
        "excnodelist=excluded_nodes numcpus=cpus numtasks=tasks cpus/task=cpus_per_task "
        "reqtres=tres_req_str alloctres=tres_alloc_str mincpusnode=minimum_cpus_per_node "
        "minmemorycpu=memory_per_cpu minmemorynode=memory_per_node features=features prefer=prefer "
        "mintmpdisknode=minimum_tmp_disk_per_node reservation=resv_name contiguous=contiguous "
        "licenses=licenses licensesalloc=licenses_allocated switches=required_switches "
        "cpuspertres=cpus_per_tres mempertres=memory_per_tres tresperjob=tres_per_job "
        "trespernode=tres_per_node trespersocket=tres_per_socket trespertask=tres_per_task "
        "ntaskspertres=tasks_per_tres"
    ),
    reservation=_parse_field_paths(
        "reservationname=name starttime=start_time endtime=end_time nodes=node_list flags=flags "
        "users=users accounts=accounts licenses=licenses"
    ),
    partition=_parse_field_paths(
        "partitionname=name nodes=nodes.configured state=partition.state "
        "exclusive=partition.exclusive oversubscribe=partition.oversubscribe "
        "defaulttime=defaults.time jobdefaults=defaults.job maxtime=maximums.time "
        "defmempercpu=defaults.partition_memory_per_cpu minnodes=minimums.nodes "
        "defmempernode=defaults.partition_memory_per_node maxnodes=maximums.nodes "
        "maxmempercpu=maximums.partition_memory_per_cpu maxcpuspernode=maximums.cpus_per_node "
        "maxmempernode=maximums.partition_memory_per_node selecttypeparameters=select_type "
        "maxcpuspersocket=maximums.cpus_per_socket"
    ),
    license=_parse_field_paths("licensename=LicenseName total=Total"),
    switch=_parse_field_paths("switchname=name nodes=nodes switches=switches"),
    block=_parse_field_paths("blockname=name nodes=nodes"),
    ring=_parse_field_paths("ringname=name nodes=nodes"),
)
_TIME_FIELDS = _parse_field_paths(
    "submittime=submit_time starttime=start_time endtime=end_time suspendtime=suspend_time"
)
# A job's `job_state` lists its base state and then its flags. The text shows one of these instead.
_OVERRIDING_JOB_FLAGS = ("COMPLETING", "CONFIGURING")
_PARTITION_FLAGS = {"DEFAULT": "default", "LLN": "lln", "REQ_RESV": "reqresv"}


def is_slurm_json(document: object) -> bool:
    """Return whether `document` has the top-level keys of Slurm's JSON output."""
    return (
        isinstance(document, Mapping)
        and "resources" not in document
        and any(isinstance(_get_field(document, path), list) for path in _KINDS_BY_SECTION)
    )


def read_json_records(
    document: object, source: str
) -> Iterator[tuple[RecordKind, ScontrolRecord | None]]:
    """Yield the kind and the content of each record, and None as that of an empty list."""
    if errors := _get_field(document, "errors"):
        raise InputError(f"Slurm reported an error: {errors!s:.300}", Position(source))
    if not is_slurm_json(document):
        raise InputError(UNKNOWN_OUTPUT_MESSAGE, Position(source))
    for section, kind in _KINDS_BY_SECTION.items():
        entries = _get_field(document, section)
        if isinstance(entries, list):
            yield kind, None
            for index, entry in enumerate(entries):
                try:
                    record = _convert_entry(kind, entry, source)
                except AttributeError, LookupError, TypeError:
                    message = f"{section}[{index}] is not a {kind} as scontrol --json prints it."
                    raise InputError(message, Position(source)) from None
                if not entry.get("aggregated"):
                    yield kind, record


def _convert_entry(kind: RecordKind, entry: _Entry, source: str) -> ScontrolRecord:
    values = {key: _get_text(entry, path) for key, path in _FIELD_PATHS[kind].items()}
    if not values[NAME_KEYS[kind].lower()]:
        raise KeyError(NAME_KEYS[kind])
    record = ScontrolRecord(kind, {key: value for key, value in values.items() if value}, source)
    if add_values := _CONVERTERS.get(kind):
        add_values(record, entry)
    return record


def _add_node_values(record: ScontrolRecord, node: _Entry) -> None:
    record.values["state"] = "+".join(
        filter(None, (_get_text(node, key) for key in ("state", "state_flags")))
    )


def _add_job_values(record: ScontrolRecord, job: _Entry) -> None:
    states = job["job_state"] if isinstance(job["job_state"], list) else [job["job_state"]]
    maximum_nodes, sharing = _get_text(job, "max_nodes"), _get_text(job, "shared").upper()
    task_keys = ("tasks_per_node", "tasks_per_board", "tasks_per_socket", "tasks_per_core")
    record.values |= {
        key: "" if (text := _get_text(job, path)) == "0" else text
        for key, path in _TIME_FIELDS.items()
    }
    record.values |= {
        "nodelist": _get_text(job, "nodes"),
        "jobstate": next((flag for flag in _OVERRIDING_JOB_FLAGS if flag in states), states[0]),
        "userid": _get_text(job, "user_name") or _get_text(job, "user_id"),
        "reason": _get_text(job, "state_description") or _get_text(job, "state_reason"),
        "arraytaskid": _get_text(job, "array_task_string") or _get_text(job, "array_task_id"),
        "timelimit": "UNLIMITED"
        if job.get("time_limit", 0) is None
        else _get_text(job, "time_limit"),
        "numnodes": _get_text(job, "node_count")
        + f"-{maximum_nodes}" * (maximum_nodes not in ("", "0")),
        "ntaskspern:b:s:c": ":".join(_get_text(job, key) for key in task_keys),
        "reqb:s:c:t": ":".join(
            [
                "",
                *(
                    _get_text(job, key)
                    for key in ("sockets_per_node", "cores_per_socket", "threads_per_core")
                ),
            ]
        ),
        "oversubscribe": "NO" if sharing == "NONE" else sharing,
        "spreadjob": "Yes" * ("SPREAD_JOB" in _get_text(job, "flags")),
    }
    resources, gres = job.get("job_resources") or {}, job.get("gres_detail") or []
    allocation = _get_field(resources, "nodes.allocation") or resources.get("allocated_nodes")
    for index, node in enumerate(allocation if isinstance(allocation, list) else ()):
        record.details.append(
            {
                "nodes": _get_text(node, "name") or _get_text(node, "nodename"),
                "socket_cores": ",".join(_iter_allocated_cores(node["sockets"])),
                "mem": _get_text(node, "memory.allocated") or _get_text(node, "memory_allocated"),
                "gres": str(gres[index]) if index < len(gres) else "",
            }
        )


def _iter_allocated_cores(sockets: Any) -> Iterator[str]:
    """Yield `SOCKET:CORE` for each allocated core. Cores are numbered within their socket."""
    if isinstance(sockets, Mapping):  # up to v0.0.40
        for index, socket in sockets.items():
            yield from (
                f"{index}:{core}" for core, use in socket["cores"].items() if use != "unassigned"
            )
        return
    for socket in sockets:
        for core in socket["cores"]:
            if {"ALLOCATED", "IN_USE"}.intersection(core["status"]):
                yield f"{socket['index']}:{core['index']}"


def _add_reservation_values(record: ScontrolRecord, reservation: _Entry) -> None:
    record.details += [
        {"nodename": _get_text(cores, "node"), "coreids": _get_text(cores, "core")}
        for cores in reservation.get("core_specializations") or ()
    ]


def _add_partition_values(record: ScontrolRecord, partition: _Entry) -> None:
    if isinstance(flags := partition.get("flags"), list):  # older data parsers omit them
        record.values |= {
            key: "YES" if flag in flags else "NO" for flag, key in _PARTITION_FLAGS.items()
        }
    if _get_field(partition, "maximums.shares") == 0:
        record.values["oversubscribe"] = "EXCLUSIVE"


_CONVERTERS: Mapping[str, Callable[[ScontrolRecord, _Entry], None]] = frozendict(
    node=_add_node_values,
    job=_add_job_values,
    reservation=_add_reservation_values,
    partition=_add_partition_values,
)


def _get_field(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _get_text(entry: _Entry, path: str) -> str:
    """Return the field at the dotted `path` as scontrol's text has it, or "" if it is unset."""
    value = _get_field(entry, path) if "." in path else entry.get(path)
    if isinstance(value, str):
        return value
    if isinstance(value, dict):  # a number with the flags `set` and `infinite`
        if value.get("infinite"):
            return "UNLIMITED"
        value = value["number"] if value.get("set") else None
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)
