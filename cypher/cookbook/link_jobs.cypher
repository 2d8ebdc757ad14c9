// The jobs and reservations that have bandwidth on a network link, by direction.
// $link: resources. A link, one of its directions, or a resource at which links end.
MATCH (named:Resource) WHERE named.path IN $link
MATCH (named)-[:CONTAINS|USES|HAS_A*0..1]-(link:NetworkLink)
WITH DISTINCT link
MATCH (source:Resource)-[:USES]->(link)-[:HAS_A]->(target:Resource), (link)<-[h:HOLDS]-(j:Job)
RETURN source.name AS source, target.name AS target, j.id AS job, j.owner AS owner,
       j.state AS state, h.amount AS bandwidth, h.start AS start, h.end AS end
ORDER BY source, target, start, job
