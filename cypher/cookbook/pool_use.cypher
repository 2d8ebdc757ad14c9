// The load on each pool of a type now, such as power or bandwidth, the fullest first.
// $type: type = power. The pools' type.
MATCH (pool:Resource {type: $type}) WHERE pool.size IS NOT NULL
OPTIONAL MATCH (pool)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j:Job)
WHERE (held = pool OR h.exclusive) AND j.parent IS NULL
  AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
WITH pool, count(j.kind) > 0 AS in_maintenance,
     sum(CASE WHEN j IS NULL OR j.kind IS NOT NULL THEN 0
              WHEN held = pool THEN h.amount ELSE pool.size END) AS debits
// Cap at pool.size: a job can both hold the pool's node exclusively and debit the pool.
WITH pool, CASE WHEN debits > pool.size THEN pool.size ELSE debits END AS used,
     in_maintenance OR EXISTS { (pool)<-[:CONTAINS*0..]-(r WHERE r.status <> 'up') } AS unavailable
RETURN pool.path AS pool, pool.size AS size, pool.unit AS unit, used,
       CASE WHEN unavailable THEN 0 ELSE pool.size - used END AS free
ORDER BY 1.0 * used / size DESC, pool
