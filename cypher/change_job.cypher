// Replace jobs' properties and live holds, and record the holds that they gave up as history.
UNWIND $changes AS change
WITH change[0] AS properties, change[1] AS holds, change[2] AS dropped
MATCH (j:Job {id: properties.id})
WITH j, j._number AS number, properties, holds, dropped
SET j = properties, j._number = number
WITH j, holds, dropped
CALL (j) { MATCH (j)-[h:HOLDS]->() DELETE h }
CALL (j, holds) {
  UNWIND holds AS row
  WITH row[0] AS path, row[1] AS amount, row[2] AS exclusive, row[3] AS start, row[4] AS end,
       row[5] AS phase, row[6] AS anchor
  MATCH (r:Resource {path: path})
  CREATE (j)-[:HOLDS {amount: amount, exclusive: exclusive, start: start, end: end,
                      phase: phase, _anchor: anchor}]->(r)
}
CALL (j, dropped) {
  UNWIND dropped AS row
  WITH row[0] AS path, row[1] AS amount, row[2] AS exclusive, row[3] AS start, row[4] AS end,
       row[5] AS phase
  MATCH (r:Resource {path: path})
  CREATE (j)-[:HELD {amount: amount, exclusive: exclusive, start: start, end: end,
                     phase: phase, dropped: true}]->(r)
}
