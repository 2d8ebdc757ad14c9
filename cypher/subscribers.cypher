// Each subscriber, with the last event that it has acknowledged.
MATCH (s:LedgerSubscriber)
WITH s ORDER BY s.id
RETURN collect([s.id, s.acknowledged])
