// Follows a pattern that binds `j`: each job with the jobs that it is within, and its live holds.
RETURN collect([properties(j), [(j)-[:WITHIN]->(parent) | parent.id], COLLECT {
  MATCH (j)-[h:HOLDS]->(r:Resource)
  RETURN [r.path, r.size, h.amount, h.exclusive, h.start, h.end, h.phase, h._anchor]
}])
