// Store one compressed chunk of a staged backup. It is idempotent.
MERGE (c:LedgerBackupChunk {_backup_id: $backup_id, _index: $index})
SET c._data = $data
