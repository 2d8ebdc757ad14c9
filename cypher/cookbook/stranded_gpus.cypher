// The nodes whose free GPUs cannot be used, for lack of free cores.
// $cores: integer = 1. The minimum number of free cores that a node needs.
MATCH (n:Node) WHERE n.free_gpu > 0
MATCH (n)-[:CONTAINS*]->(r:Core|Gpu)
WHERE NOT EXISTS { (r)<-[:CONTAINS*0..]-(c WHERE c.status <> 'up') }
  AND NOT EXISTS {
    MATCH (r)-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j)
    WHERE (held = part OR h.exclusive)
      AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
  }
WITH n, sum(toInteger(r:Gpu)) AS free_gpus, sum(toInteger(r:Core)) AS free_cores
WHERE free_gpus > 0 AND free_cores < $cores
RETURN n.name AS node, free_gpus, free_cores
ORDER BY n.rank
