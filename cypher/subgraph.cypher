// A job, its holds, its resources, their ancestors, groups and suppliers, and the edges between.
MATCH (j:Job {id: $id})
CALL (j) {
  RETURN j AS element
  UNION
  MATCH (j)-[element:HOLDS|HELD|WITHIN]->() WHERE element.dropped IS NULL RETURN element
  UNION
  MATCH (j)-[h:HOLDS|HELD]->(held)-[:CONTAINS*0..]->(r)
  WHERE h.dropped IS NULL AND (r = held OR h.exclusive)
  MATCH (r)<-[:CONTAINS*0..]-(ancestor)
  WITH DISTINCT ancestor
  MATCH (ancestor)-[element:CONTAINS|HAS_A|USES]-()
  WHERE (element:USES) = (startNode(element) = ancestor)
  RETURN element
}
RETURN element
