// The jobs and reservations that have bandwidth on the network, with their number of links.
MATCH (:NetworkLink)<-[h:HOLDS]-(j:Job)
WHERE j.kind IS NULL AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
RETURN j.id AS job, j.owner AS owner, j.state AS state, j.start AS start, count(h) AS links
ORDER BY start, job
