// The id of the last event that was pruned, or 0.
MATCH (l:Ledger {id: 'graphmatch'})
RETURN coalesce(l.pruned, 0) AS lastPruned
