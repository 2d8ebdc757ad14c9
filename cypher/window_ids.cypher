// The ids of the maintenance windows that are not over.
MATCH (j:Job {state: 'reserved', kind: 'maintenance'}) USING INDEX SEEK j:Job(state)
RETURN collect(j.id)
