// The ids of the oldest retained event and of the newest, and the earliest possible job expiry.
MATCH (l:Ledger {id: 'graphmatch'}) WHERE l.loading IS NULL
WITH l, COLLECT { MATCH (e:LedgerEvent) WHERE e.id > 0 RETURN e.id ORDER BY e.id LIMIT 1 } AS oldest
RETURN coalesce(oldest[0], l.events + 1), l.events, CASE WHEN l.clock IS NULL THEN l.due END
