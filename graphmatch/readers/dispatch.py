"""Detection of a cluster's format from its content, and dispatch to that format's reader."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphmatch.formats import documents
from graphmatch.formats.documents import Field
from graphmatch.model.errors import InputError, Position
from graphmatch.model.resources import Inventory
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.validation import validate_draft
lazy from graphmatch.readers import slurm
lazy from graphmatch.readers.grug import read_grug
lazy from graphmatch.readers.hwloc import read_hwloc
lazy from graphmatch.readers.jgf import read_jgf
lazy from graphmatch.readers.native import read_native
lazy from graphmatch.readers.r_cluster import read_r
lazy from graphmatch.readers.xml_tree import parse_xml

_NATIVE_KEY_PATTERN = re.compile(r"^resources *:", re.IGNORECASE | re.MULTILINE)
_UNKNOWN_FORMAT_MESSAGE = (
    'this is not a cluster. Expected YAML with the key "resources", '
    "Flux's JGF, GRUG or R, hwloc's XML, or Slurm's configuration."
)


def read_cluster(
    source: Path | str | Mapping[str, Any] | Inventory,
    *,
    hosts: str | None = None,
    text: str | None = None,
) -> Inventory:
    """Return the validated inventory of `source`: a file path, a mapping or an inventory.

    If `text` is given, it is parsed instead, no file is opened, and `source` only labels errors.
    `hosts` is a hostlist over which the machine of an hwloc file is repeated.
    """
    if text is not None:
        name = str(source) if isinstance(source, Path | str) else "cluster"
        return validate_draft(_read_text(text, name, None, hosts))
    if isinstance(source, Path | str):
        text = decode_cluster(documents.read_bytes(source), str(source))
        return validate_draft(_read_text(text, str(source), Path(source), hosts))
    _reject_hosts(hosts, "cluster")
    if isinstance(source, Inventory):
        return validate_draft(ClusterDraft.from_inventory(source, "cluster"))
    return validate_draft(_read_document(documents.wrap_value(source, "cluster")))


def decode_cluster(content: bytes, source: str) -> str:
    """Return the text of a cluster file. It is UTF-8, except for the free text of scontrol."""
    is_scontrol = b" CPUTot=" in content or b'"real_memory"' in content
    return documents.decode_text(content, source, errors="replace" if is_scontrol else "strict")


def _read_text(text: str, source: str, path: Path | None, hosts: str | None) -> ClusterDraft:
    text = documents.normalize_newlines(text)
    first_character = text.lstrip()[:1]
    if first_character == "<":
        return _read_xml(text, source, hosts)
    _reject_hosts(hosts, source)
    if (
        first_character != "{"
        and not _NATIVE_KEY_PATTERN.search(text)
        and slurm.is_slurm_text(text)
    ):
        return ClusterDraft.from_inventory(slurm.read_inventory(text, path), source)
    return _read_document(documents.parse_document(text, source))


def _read_xml(text: str, source: str, hosts: str | None) -> ClusterDraft:
    root = parse_xml(text, source)
    if root.tag == "topology":
        return read_hwloc(root, hosts)
    _reject_hosts(hosts, source)
    if root.tag == "graphml":
        return read_grug(root)
    raise InputError(_UNKNOWN_FORMAT_MESSAGE, root.position)


def _read_document(root: Field) -> ClusterDraft:
    if not isinstance(root.value, Mapping):
        raise root.make_error(_UNKNOWN_FORMAT_MESSAGE)
    keys = {str(key).lower() for key in root.value}
    if "execution" in keys:
        return read_r(root)
    if "graph" in keys:
        return read_jgf(root)
    if "nodes" in keys and "resources" not in keys and isinstance(root.value.get("nodes"), list):
        source = root.document.source
        return ClusterDraft.from_inventory(slurm.read_json_inventory(root.value, source), source)
    return read_native(root)


def _reject_hosts(hosts: str | None, source: str) -> None:
    if hosts is not None:
        message = "hosts are for an hwloc file, which describes one machine. Leave them out."
        raise InputError(message, Position(source))
