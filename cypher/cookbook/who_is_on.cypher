// Who is on a switch, a partition, a rack or any other resource now.
// $resource: resources. A name, a path, a hostlist or a pattern.
MATCH (root:Resource)-[:CONTAINS|HAS_A*0..]->(r) WHERE root.path IN $resource
WITH DISTINCT r
MATCH (r)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j:Job)
WHERE (held = r OR h.exclusive)
  AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
OPTIONAL MATCH (r)<-[:CONTAINS*0..]-(n:Node)
WITH j, n ORDER BY n.rank
WITH j, collect(DISTINCT n.name) AS nodes
RETURN j.id AS job, j.owner AS owner, coalesce(j.kind, j.state) AS state, j.parent AS parent,
       nodes, j.end AS end
ORDER BY j.start, job
