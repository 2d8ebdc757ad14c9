// The ids of the live jobs, in the order of their arrival.
MATCH (j:Job) USING INDEX SEEK j:Job(state)
WHERE j.state IN ['allocated', 'reserved']
WITH j ORDER BY j._number
RETURN collect(j.id)
