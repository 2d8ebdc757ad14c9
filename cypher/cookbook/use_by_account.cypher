// The jobs, nodes, cores and GPUs that each Slurm account has now.
MATCH (j:Job {state: 'allocated'}) WHERE j.parent IS NULL
OPTIONAL MATCH (j)-[h:HOLDS]->(held)-[:CONTAINS*0..]->(r)
WHERE (r = held OR h.exclusive AND r:Node|Core|Gpu)
  AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
OPTIONAL MATCH (r)<-[:CONTAINS*0..]-(n:Node)
RETURN j.account AS account, count(DISTINCT j) AS jobs, count(DISTINCT n) AS nodes,
       count(DISTINCT CASE WHEN r:Core THEN r END) AS cores,
       count(DISTINCT CASE WHEN r:Gpu THEN r END) AS gpus
ORDER BY cores DESC, account
