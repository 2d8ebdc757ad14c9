// The resources of these anchors that are not up, or not as their blueprints say.
UNWIND $anchors AS row
WITH row[0] AS anchorPath, row[1] AS blueprintId, row[2] AS anchorContainers
UNWIND $parts[blueprintId] AS row
WITH anchorPath, anchorContainers, row[0] AS suffix, row[1] AS label, row[2] AS expected,
     row[3] AS parentSuffix
WITH anchorPath + suffix AS path, suffix = '' AS isAnchor, label, expected,
     CASE WHEN suffix = '' THEN anchorContainers ELSE [anchorPath + parentSuffix] END AS containers
OPTIONAL MATCH (r:Resource {path: path})
WITH path, r IS NOT NULL AS present, r.status AS status,
     label IN labels(r) AND r:Anchor = isAnchor
       AND (isAnchor OR r {.*, path: '', status: ''} = expected) AS matchesBlueprint,
     [(c)-[:CONTAINS]->(r) | c.path] = containers AS isContained
WHERE NOT coalesce(status = 'up' AND matchesBlueprint AND isContained, false)
RETURN collect([path, present, status, matchesBlueprint, isContained])
