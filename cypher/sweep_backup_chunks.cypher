// Delete some of the chunks of staged backups, except those of the backup that is being restored.
OPTIONAL MATCH (l:Ledger {id: 'graphmatch'})
MATCH (c:LedgerBackupChunk) WHERE c._backup_id <> coalesce(l.backup_id, '')
WITH c LIMIT $limit
DELETE c
RETURN count(*)
