// The nodes that run jobs and still have free cores: where the cluster is fragmented.
MATCH (j:Job {state: 'allocated'})-[h:HOLDS]->()<-[:CONTAINS*0..]-(n:Node)
WHERE j.parent IS NULL AND n.free_core > 0
  AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
WITH n, count(DISTINCT j) AS jobs
MATCH (n)-[:CONTAINS*]->(core:Core)
WHERE NOT EXISTS { (core)<-[:CONTAINS*0..]-(r WHERE r.status <> 'up') }
  AND NOT EXISTS {
    MATCH (core)-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j)
    WHERE (held = part OR h.exclusive)
      AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
  }
WITH n, jobs, count(core) AS free_cores
RETURN n.name AS node, jobs, free_cores
ORDER BY n.rank
