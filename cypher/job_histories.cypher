// Follows a pattern that binds `j`: each job with all that it holds or has ever held.
RETURN collect([properties(j), COLLECT {
  MATCH (j)-[h:HOLDS|HELD]->(r)
  RETURN [r.path, r.type, h.amount, h.exclusive, h.start, h.end,
          h.phase IS NOT NULL, h.dropped IS NOT NULL, r:Retired]
}])
