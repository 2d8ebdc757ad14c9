// The GPUs of each rack, and how many are free now.
// $model: string = null. Count only the GPUs with this model property.
MATCH (g:Gpu) WHERE $model IS NULL OR g.model = $model
OPTIONAL MATCH (rack:Rack)-[:CONTAINS*]->(g)
WITH rack, EXISTS { (g)<-[:CONTAINS*0..]-(r WHERE r.status <> 'up') } AS down, EXISTS {
  MATCH (g)-[:CONTAINS*0..]->(part)<-[:CONTAINS*0..]-(held)<-[h:HOLDS]-(j)
  WHERE (held = part OR h.exclusive)
    AND h.start <= $now AND (h.end IS NULL OR $now < h.end OR h.end = j.end)
} AS held
WITH rack, count(*) AS gpus, sum(toInteger(down)) AS down, sum(toInteger(held AND NOT down)) AS held
RETURN rack.name AS rack, gpus, gpus - held - down AS free, held, down
ORDER BY size(rack), rack
