// Delete up to $limit holds, past and live, so that a large job cannot exceed the heap.
MATCH (j:Job)-[h:HOLDS|HELD]->() WHERE j._number IS NOT NULL
WITH h LIMIT $limit
DELETE h
RETURN count(*)
