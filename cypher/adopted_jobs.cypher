// The ids of the live jobs and windows that were not made from a request, with their hold counts.
MATCH (j:Job) USING INDEX SEEK j:Job(state)
WHERE j.state IN ['allocated', 'reserved'] AND j.request IS NULL
WITH j ORDER BY j._number
RETURN collect([j.id, COUNT { (j)-[:HOLDS]->() }])
