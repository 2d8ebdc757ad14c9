// Whether any chunk of a staged backup is stored.
RETURN EXISTS { (c:LedgerBackupChunk) WHERE c._backup_id IS NOT NULL }
