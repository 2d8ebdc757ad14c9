// The HAS_A and USES edges between resources, and the edges that join a resource to something else.
RETURN COLLECT {
  MATCH (a:Resource)-[e:HAS_A|USES]->(b:Resource) RETURN [type(e), a.path, b.path]
}, COLLECT {
  MATCH (a)-[e:CONTAINS|HAS_A|USES]->(b) WHERE a:Resource XOR b:Resource
  RETURN [type(e), CASE WHEN a:Resource THEN a.path ELSE b.path END]
}
