// Remove the ledger, once nothing else is left.
MATCH (l:Ledger {id: 'graphmatch'})
DELETE l
