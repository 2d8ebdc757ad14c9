// Create the ledger if there is none, and make $token its loader. Without $replace, the ledger must
// be new or still belong to $abandoned_token. A staged backup must have all of its chunks.
MERGE (l:Ledger {id: 'graphmatch'})
ON CREATE SET l.format = $format, l.loading = $token, l.jobs = 0, l.events = 0
SET l.locked = true
REMOVE l.locked
WITH l
WHERE l.format <= $format AND ($replace OR l.loading IN [$token, $abandoned_token])
  AND COUNT { (c:LedgerBackupChunk) WHERE c._backup_id = $backup_id } = coalesce($chunk_count, 0)
SET l.loading = $token, l.backup_id = $backup_id, l.chunk_count = $chunk_count
RETURN true
