// The jobs and reservations that the failure of a PDU, a switch or any other resource would hit.
// $resource: resources. The failed resource: a name, a path, a hostlist or a pattern.
MATCH (failed:Resource) WHERE failed.path IN $resource
// A failure propagates forward along CONTAINS and HAS_A, and backward along USES. It reaches
// the network links at a resource, and ends there.
MATCH (failed) ((a)-[e:CONTAINS|HAS_A|USES]-(b)
                WHERE NOT a:NetworkLink AND (b:NetworkLink OR (e:USES) = (endNode(e) = a)))* (affected)
WITH DISTINCT affected
MATCH (affected)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j:Job)
WHERE (held = affected OR h.exclusive) AND j.kind IS NULL
  AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
OPTIONAL MATCH (affected)<-[:CONTAINS*0..]-(n:Node)
WITH j, n ORDER BY n.rank
WITH j, collect(DISTINCT n.name) AS nodes
RETURN j.id AS job, j.owner AS owner, j.state AS state, j.start AS start, nodes
ORDER BY start, job
