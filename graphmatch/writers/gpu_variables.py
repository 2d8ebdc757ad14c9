"""The environment variables that confine a task to its GPUs, for each vendor's runtime."""

import re
from collections.abc import Sequence

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError
from graphmatch.model.resources import Resource
from graphmatch.writers.grants import get_logical_id

_VENDOR_PATTERNS = frozendict(
    amd=re.compile(r"\bamd|instinct|radeon|(?<![a-z])mi[0-9]{2,3}", re.IGNORECASE),
    intel=re.compile(r"intel|(?<![a-z])(?:pvc|max[ _-]?1[0-9]{3})", re.IGNORECASE),
)
_MIG_MODEL_PATTERN = re.compile(r"(?<![0-9.])[0-9]g\.[0-9]+gb", re.IGNORECASE)


def build_gpu_variables(gpus: Sequence[Resource], node_gpus: Sequence[Resource]) -> dict[str, str]:
    """Return the variables for a task with `gpus`, on a node with `node_gpus` in logical order.

    Raise `InputError` if a GPU cannot be identified.
    """
    vendors = {_get_vendor(gpu) for gpu in node_gpus}
    devices: dict[str, dict[str, None]] = {"nvidia": {}, "amd": {}, "intel": {}}
    for gpu in gpus:
        devices[_get_vendor(gpu)][_get_device(gpu, node_gpus)] = None
    variables = {}
    # AMD's HIP reads CUDA_VISIBLE_DEVICES too, unless HIP_VISIBLE_DEVICES is set.
    if "nvidia" in vendors or not devices["amd"]:
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(devices["nvidia"])
    if devices["nvidia"]:  # CUDA's default order is the fastest first
        variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    if "amd" in vendors:
        variables["ROCR_VISIBLE_DEVICES"] = ",".join(devices["amd"])
    if devices["amd"] and "nvidia" in vendors:
        variables["HIP_VISIBLE_DEVICES"] = ",".join(map(str, range(len(devices["amd"]))))
    if devices["intel"]:  # an empty mask would select every device
        variables["ZE_AFFINITY_MASK"] = ",".join(devices["intel"])
    return variables


def _get_vendor(gpu: Resource) -> str:
    text = str(gpu.properties.get("vendor", gpu.properties.get("model", "")))
    return next((name for name, p in _VENDOR_PATTERNS.items() if p.search(text)), "nvidia")


def _is_mig_instance(gpu: Resource) -> bool:
    return bool(_MIG_MODEL_PATTERN.search(str(gpu.properties.get("model", ""))))


def _get_device(gpu: Resource, node_gpus: Sequence[Resource]) -> str:
    """Return how its vendor's runtime names `gpu`. Each runtime counts only its own cards."""
    device, logical_id = gpu.properties.get("device"), get_logical_id(gpu)
    earlier = [other for other in node_gpus if get_logical_id(other) < logical_id]
    follows_mig_instance = device is None and any(map(_is_mig_instance, earlier))
    if follows_mig_instance or (_is_mig_instance(gpu) and not str(device).startswith("MIG-")):
        raise InputError(
            f"{describe_value(gpu.path)} is or follows a MIG instance, so CUDA needs its UUID. "
            'Give that, from nvidia-smi -L, as its property "device", or launch with srun.'
        )
    vendor = _get_vendor(gpu)
    if device is None:
        return str(logical_id - sum(_get_vendor(other) != vendor for other in earlier))
    for other in node_gpus:
        is_same_device = (_get_vendor(other), other.properties.get("device")) == (vendor, device)
        if is_same_device and other.properties.get("model") != gpu.properties.get("model"):
            raise InputError(
                f"{describe_value(gpu.path)} and {describe_value(other.path)} have the same "
                '"device". Give each its "vendor", or load their hwloc file again.'
            )
    return str(device)
