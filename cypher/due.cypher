// The jobs whose lease or reservation has expired, and the time of the next expiry.
RETURN COLLECT { MATCH (j:Job) WHERE j._due <= $now RETURN j.id },
       COLLECT { MATCH (j:Job) WHERE j._due > $now RETURN j._due ORDER BY j._due LIMIT 1 }[0]
