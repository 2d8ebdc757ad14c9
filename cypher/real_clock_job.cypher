// The id of one live job that runs on the real clock, or null.
RETURN COLLECT {
  MATCH (j:Job) USING INDEX SEEK j:Job(state)
  WHERE j.state IN ['allocated', 'reserved'] AND j._number <= $real_clock_event
  RETURN j.id LIMIT 1
}[0]
