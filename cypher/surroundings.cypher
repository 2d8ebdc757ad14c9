// The resources at $paths, with their neighbors over HAS_A and USES edges. Network links are
// not neighbors of their ends.
UNWIND $paths AS path
MATCH (r:Resource {path: path})
RETURN collect([path, properties(r), {
  groups: [(r)<-[:HAS_A]-(neighbor:!NetworkLink) | neighbor.path],
  members: [(r)-[:HAS_A]->(neighbor) | neighbor.path],
  uses: [(r)-[:USES]->(neighbor:!NetworkLink) | neighbor.path],
  users: [(r)<-[:USES]-(neighbor) | neighbor.path]
}])
