// The nodes that the failure of a PDU, a switch or any other resource would hit.
// $resource: resources. The failed resource: a name, a path, a hostlist or a pattern.
MATCH (failed:Resource) WHERE failed.path IN $resource
// A failure propagates forward along CONTAINS and HAS_A, and backward along USES. It reaches
// the network links at a resource, and ends there.
MATCH (failed) ((a)-[e:CONTAINS|HAS_A|USES]-(b)
                WHERE NOT a:NetworkLink AND (b:NetworkLink OR (e:USES) = (endNode(e) = a)))* (affected)
WITH DISTINCT affected
MATCH (affected)<-[:CONTAINS*0..]-(n:Node)
WITH n, n IN collect(affected) AS whole
RETURN n.name AS node, n.status AS status, whole
ORDER BY n.rank
