// Delete some of the resources that are not anchors. Anchors identify our roots, so they go last.
MATCH (a:Anchor) WHERE a._blueprint IS NOT NULL
WITH DISTINCT '/' + split(a.path, '/')[1] + '/' AS root
MATCH (r:Resource) USING INDEX SEEK r:Resource(path)
WHERE r.path STARTS WITH root AND r._blueprint IS NULL
WITH r LIMIT $limit
DETACH DELETE r
RETURN count(*)
