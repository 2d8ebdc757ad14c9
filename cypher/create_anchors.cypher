// Create anchors, each with the parts that its blueprint lists.
UNWIND $anchors AS row
WITH row[0] AS label, row[1] AS properties
CREATE (a:Resource:Anchor:$(label))
SET a = properties
WITH a, $blueprints[properties._blueprint] AS parts
CALL (a, parts) {
  UNWIND parts AS row
  WITH row[0] AS label, row[1] AS properties, row[2] AS suffix
  CREATE (r:Resource:$(label))
  SET r = properties, r.path = a.path + suffix
  RETURN collect(r) AS created
}
WITH parts, [a] + created AS resources
UNWIND range(1, size(parts)) AS index
WITH resources, index, parts[index - 1][3] AS parentIndex
WITH resources[parentIndex] AS container, resources[index] AS r
CREATE (container)-[:CONTAINS]->(r)
