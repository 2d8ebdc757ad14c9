// For each resource, the paths of its neighbors of one kind: groups, members, users or used ones.
UNWIND $paths AS path
MATCH (r:Resource {path: path})
RETURN collect([path, CASE $wiring
  WHEN 'GROUPED' THEN [(r)<-[:HAS_A]-(neighbor) | neighbor.path]
  WHEN 'HAS' THEN [(r)-[:HAS_A]->(neighbor) | neighbor.path]
  WHEN 'USED' THEN [(r)<-[:USES]-(neighbor) | neighbor.path]
  ELSE [(r)-[:USES]->(neighbor) | neighbor.path]
END])
