// The switches and groups that a resource is in, and the supplies that it draws on.
// $resource: resources. A name, a path, a hostlist or a pattern.
MATCH (r:Resource) WHERE r.path IN $resource
CALL (r) {
  MATCH (r)<-[:CONTAINS*0..]-()<-[:HAS_A*]-(other) RETURN 'in' AS link, other
  UNION
  MATCH (r)<-[:CONTAINS*0..]-()-[:USES*]->(other) RETURN 'uses' AS link, other
  UNION
  MATCH (r)-[:CONTAINS*]->()-[:USES*]->(other) RETURN 'uses' AS link, other
}
WITH * WHERE NOT other:NetworkLink
RETURN r.name AS resource, link, other.type AS type, other.name AS name, other.status AS status
ORDER BY r.path, link, type, name
