// The ledger's format, and the load, import or reset that is unfinished, if any.
MATCH (l:Ledger {id: 'graphmatch'})
RETURN l.format, l.loading, l.backup_id, l.chunk_count
