// The jobs that have these ids, or these with `~` and more after them, or these aliases.
CALL () {
  UNWIND $ids AS id
  MATCH (j:Job {id: id}) RETURN j
  UNION
  UNWIND $ids AS id
  MATCH (j:Job) USING INDEX SEEK j:Job(id) WHERE j.id STARTS WITH id + '~' RETURN j
  UNION
  MATCH (j:Job) WHERE size($aliases) > 0 AND j.alias IN $aliases RETURN j
}
WITH j ORDER BY j._number
RETURN collect(properties(j))
