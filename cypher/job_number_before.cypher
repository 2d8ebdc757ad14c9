// The number of the job that is $limit positions before $before, or of the first job.
MATCH (j:Job) USING INDEX SEEK j:Job(_number)
WHERE j._number < $before
WITH j._number AS number ORDER BY number DESC LIMIT $limit
RETURN min(number)
