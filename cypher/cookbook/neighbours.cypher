// The other jobs that are running on the nodes of a job.
// $job: job. The job's id.
MATCH (subject:Job {id: $job})-[h:HOLDS]->(held)-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(n:Node)
WHERE part = held OR h.exclusive AND part = n
WITH DISTINCT subject, n
MATCH (n)-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j:Job {state: 'allocated'})
WHERE (held = part OR h.exclusive)
  AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
  AND NOT EXISTS { (subject)-[:WITHIN*0..]->(j) } AND NOT EXISTS { (j)-[:WITHIN*]->(subject) }
WITH j, n ORDER BY n.rank
WITH j, collect(DISTINCT n.name) AS nodes
RETURN j.id AS job, j.owner AS owner, nodes
ORDER BY j.start, job
