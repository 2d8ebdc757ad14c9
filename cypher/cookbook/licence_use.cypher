// The seats of each licence: how many jobs have now, how many are free, and who has them.
MATCH (pool:License)
OPTIONAL MATCH (pool)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j:Job)
WHERE (held = pool OR h.exclusive) AND j.parent IS NULL
  AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
WITH pool, coalesce(pool.size, 1) AS seats, held, h, j ORDER BY j.start, j.id
WITH pool, seats, collect(DISTINCT j.id) AS jobs,
     sum(CASE WHEN j.kind IS NULL THEN 0 WHEN held = pool THEN h.amount ELSE seats END) AS reserved,
     sum(CASE WHEN j IS NULL OR j.kind IS NOT NULL THEN 0
              WHEN held = pool THEN h.amount ELSE seats END) AS used
WITH *, EXISTS { (pool)<-[:CONTAINS*0..]-(r WHERE r.status <> 'up') } AS unavailable
RETURN pool.name AS licence, seats, used,
       CASE WHEN unavailable OR used + reserved > seats THEN 0 ELSE seats - used - reserved END
         AS free, jobs
ORDER BY licence
