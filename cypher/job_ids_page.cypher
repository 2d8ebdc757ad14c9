// The ids of some jobs in the order of their arrival, and the number of the last of them.
MATCH (j:Job) USING INDEX SEEK j:Job(_number)
WHERE j._number > $after
WITH j ORDER BY j._number LIMIT $limit
RETURN collect(j.id), max(j._number)
