// The jobs that have these ids.
UNWIND $ids AS id
MATCH (j:Job {id: id})
