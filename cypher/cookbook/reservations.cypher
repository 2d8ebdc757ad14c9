// The reservations, the next first, with their nodes.
MATCH (j:Job {state: 'reserved'}) WHERE j.kind IS NULL
RETURN j.id AS job, j.owner AS owner, j.start AS start, j.end AS end, COLLECT {
  MATCH (j)-[h:HOLDS]->(held)-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(n:Node)
  WHERE part = held OR h.exclusive AND part = n
  WITH DISTINCT n
  RETURN n.name ORDER BY n.rank
} AS nodes
ORDER BY start, job
