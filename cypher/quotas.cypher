// Every quota, sorted by name.
MATCH (q:LedgerQuota)
WITH q ORDER BY q.id
RETURN collect(properties(q))
