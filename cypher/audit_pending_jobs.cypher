// The ids of the pending jobs that are stored twice, lack a property or have an unknown one.
MATCH (p:LedgerPendingJob) WHERE NOT p:Resource
WITH p.id AS id, collect(p) AS copies
WHERE size(copies) > 1 OR id IS NULL OR copies[0].reason IS NULL
  OR any(key IN keys(copies[0]) WHERE NOT key IN $keys)
RETURN collect(coalesce(id, '?'))
