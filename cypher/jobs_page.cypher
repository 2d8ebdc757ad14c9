// Jobs in the order of their arrival, after the one with the given id.
OPTIONAL MATCH (last:Job {id: $after})
WITH CASE WHEN $after IS NULL THEN 0 ELSE last._number END AS after
MATCH (j:Job) USING INDEX SEEK j:Job(_number)
WHERE j._number > after AND j.state IN $states AND ($owner IS NULL OR j.owner = $owner)
WITH j ORDER BY j._number LIMIT $limit
