// The running jobs that end soon, or are past their end already.
// $within: duration = 1h. How far to look ahead. With 0, only the overdue jobs are listed.
MATCH (j:Job {state: 'allocated'}) WHERE j.end <= $now + $within
RETURN j.id AS job, j.owner AS owner, j.end AS end, j.end - $now AS seconds_left,
       j.end <= $now AS overdue
ORDER BY end, job
