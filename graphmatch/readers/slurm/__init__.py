"""A cluster, its jobs and its reservations, from Slurm's files and from scontrol's output."""

import re
from dataclasses import replace
from pathlib import Path

from graphmatch.formats.documents import normalize_newlines
from graphmatch.model.errors import InputError, Position
from graphmatch.model.resources import Inventory
from graphmatch.readers.slurm.conf import read_conf
from graphmatch.readers.slurm.tree import make_root
lazy from graphmatch.readers.slurm.index import SiteIndex
lazy from graphmatch.readers.slurm.merge import merge_snapshot
lazy from graphmatch.readers.slurm.scontrol_json import read_json_records
lazy from graphmatch.readers.slurm.snapshot import SlurmSnapshot, add_records, read_snapshot

_FLAGS = re.IGNORECASE | re.MULTILINE
_CONF_PATTERN = re.compile(
    r"^[ \t]*(?:(?:Node|Cluster|Partition|Switch|Block)Name|SlurmctldHost|ControlMachine)[ \t]*="
    r"|^Name[ \t]*=[ \t]*gpu\b|^AutoDetect[ \t]*=|^Include[ \t]+[^\s:]+\.conf\b",
    _FLAGS,
)
_SCONTROL_PATTERN = re.compile(
    r"^[^#\n]*\bCPUTot=|^[ \t]*(?:JobId=|ReservationName=|No \w+ in the system)"
    r"|^[ \t]*(?:LicenseName=|SwitchName=\S+ Level=)|^[^#\n]*\bTotalCPUs=",
    _FLAGS,
)


def is_slurm_text(text: str) -> bool:
    """Return whether `text` is a Slurm configuration file or scontrol output.

    This includes gres.conf and topology.conf, which `read_inventory` rejects with a remedy.
    """
    # Search only a prefix: Slurm's keys appear early, and other formats' files can be large.
    prefix = normalize_newlines(text[:1_000_000])
    if prefix.lstrip().startswith(("<", "{")):
        return False
    return bool(_CONF_PATTERN.search(prefix) or _SCONTROL_PATTERN.search(prefix))


def is_scontrol_text(text: str) -> bool:
    return bool(_SCONTROL_PATTERN.search(normalize_newlines(text[:1_000_000])))


def read_inventory(text: str, path: Path | None) -> Inventory:
    """Parse `text` as slurm.conf or `scontrol show nodes`. If `path` is None, open no file."""
    if not is_scontrol_text(text):
        return read_conf(text, path)
    source = str(path or "scontrol")
    return build_site(read_snapshot([(text, source)]), source)


def read_json_inventory(document: object, source: str) -> Inventory:
    """Return the site in the parsed output of `scontrol --json show nodes`."""
    snapshot = SlurmSnapshot()
    add_records(snapshot, read_json_records(document, source))
    return build_site(snapshot, source)


def build_site(snapshot: SlurmSnapshot, source: str) -> Inventory:
    """Return the site that `snapshot` describes by itself."""
    warnings = list(snapshot.warnings)
    empty_site = SiteIndex.from_inventory(Inventory([make_root()]))
    inventory = merge_snapshot(empty_site, snapshot, warnings) if snapshot.nodes else None
    if inventory is None:
        message = "it lists no nodes. Jobs, reservations and partitions are for graphmatch sync."
        raise InputError(message, Position(source))
    return replace(inventory, warnings=tuple(dict.fromkeys(warnings)))
