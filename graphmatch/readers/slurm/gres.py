"""Generic resources: counts from `Gres=`, and models, files and sockets from gres.conf."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from graphmatch.formats.documents import describe_value
from graphmatch.formats.slurm_values import Gres, iter_gres_entries, parse_amount
from graphmatch.model.errors import InputError
from graphmatch.model.resources import NODE_TYPES, RESERVED_TYPES
from graphmatch.model.sorting import get_natural_sort_key
from graphmatch.readers.slurm.settings import SlurmRecord

MAX_GPUS = 1024  # Slurm's limit per node
GPU_SHARE_TYPES = ("shard", "mps")

_RESERVED_GRES_TYPES = (
    {"cluster", "folder", "socket", "core", "memory"} | NODE_TYPES | RESERVED_TYPES
)
_RESERVED_GRES_TYPES |= {"partition", "switch", "block", "ring", "license", "licence"}
_NVIDIA_FILE_PATTERN = re.compile(r"/dev/nvidia([0-9]{1,5})")
# What the `AutoDetect` or `Flags` of a line say of its GPUs.
_VENDORS = frozendict(rsmi="amd", amd_gpu_env="amd", oneapi="intel", intel_gpu_env="intel")


class SlurmGpu(NamedTuple):
    model: str | None
    socket: int | None
    shares: tuple[tuple[str, int], ...] = ()
    vendor: str | None = None  # if gres.conf implies one other than NVIDIA
    device: int | None = None  # the number of its device file, if that differs from its index


class _GpuDevice(NamedTuple):
    file: str
    gpu: SlurmGpu


def parse_gres_list(text: str) -> list[Gres]:
    """Parse the `Gres=` value `text`. Raise `InputError` if a name is a reserved type."""
    entries = list(iter_gres_entries(text))
    for gres in entries:
        if gres.consumed and gres.kind in _RESERVED_GRES_TYPES:
            raise InputError(
                f"a GRES cannot be called {describe_value(gres.kind)}: that type name is reserved."
            )
    return entries


def group_lines_by_node(
    records: Iterable[SlurmRecord], nodes: Iterable[str]
) -> dict[str, list[SlurmRecord]]:
    """Map each name in `nodes` to the gres.conf `records` that apply to it."""
    global_lines: list[SlurmRecord] = []
    node_lines: defaultdict[str, list[SlurmRecord]] = defaultdict(list)
    for record in records:
        if "autodetect" not in record:
            record.require_setting("Name")
        if "nodename" not in record:
            global_lines.append(record)
        for name in record.get_hostlist("nodename"):
            node_lines[name].append(record)
    return {
        name: node_lines[name] + global_lines if name in node_lines else global_lines
        for name in nodes
    }


def build_gpus(
    node: SlurmRecord, entries: Sequence[Gres], lines: Sequence[SlurmRecord], cores_per_socket: int
) -> list[SlurmGpu]:
    """Return the GPUs of `node` in Slurm's index order.

    `entries` is the node's parsed `Gres=` value, and `lines` are its gres.conf lines.
    """
    gpu_entries = [entry for entry in entries if entry.kind == "gpu"]
    if sum(entry.amount for entry in gpu_entries) > MAX_GPUS:
        raise node["gres"].make_error(f"a node can have at most {MAX_GPUS:,} GPUs.")
    unassigned = list(_iter_devices(lines, cores_per_socket)) if gpu_entries else []
    devices = [
        _take_device(unassigned, entry) for entry in gpu_entries for _ in range(entry.amount)
    ]
    if all(device.file for device in devices):
        devices.sort(key=lambda device: get_natural_sort_key(device.file))
    gpus = [device.gpu for device in devices]
    numbers = [_NVIDIA_FILE_PATTERN.fullmatch(device.file) for device in devices]
    for index, number in enumerate(numbers if all(numbers) else ()):
        if number and int(number[1]) != index:
            gpus[index] = gpus[index]._replace(device=int(number[1]))
    if vendor := _get_vendor(line for line in lines if "name" not in line):
        gpus = [gpu._replace(vendor=gpu.vendor or vendor) for gpu in gpus]
    for entry in entries:
        if entry.kind in GPU_SHARE_TYPES and gpus:
            for index, size in _compute_share_sizes(entry, devices, lines).items():
                shares = dict(gpus[index].shares)
                shares[entry.kind] = shares.get(entry.kind, 0) + size
                gpus[index] = gpus[index]._replace(shares=tuple(sorted(shares.items())))
    return gpus


def _filter_lines(lines: Iterable[SlurmRecord], gres_name: str) -> Iterator[SlurmRecord]:
    return (line for line in lines if line.get_text("name").lower() == gres_name)


def _get_vendor(lines: Iterable[SlurmRecord]) -> str | None:
    """Return the vendor that the first of `lines` implies, unless it allows NVIDIA."""
    for line in lines:
        words = [word.lower() for key in ("autodetect", "flags") for word in line.get_list(key)]
        if "nvidia_gpu_env" not in words:
            return next((_VENDORS[word] for word in words if word in _VENDORS), None)
    return None


def _iter_devices(lines: Iterable[SlurmRecord], cores_per_socket: int) -> Iterator[_GpuDevice]:
    for line in _filter_lines(lines, "gpu"):
        sockets = {core // cores_per_socket for core in line.get_idset("cores")}
        gpu = SlurmGpu(line.get_text("type") or None, sockets.pop() if len(sockets) == 1 else None)
        gpu = gpu._replace(vendor=_get_vendor([line]))
        files = (
            line.get_hostlist("file")
            or line.get_hostlist("files")
            or line.get_hostlist("multiplefiles")[:1]
        )
        for file in files or [""] * (line.get_integer("count", MAX_GPUS) or 1):
            yield _GpuDevice(file, gpu)


def _take_device(unassigned: list[_GpuDevice], entry: Gres) -> _GpuDevice:
    """Remove and return the first of `unassigned` whose model matches `entry`.

    If none matches, return a device with the model and socket of `entry`, and no file.
    """
    for index, (file, gpu) in enumerate(unassigned):
        if not entry.model or not gpu.model or entry.model.lower() == gpu.model.lower():
            del unassigned[index]
            return _GpuDevice(file, gpu._replace(model=entry.model or gpu.model))
    socket = re.fullmatch("S:([0-9]{1,5})", entry.note, re.IGNORECASE)
    return _GpuDevice("", SlurmGpu(entry.model, int(socket[1]) if socket else None))


def _compute_share_sizes(
    entry: Gres, devices: Sequence[_GpuDevice], lines: Iterable[SlurmRecord]
) -> dict[int, int]:
    """Map each index in `devices` to its amount of the shard or MPS `entry`.

    Use the per-file counts of `lines` if they sum to `entry.amount`, else distribute it evenly.
    """
    all_indexes = range(len(devices))
    model_indexes = [
        index for index in all_indexes if devices[index].gpu.model == entry.model
    ] or all_indexes
    sizes: dict[int, int] = {}
    for line in _filter_lines(lines, entry.kind):
        files = set(line.get_hostlist("file"))
        if file_indexes := [index for index in model_indexes if devices[index].file in files]:
            sizes |= _distribute_evenly(
                line.require_setting("Count").parse_value(parse_amount), file_indexes
            )
    return (
        sizes
        if sum(sizes.values()) == entry.amount
        else _distribute_evenly(entry.amount, model_indexes)
    )


def _distribute_evenly(total: int, indexes: Sequence[int]) -> dict[int, int]:
    """Split `total` over `indexes`, larger amounts first, omitting those that get 0."""
    quotient, remainder = divmod(total, len(indexes))
    return {
        index: quotient + (position < remainder) for position, index in enumerate(indexes[:total])
    }
