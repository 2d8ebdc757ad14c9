// Store the cluster's catalog under a new stamp, which invalidates every process's cached plans.
MATCH (l:Ledger {id: 'graphmatch'})
SET l.stamp = $stamp, l.catalog = $catalog
