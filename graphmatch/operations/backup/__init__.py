"""Exports and imports the complete stored state. docs/upkeep.md specifies the format."""

from graphmatch.operations.backup.exporter import export_backup
from graphmatch.operations.backup.importer import import_backup
from graphmatch.operations.backup.lines import BackupReport

__all__ = ["BackupReport", "export_backup", "import_backup"]
