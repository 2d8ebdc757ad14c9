// The resources that are down or drained, with the jobs that are still running on them.
MATCH (r:Resource) WHERE r.status <> 'up'
RETURN r.path AS resource, r.type AS type, r.status AS status, COLLECT {
  MATCH (r)-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j:Job {state: 'allocated'})
  WHERE (held = part OR h.exclusive)
    AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
  WITH DISTINCT j
  RETURN j.id ORDER BY j.start, j.id
} AS jobs
ORDER BY r.rank, resource
