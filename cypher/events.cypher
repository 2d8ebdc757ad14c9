// The events after the given one, in order.
MATCH (e:LedgerEvent) WHERE e.id > $after
WITH e ORDER BY e.id LIMIT $limit
RETURN collect([e.id, e.time, e.kind, e.job, e.owner, e.details])
