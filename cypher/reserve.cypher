// Write the ledger, the new jobs with their holds, the nodes' free counts and the events.
MATCH (l:Ledger {id: 'graphmatch'})
SET l += $ledger
WITH l
CALL () {
  UNWIND $jobs AS row
  WITH row[0] AS properties, row[1] AS holds
  CREATE (j:Job)
  SET j = properties
  WITH j, holds
  UNWIND holds AS row
  WITH j, row[0] AS path, row[1] AS amount, row[2] AS exclusive, row[3] AS start, row[4] AS end,
       row[5] AS phase, row[6] AS anchor
  MATCH (r:Resource {path: path})
  CREATE (j)-[:HOLDS {amount: amount, exclusive: exclusive, start: start, end: end,
                      phase: phase, _anchor: anchor}]->(r)
}
CALL () {
  UNWIND $counts AS row
  WITH row[0] AS freeCounts, row[1] AS nodes
  UNWIND nodes AS row
  WITH freeCounts, row[0] AS path, row[1] AS packingOrder
  MATCH (a:Anchor {path: path}) USING INDEX SEEK a:Anchor(path)
  SET a += freeCounts, a._order = packingOrder
}
CALL () {
  UNWIND $events AS row
  WITH row[0] AS id, row[1] AS time, row[2] AS kind, row[3] AS job, row[4] AS owner,
       row[5] AS details, row[6] AS commitToken
  CREATE (:LedgerEvent {id: id, time: time, kind: kind, job: job, owner: owner,
                        details: details, _receipt: commitToken})
}
