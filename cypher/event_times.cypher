// The ids and times of the events in a range, in order.
MATCH (e:LedgerEvent) WHERE $after < e.id <= $last
WITH e ORDER BY e.id
RETURN collect([e.id, e.time])
