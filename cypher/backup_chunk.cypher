// One compressed chunk of a staged backup.
MATCH (c:LedgerBackupChunk {_backup_id: $backup_id, _index: $index})
RETURN c._data
