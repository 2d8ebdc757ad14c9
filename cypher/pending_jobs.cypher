// The jobs that wait in Slurm's queue: all, or with $id those whose id or alias may be that one.
MATCH (p:LedgerPendingJob)
WHERE NOT p:Resource AND ($id IS NULL OR p.id = $id OR p.alias STARTS WITH $alias_prefix)
  AND ($owner IS NULL OR p.owner = $owner)
WITH p ORDER BY p.submitted, size(p.id), p.id
RETURN collect(properties(p))
