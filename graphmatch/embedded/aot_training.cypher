// Exercise each Cypher feature that matching uses, so that the AOT cache contains its classes.
CREATE CONSTRAINT box_name IF NOT EXISTS FOR (box:Box) REQUIRE box.name IS UNIQUE;

CREATE INDEX box_capacity IF NOT EXISTS FOR (box:Box) ON (box.capacity, box.rank);

CALL db.awaitIndexes();

SHOW INDEXES YIELD name, state WHERE state = "ONLINE" RETURN collect(name);

CALL dbms.components() YIELD name, versions RETURN name, versions[0];

MERGE (counter:Counter {id: 1}) ON CREATE SET counter.count = 0
SET counter.count = counter.count + 1
RETURN properties(counter);

UNWIND $rows AS row
CREATE (box:Box) SET box += row, box.capacity = 2, box:$("Crate")
FOREACH (rank IN range(1, 3) | CREATE (box)-[:CONTAINS {amount: 1.5}]->(:Item {rank: rank}))
RETURN elementId(box);

MATCH (box:Box) USING INDEX box:Box(capacity, rank)
WHERE box.capacity >= 1 AND box.rank IS NOT NULL
  AND NOT EXISTS { (box)<-[:CONTAINS*0..]-(:Crate {name: "c"}) }
WITH box ORDER BY box.capacity, box.rank LIMIT size($rows)
RETURN box {.name, .rank}, COUNT { (box)-->() },
  COLLECT { MATCH (box)-[:CONTAINS*]->(item:Item) RETURN [item.rank] ORDER BY item.rank },
  [(box)-[edge]->(item) WHERE edge.amount > 1 | {amount: edge.amount, kind: labels(item)}];

UNWIND $rows AS row
MATCH (box:Box {name: row.name})
CALL (box) {
  MATCH (box) ((:Box)-[:CONTAINS]->()){1,3} (item) RETURN DISTINCT item
  UNION
  OPTIONAL MATCH (box)<-[:CONTAINS]-(item) RETURN item
}
WITH box, collect(item) AS items, sum(coalesce(item.rank, 0)) AS total
WHERE any(item IN items WHERE item.rank IN [1, 2]) OR box.name STARTS WITH "a"
SET box["capacity"] = CASE WHEN total > 1 THEN total - 1 ELSE 0 END
RETURN box, total ORDER BY total DESC;

MATCH (box:Box) WITH collect(elementId(box)) AS ids
UNWIND ids AS id
MATCH (box)-[edge:CONTAINS]->(item) WHERE elementId(box) = id
CREATE (box)-[copy:HELD]->(item) SET copy = properties(edge)
DELETE edge
RETURN count(*);

MATCH (node) WITH node LIMIT 100 DETACH DELETE node;
