"""Reconstruction of a pending job's sbatch options from what scontrol prints of it."""

import re
import shlex
from collections.abc import Iterator

from graphmatch.readers.slurm.scontrol_records import ScontrolRecord

type _Option = tuple[str, object]  # the value of a flag is True; one that is false is omitted

_COPIED_OPTIONS = frozendict(
    partition="partition",
    reservation="reservation",
    features="constraint",
    prefer="prefer",
    reqnodelist="nodelist",
    excnodelist="exclude",
    licenses="licenses",
)
_GPU_OPTIONS = frozendict(
    tresperjob="gpus", trespersocket="gpus-per-socket", trespertask="gpus-per-task"
)
_GRES_PREFIX_PATTERN = re.compile(r"(?:(?<=,)|^)gres[:/]")


def format_pending_request(record: ScontrolRecord) -> str:
    """Return the options of sbatch that reproduce the request of the pending job `record`.

    The values are copied without validation: they are parsed when the job is explained.
    """
    options = [
        *((option, record.get_text(key)) for key, option in _COPIED_OPTIONS.items()),
        *_iter_size_options(record),
        *_iter_amount_options(record),
        *_iter_other_options(record),
    ]
    arguments = (
        f"--{name}" if value is True else f"--{name}={shlex.quote(str(value))}"
        for name, value in options
        if value
    )
    return " ".join(arguments) or "--ntasks=1"


def _iter_size_options(record: ScontrolRecord) -> Iterator[_Option]:
    """Yield the numbers of nodes, tasks and CPUs.

    NumNodes begins with Slurm's estimate, and has a maximum only if the job gave `--nodes`.
    NumTasks has a value even if the job gave no `--ntasks`.
    """
    node_counts = record.get_text("numnodes")
    estimate, _, maximum = node_counts.partition("-")
    tres = record.get_text("reqtres") or record.get_text("tres")
    minimum = _search_number(r"\bnode=([0-9]{1,9})", tres) or _parse_number(estimate) or 1
    per_node, _, per_socket, per_core = _split_numbers(record.get_text("ntaskspern:b:s:c"))
    cpus_per_task = _parse_number(record.get_text("cpus/task")) or 1
    task_count = _parse_number(record.get_text("numtasks"))
    task_count = task_count or _parse_number(record.get_text("numcpus")) // cpus_per_task
    is_implied = task_count == minimum * (per_node or 1)
    if re.search("[,:]", node_counts):
        yield "nodes", node_counts
    elif maximum and minimum < _parse_number(maximum):
        yield "nodes", f"{minimum}-{maximum}"
    elif maximum or (per_node and is_implied and _parse_number(estimate) > 1):
        yield "nodes", maximum or estimate
    else:
        is_implied = is_implied and minimum == 1
    yield "ntasks", not is_implied and task_count
    yield "ntasks-per-node", per_node
    yield "ntasks-per-socket", per_socket
    yield "ntasks-per-core", per_core
    yield "ntasks-per-gpu", _parse_number(record.get_text("ntaskspertres"))
    # Without the prefix `gres`, CpusPerTres is the partition's default.
    cpus_per_gpu = _search_number(r"gres.gpu.([0-9]{1,9})", record.get_text("cpuspertres"))
    yield "cpus-per-gpu", cpus_per_gpu
    yield "cpus-per-task", not cpus_per_gpu and cpus_per_task > 1 and cpus_per_task
    minimum_cpus = _parse_number(record.get_text("mincpusnode"))
    yield "mincpus", minimum_cpus > cpus_per_task * (per_node or 1) and minimum_cpus
    _, sockets, cores, threads = _split_numbers(record.get_text("reqb:s:c:t"))
    yield "sockets-per-node", sockets
    yield "cores-per-socket", cores
    yield "threads-per-core", threads


def _iter_amount_options(record: ScontrolRecord) -> Iterator[_Option]:
    """Yield memory, disk space and generic resources."""
    memory_per_node = record.get_text("minmemorynode")
    tres = record.get_text("reqtres") or record.get_text("tres")
    if per_gpu := _search_number(r"gres.gpu.([0-9]{1,12})", record.get_text("mempertres")):
        yield "mem-per-gpu", per_gpu
    elif (memory_per_cpu := record.get_text("minmemorycpu")) not in ("", "0"):
        yield "mem-per-cpu", memory_per_cpu
    elif memory_per_node != "0" or "mem=" in tres:  # 0 is all memory, or else no request
        yield "mem", memory_per_node
    yield "tmp", record.get_text("mintmpdisknode").lstrip("0")
    yield "gres", _normalize_gres(record.get_text("trespernode"))
    for key, option in _GPU_OPTIONS.items():
        for entry in filter(None, _normalize_gres(record.get_text(key)).split(",")):
            kind, _, amount = entry.partition(":")
            if kind == "gpu":
                yield option, amount or 1
            elif key == "trespertask" and kind != "cpu":
                yield "tres-per-task", f"gres/{entry}"


def _iter_other_options(record: ScontrolRecord) -> Iterator[_Option]:
    time_limit = record.get_text("timelimit").upper()
    yield "time", time_limit[:1].isdigit() and time_limit
    yield "time-min", record.get_text("timemin").strip("0:") and record.get_text("timemin")
    # Releases that print `Exclusive=` have OverSubscribe=NO on every ordinary job.
    sharing = record.get_text("exclusive").lower()
    sharing = sharing or record.get_text("oversubscribe").lower().replace("no", "node")
    yield "exclusive", sharing == "node" or (sharing in ("user", "mcs", "topo") and sharing)
    yield "contiguous", record.get_text("contiguous") == "1"
    yield "spread-job", record.get_text("spreadjob") == "Yes"
    yield "switches", _parse_number(record.get_text("switches").partition("@")[0])


def _normalize_gres(text: str) -> str:
    """Return `gres/gpu:a100=2` or `gres:gpu:a100:2` as `gpu:a100:2`."""
    return _GRES_PREFIX_PATTERN.sub("", text).replace("=", ":")


def _search_number(pattern: str, text: str) -> int:
    match = re.search(pattern, text)
    return int(match[1]) if match else 0


def _parse_number(text: str) -> int:
    """Return the number that `text` begins with, or 0 for `*`, `N/A` and the like."""
    return _search_number(r"^([0-9]{1,9})", text)


def _split_numbers(text: str) -> list[int]:
    """Return the four numbers of a value such as `2:0:*:*`."""
    return [_parse_number(word) for word in (text + ":::").split(":")[:4]]
