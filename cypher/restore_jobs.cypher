// Create jobs with their live holds, their past ones, and their past ones on retired resources.
UNWIND $jobs AS row
WITH row[0] AS properties, row[1] AS liveHolds, row[2] AS pastHolds, row[3] AS retiredHolds
CREATE (j:Job)
SET j = properties
WITH j, liveHolds, pastHolds, retiredHolds
CALL (j, liveHolds) {
  UNWIND liveHolds AS hold
  MATCH (r:Resource {path: hold[0]}) USING INDEX SEEK r:Resource(path)
  CREATE (j)-[:HOLDS {amount: hold[1], exclusive: hold[2], start: hold[3], end: hold[4],
                      phase: hold[5], _anchor: hold[6]}]->(r)
}
CALL (j, pastHolds) {
  UNWIND pastHolds AS hold
  MATCH (r:Resource {path: hold[0]}) USING INDEX SEEK r:Resource(path)
  CREATE (j)-[:HELD {amount: hold[1], exclusive: hold[2], start: hold[3], end: hold[4],
                     phase: hold[5], dropped: hold[6]}]->(r)
}
CALL (j, retiredHolds) {
  UNWIND retiredHolds AS hold
  MATCH (r) WHERE elementId(r) = hold[0]
  CREATE (j)-[:HELD {amount: hold[1], exclusive: hold[2], start: hold[3], end: hold[4],
                     phase: hold[5], dropped: hold[6]}]->(r)
}
