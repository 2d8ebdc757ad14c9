// The maintenance windows, the next first, with the jobs that are in their way.
MATCH (w:Job {state: 'reserved', kind: 'maintenance'})
RETURN w.id AS window, w.start AS start, w.end AS end,
  COLLECT { MATCH (w)-[:HOLDS]->(r) RETURN r.name ORDER BY r.rank, r.path } AS resources,
  COLLECT {
    MATCH (w)-[:HOLDS]->()-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j:Job)
    WHERE (held = part OR h.exclusive) AND j.kind IS NULL AND (w.end IS NULL OR h.start < w.end)
      AND (h.end IS NULL OR w.start < h.end AND $now < h.end OR w.start <= $now AND h.end = j.end)
    WITH DISTINCT j
    RETURN j.id ORDER BY j.start, j.id
  } AS jobs
ORDER BY start, window
