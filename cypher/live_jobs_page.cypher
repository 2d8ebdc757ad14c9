// As jobs_page, for states other than released: these are few beside the history.
OPTIONAL MATCH (last:Job {id: $after})
WITH CASE WHEN $after IS NULL THEN 0 ELSE last._number END AS after
MATCH (j:Job) USING INDEX SEEK j:Job(state)
WHERE j.state IN $states AND j._number > after AND ($owner IS NULL OR j.owner = $owner)
WITH j ORDER BY j._number LIMIT $limit
