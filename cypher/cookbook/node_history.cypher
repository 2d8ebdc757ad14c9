// The jobs and maintenance that a node has had, has, and is booked for.
// $node: resources. A name, a path, a hostlist or a pattern.
// $since: time = null. Exclude jobs that ended before this time.
MATCH (n:Resource) WHERE n.path IN $node
MATCH (n)-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(held)<-[h:HOLDS|HELD]-(j:Job)
WHERE (held = part OR h.exclusive)
  // A reservation that never started has zero-length holds.
  AND (h:HOLDS OR h.start < h.end OR h.start = j.released)
WITH n, j, min(h.start) AS start, CASE WHEN count(h.end) = count(h) THEN max(h.end) END AS end,
     max(h.exclusive AND part = n) AS whole, max(h:HOLDS AND j.state = 'allocated') AS running
WHERE $since IS NULL OR end IS NULL OR end >= $since OR running
RETURN n.name AS node, j.id AS job, j.owner AS owner, coalesce(j.kind, j.state) AS state,
       start, end, whole
ORDER BY n.rank, n.path, start, job
