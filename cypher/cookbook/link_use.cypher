// The bandwidth that routes take from each direction of each network link now, the fullest first.
MATCH (source:Resource)-[:USES]->(link:NetworkLink)-[:HAS_A]->(target:Resource)
OPTIONAL MATCH (link)<-[h:HOLDS]-(j:Job)
WHERE j.parent IS NULL AND j.kind IS NULL
  AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
WITH source, target, link, sum(h.amount) AS used, count(DISTINCT j) AS jobs
RETURN source.name AS source, target.name AS target, link.latency AS latency, link.size AS size,
       used, jobs, NOT EXISTS { (link)<-[:CONTAINS*0..]-(r WHERE r.status <> 'up') } AS up,
       link.path AS link
ORDER BY 1.0 * used / size DESC, source, target
