// Release jobs and those nested in them. Each hold becomes a HELD edge with its actual end.
UNWIND $ids AS id
MATCH (top:Job {id: id})<-[:WITHIN*0..]-(j:Job)
WHERE j.state <> 'released'
WITH j, j.state = 'allocated' AS ran, min(CASE WHEN $lapsed THEN top._due ELSE $now END) AS now
ORDER BY now, j._number
SET j.state = 'released', j.released = now, j._due = null
WITH j, ran, now
CALL (j, ran, now) {
  MATCH (j)-[h:HOLDS]->(r)
  WITH h, r, h._anchor AS anchor, CASE
    WHEN now < h.start OR NOT (ran OR j.kind IS NOT NULL) THEN h.start
    WHEN h.phase AND h.end < now AND (j.end IS NULL OR h.end < j.end) THEN h.end
    ELSE now
  END AS ended
  CREATE (j)-[:HELD {amount: h.amount, exclusive: h.exclusive, phase: h.phase, start: h.start,
                     end: ended}]->(r)
  DELETE h
  RETURN collect(DISTINCT anchor) AS anchors
}
RETURN collect([properties(j),
                CASE WHEN $with_anchors AND ran AND j.parent IS NULL THEN anchors ELSE [] END])
