// The jobs that are nested in a job, at any depth.
// $job: job. The outer job's id.
MATCH nesting_path = (j:Job)-[:WITHIN*]->(:Job {id: $job})
RETURN j.id AS job, j.parent AS parent, length(nesting_path) AS depth, j.state AS state,
       j.start AS start, coalesce(j.released, j.end) AS end
ORDER BY depth, start, job
