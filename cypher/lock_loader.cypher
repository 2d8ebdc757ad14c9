// Take the loader lock: the exclusive lock on one key of the ledger's uniqueness constraint.
// The transaction is always rolled back, so the node is never stored.
MERGE (:Ledger {id: 'graphmatch-loader'})
