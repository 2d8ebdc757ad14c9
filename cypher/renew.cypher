// Move the end of a job's lease.
MATCH (j:Job {id: $id})
SET j.expires = $expires, j._due = $expires
