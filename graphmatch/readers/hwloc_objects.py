"""Parser of an hwloc topology's objects, and selection of those that are resources."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError, Position
from graphmatch.readers.properties import NO_PROPERTIES
from graphmatch.readers.xml_tree import XmlElement

# hwloc lists a GPU once per library that drives it. The earliest driver here takes precedence.
_DRIVERS = ("cuda", "rsmi", "nvml", "ze", "opencl")
_GPU_NAME_PATTERN = re.compile(r"(cuda|rsmi|nvml|ze|opencl)(?:(?<=opencl)[0-9]+d)?([0-9]{1,9})")
_MASK_WORD_PATTERN = re.compile(r"(?:0x)?([0-9a-f]{0,8})")


@dataclass(frozen=True, slots=True)
class HwlocObject:
    element: XmlElement
    parent: XmlElement
    type: str
    cpuset: int  # a device inherits the cpuset of the object to which it is attached

    @property
    def position(self) -> Position:
        return self.element.position

    def get_info(self, name: str) -> str:
        """Return the value of the `<info>` child called `name`, or "" if there is none."""
        infos = self.element.iter_children("info")
        return next((info.get("value") for info in infos if info.get("name").lower() == name), "")

    def read_integer(self, name: str) -> int:
        return self.element.parse_integer(name, self.element.get(name) or "0")


class HwlocPart(NamedTuple):
    """A resource inside the machine, before it has a name and a path."""

    source: HwlocObject
    type: str
    properties: Mapping[str, Any] = NO_PROPERTIES
    size: int | None = None
    unit: str | None = None


def read_objects(parent: XmlElement, inherited_cpuset: int = 0) -> Iterator[HwlocObject]:
    """Yield the objects below `parent` in preorder. `inherited_cpuset` is the default cpuset."""
    for element in parent.iter_children("object"):
        cpuset = _read_bitmask(element, "cpuset", inherited_cpuset)
        yield HwlocObject(element, parent, element.get("type").lower(), cpuset)
        yield from read_objects(element, cpuset)


def iter_parts(machine: HwlocObject, objects: list[HwlocObject]) -> Iterator[HwlocPart]:
    """Yield the sockets, allowed cores, memory, disks and GPUs among `objects`."""
    allowed_cpuset = _read_bitmask(machine.element, "allowed_cpuset", -1)
    has_cores = any(hwloc_object.type == "core" for hwloc_object in objects)
    for hwloc_object in objects:
        if hwloc_object.type in ("socket", "package"):
            yield HwlocPart(hwloc_object, "socket")
        elif hwloc_object.type == ("core" if has_cores else "pu"):
            if cpus := _list_set_bits(hwloc_object.cpuset & allowed_cpuset):
                yield HwlocPart(hwloc_object, "core", {"cpus": cpus})
        elif hwloc_object.type in ("numanode", "machine") and not _is_device_memory(hwloc_object):
            if mebibytes := hwloc_object.read_integer("local_memory") // 2**20:
                yield HwlocPart(hwloc_object, "memory", size=mebibytes, unit="MiB")
        elif hwloc_object.type == "osdev" and (gigabytes := _read_disk_gigabytes(hwloc_object)):
            yield HwlocPart(hwloc_object, "storage", size=gigabytes, unit="GB")
    yield from _list_gpus(objects)


def _is_device_memory(memory: HwlocObject) -> bool:
    """Return whether the NUMA node `memory` is a GPU's. Version 1 gives those an empty cpuset."""
    return not memory.cpuset or memory.element.get("subtype").lower() == "gpumemory"


def _read_disk_gigabytes(device: HwlocObject) -> int:
    """Return the size of `device` in GB, or 0 if it is no disk. DAX memory has a `Size` too."""
    if device.element.get("name").lower().startswith("dax"):
        return 0
    size = device.get_info("size").removesuffix("KiB") or "0"
    return device.element.parse_integer("Size", size) * 1024 // 10**9


def _list_gpus(objects: list[HwlocObject]) -> list[HwlocPart]:
    """Return the GPUs among `objects`, without duplicates and sorted by device index."""
    cards: dict[XmlElement, dict[str, list[HwlocPart]]] = defaultdict(lambda: defaultdict(list))
    for hwloc_object in objects:
        name_match = _GPU_NAME_PATTERN.fullmatch(hwloc_object.element.get("name").lower())
        if (
            hwloc_object.type == "osdev"
            and name_match
            and hwloc_object.get_info("opencldevicetype").lower() != "cpu"
        ):
            model = hwloc_object.get_info("gpumodel") or hwloc_object.get_info("levelzeromodel")
            properties: dict[str, Any] = {"device": int(name_match[2])}
            properties |= {"model": model} if model else {}
            if vendor := _get_vendor(name_match[1], hwloc_object):
                properties["vendor"] = vendor
            cards[hwloc_object.parent][name_match[1]].append(
                HwlocPart(hwloc_object, "gpu", properties)
            )
    _renumber_cuda_devices(cards)
    gpus = [gpu for card in cards.values() for gpu in card[min(card, key=_DRIVERS.index)]]
    return sorted(gpus, key=lambda gpu: gpu.properties["device"])


def _get_vendor(driver: str, device: HwlocObject) -> str | None:
    """Return the vendor of `device`, unless that is NVIDIA or unknown."""
    name = device.get_info("gpuvendor").lower()
    if driver == "rsmi" or name.startswith(("amd", "advanced micro")):
        return "amd"
    return "intel" if driver == "ze" or name.startswith("intel") else None


def _renumber_cuda_devices(cards: Mapping[XmlElement, dict[str, list[HwlocPart]]]) -> None:
    """Put the numbers of CUDA's devices, which begin with the fastest, in the order of the PCI bus.

    That is the order of nvidia-smi, and of CUDA with `CUDA_DEVICE_ORDER=PCI_BUS_ID`.
    """
    cuda_cards = [(pci.get("pci_busid").lower(), c) for pci, c in cards.items() if "cuda" in c]
    if not all(bus_id and len(card["cuda"]) == 1 for bus_id, card in cuda_cards):
        return
    numbers = sorted(card["cuda"][0].properties["device"] for _, card in cuda_cards)
    for number, (_, card) in zip(numbers, sorted(cuda_cards, key=itemgetter(0)), strict=True):
        # NVML counts every card in the order of the bus, also those that CUDA was not shown.
        device = card["nvml"][0].properties["device"] if "nvml" in card else number
        gpu = card["cuda"][0]
        card["cuda"] = [gpu._replace(properties={**gpu.properties, "device": device})]


def _read_bitmask(element: XmlElement, name: str, default: int) -> int:
    """Return the attribute `name` as an integer, or `default` if it is absent or infinite.

    hwloc writes comma-separated 32-bit words, most significant first, with 0 as an empty word.
    """
    text = element.get(name).lower()
    if not text or text.startswith("0xf...f"):
        return default
    words = [_MASK_WORD_PATTERN.fullmatch(word.strip()) for word in text.split(",")]
    if not all(words) or len(words) > 1024:
        raise InputError(f"{describe_value(text)} is not a {name}.", element.position)
    return int("".join(word[1].zfill(8) for word in words if word), 16)


def _list_set_bits(mask: int) -> list[int]:
    return [index for index in range(mask.bit_length()) if mask >> index & 1]
