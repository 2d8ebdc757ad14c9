// The jobs that were released by the cutoff, with all that are nested in them. Children come first.
MATCH (j:Job) USING INDEX SEEK j:Job(_number)
WHERE $first <= j._number < $before AND j.state = 'released' AND j.released <= $cutoff
  AND NOT EXISTS {
    (j)<-[:WITHIN*]-(child) WHERE child.state <> 'released' OR child.released > $cutoff
  }
WITH j ORDER BY j._number DESC
RETURN collect([j._number, j.id, COUNT { (j)-[:HELD]->() }])
