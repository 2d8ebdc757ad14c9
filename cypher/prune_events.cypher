// Remove the events up to this one, and note that the rest have no gap.
MATCH (l:Ledger {id: 'graphmatch'})
SET l.pruned = $last
WITH l
MATCH (e:LedgerEvent) WHERE e.id <= $last
DELETE e
