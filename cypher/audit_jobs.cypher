// Follows a pattern that binds `j`: the jobs whose record is inconsistent, each with a fault code.
WITH j, j.state = 'released' AS released
WITH j, CASE
  WHEN j.id IS NULL OR j._details IS NULL OR j.start IS NULL
    OR NOT coalesce(j.state IN ['reserved', 'allocated', 'released'], false) THEN 'incomplete'
  WHEN NOT coalesce(1 <= j._number <= $events, false) THEN 'number'
  WHEN j.id =~ 'j[0-9]{1,9}' AND toInteger(substring(j.id, 1)) > $jobs THEN 'id'
  WHEN released <> (j.released IS NOT NULL) OR (released AND j._due IS NOT NULL) THEN 'release'
  WHEN released AND EXISTS { (j)-[:HOLDS]->() } THEN 'holding'
  WHEN EXISTS { (j)-[:HOLDS]->(r) WHERE NOT r:Resource } THEN 'astray'
  WHEN NOT released AND EXISTS { (j)-[h:HELD]->() WHERE h.dropped IS NULL } THEN 'early'
  WHEN EXISTS {
    (j)-[h:HELD]->(r) WHERE NOT r:Resource|Retired OR h.amount IS NULL OR h.start IS NULL
  } THEN 'history'
END AS fault
WHERE fault IS NOT NULL
RETURN collect([j.id, fault])
