// The kinds of node, by their cores, GPUs and memory.
MATCH (n:Node)
OPTIONAL MATCH (n)-[:CONTAINS*]->(m:Memory)
WITH n, sum(m.size) AS memory, min(m.unit) AS unit
WITH n, memory, unit, COUNT { (n)-[:CONTAINS*]->(:Core) } AS cores,
     COUNT { (n)-[:CONTAINS*]->(:Gpu) } AS gpus
ORDER BY n.rank
WITH cores, gpus, memory, unit, collect(n.name) AS nodes
RETURN cores, gpus, memory, unit, size(nodes) AS count, nodes
ORDER BY count DESC, cores, gpus, memory
