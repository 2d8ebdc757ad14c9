// Follows a pattern that binds `j`: each job with what it holds, or held at its release.
RETURN collect([properties(j), COLLECT {
  MATCH (j)-[h:HOLDS|HELD]->(r) WHERE h.dropped IS NULL
  RETURN [r.path, r.type, h.amount, h.exclusive, CASE WHEN h.phase THEN [h.start, h.end] END]
}])
