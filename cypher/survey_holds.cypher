// The jobs that have holds at $now, each with those holds unless its id is in $known.
// A hold's last field says whether its window covers $now. It is null if the hold has no window.
MATCH (j:Job) USING INDEX SEEK j:Job(state)
WHERE j.state IN ['allocated', 'reserved']
  AND (j.state = 'allocated' OR j.start <= $now)
WITH j, j.state = 'allocated' AS is_allocated
RETURN collect([j.id, j._number, j.owner, j.kind, j.state, j.end, j.parent,
  CASE WHEN NOT j.id IN $known THEN COLLECT {
    MATCH (j)-[h:HOLDS]->(r)
    RETURN [h._anchor, substring(r.path, size(h._anchor)), h.amount, h.exclusive,
      CASE WHEN NOT is_allocated OR h.phase THEN h.start <= $now AND coalesce($now < h.end, true) END]
  } END])
