// The leaf switches that a job's nodes hang from.
// $job: job. The job's id.
MATCH (:Job {id: $job})-[h:HOLDS|HELD]->(held)-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(n:Node)
WHERE (part = held OR h.exclusive AND part = n) AND h.dropped IS NULL
WITH DISTINCT n
MATCH (s:Switch)-[:CONTAINS|HAS_A]->(root)-[:CONTAINS*0..]->(n) WHERE NOT root:Switch
WITH s, n ORDER BY n.rank
RETURN s.name AS switch, collect(DISTINCT n.name) AS nodes
ORDER BY size(switch), switch
