// How many resources of each type there are, and how much the pools hold.
MATCH (r:Resource)
RETURN r.type AS type, count(r) AS count,
       CASE WHEN count(r.size) > 0 THEN sum(r.size) END AS size, r.unit AS unit
ORDER BY type, unit
