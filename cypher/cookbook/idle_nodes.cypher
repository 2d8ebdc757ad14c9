// The nodes that are up and have nothing on them, and when each is next booked.
MATCH (n:Node) WHERE n.free_node > 0
  AND NOT EXISTS { (n)<-[:CONTAINS*0..]-(r WHERE r.status <> 'up') }
OPTIONAL MATCH (n)-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j)
WHERE (held = part OR h.exclusive) AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
WITH n, min(h.start) AS until
WHERE until IS NULL OR until > $now
RETURN n.name AS node, until
ORDER BY n.rank
