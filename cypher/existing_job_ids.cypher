// Those of the job ids that are taken.
MATCH (j:Job) WHERE j.id IN $ids
RETURN collect(j.id)
