// The core hours and GPU hours that each owner has used. Nested jobs are not counted again.
// $since: time = -30d. The start of the period.
// $until: time = now. The end of the period.
MATCH (j:Job)
WHERE j.state <> 'reserved' AND j.parent IS NULL AND j.kind IS NULL
  AND j.start < $until AND coalesce(j.released > $since, true)
CALL (j) {
  MATCH (j)-[h:HOLDS|HELD]->(r)
  // A running job holds its resources until $now, even after j.end.
  RETURN r, h.exclusive AS owned, 0 AS cores, 0 AS gpus, h.start AS start,
         CASE WHEN h:HELD OR h.end < $now AND coalesce(h.end < j.end, true) THEN h.end
              ELSE $now END AS end
  UNION ALL
  // What Slurm reported only as a number.
  WITH j WHERE j.unplaced_cores IS NOT NULL OR j.unplaced_gpus IS NOT NULL
  RETURN null AS r, false AS owned, coalesce(j.unplaced_cores, 0) AS cores,
         coalesce(j.unplaced_gpus, 0) AS gpus, j.start AS start, coalesce(j.released, $now) AS end
}
WITH j.owner AS owner, r, owned, cores, gpus,
     CASE WHEN end < $until THEN end ELSE $until END
       - CASE WHEN start > $since THEN start ELSE $since END AS seconds
WHERE seconds > 0
WITH owner, r, owned, cores, gpus, sum(seconds) / 3600.0 AS hours
WITH r, owned, cores, gpus, collect({owner: owner, hours: hours}) AS uses
WITH uses, cores + COUNT { (r)-[:CONTAINS*0..]->(c:Core WHERE owned OR c = r) } AS cores,
           gpus + COUNT { (r)-[:CONTAINS*0..]->(g:Gpu WHERE owned OR g = r) } AS gpus
UNWIND uses AS entry
RETURN entry.owner AS owner, round(sum(entry.hours * cores), 2) AS core_hours,
       round(sum(entry.hours * gpus), 2) AS gpu_hours
ORDER BY core_hours DESC, owner
