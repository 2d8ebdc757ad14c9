// The nodes that a job is on, or was on, with its cores and GPUs on each.
// $job: job. The job's id.
MATCH (:Job {id: $job})-[h:HOLDS|HELD]->(held)-[:CONTAINS*0..]->(r)
WHERE (r = held OR h.exclusive) AND h.dropped IS NULL
MATCH (r)<-[:CONTAINS*0..]-(n:Node)
WITH n, max(r = n AND h.exclusive) AS whole,
     count(DISTINCT CASE WHEN r:Core THEN r END) AS cores,
     count(DISTINCT CASE WHEN r:Gpu THEN r END) AS gpus
RETURN n.name AS node, whole, cores, gpus
ORDER BY n.rank
