// The times of live jobs, then of the latest released ones that reached their start.
CALL () {
  MATCH (j:Job) USING INDEX SEEK j:Job(state)
  WHERE j.state IN ['allocated', 'reserved']
  RETURN j LIMIT $limit
  UNION ALL
  MATCH (j:Job) USING INDEX SEEK j:Job(_number)
  WHERE j._number > 0 AND j.state = 'released' AND j.released >= j.start
  RETURN j ORDER BY j._number DESC LIMIT $limit
}
WITH j LIMIT $limit
RETURN collect([j.id, j._number, j.owner, j.kind, j.state, j.start, coalesce(j.released, j.end),
                j.parent])
